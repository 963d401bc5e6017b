//! Auditing a user's own table of balances.

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::{CompactString, ToCompactString};
use engine::{BalancesCursor, View};
use foldhash::{HashMap, HashSet};
use model::{Amount, Decimal, Money, Sequence};

use super::{Auditor, Difference, decimal};
use crate::error::Result;
use crate::{Row, Statement};

const PAGE: usize = 1_000;

/// An account and an asset.
type Key = (CompactString, CompactString);

/// The total, and then what is frozen if the query gives that.
type Figures = Vec<Decimal>;

impl Auditor {
    pub(super) async fn read_balances(
        &mut self,
        query: &Arc<Statement>,
    ) -> Result<BTreeMap<Key, Figures>> {
        let mut theirs = BTreeMap::new();
        let take = |row: Row| {
            let [account, asset, figures @ ..] = &row[..] else { return Err(COLUMNS.into()) };
            if !matches!(figures.len(), 1 | 2) {
                return Err(COLUMNS.into());
            }
            let key = (account.to_compact_string(), asset.to_compact_string());
            match theirs.insert(key, figures.iter().map(decimal).collect::<Result<_, _>>()?) {
                Some(_) => Err(format!("it returns {account}'s {asset} twice")),
                None => Ok(()),
            }
        };
        self.query(query, Vec::new(), take).await?;
        Ok(theirs)
    }

    pub(super) async fn compare_balances(
        &mut self,
        mut theirs: BTreeMap<Key, Figures>,
    ) -> Result<()> {
        let parked = self.parked.clone();
        self.with_ledger(move |feed, view, report| {
            let width = theirs.values().next().map_or(1, Vec::len);
            let unwritten = unwritten(view, &parked)?;
            let mut cursor = Some(BalancesCursor::at(report.sequence));
            while cursor.is_some() {
                let page = feed.engine.balances(cursor, PAGE)?;
                cursor = page.next;
                let marked = feed.engine.read(|ledger| {
                    let marked =
                        page.balances.into_iter().map(|it| (ledger.is_channel(&it.account), it));
                    marked.collect::<Vec<_>>()
                });
                for (is_channel, balance) in marked.wait()? {
                    let key = (balance.account, balance.asset);
                    let [total, frozen] = unwritten.get(&key).copied().unwrap_or_default();
                    let ours = [less(balance.total, total), less(balance.frozen, frozen)];
                    let found = theirs.remove(&key);
                    // Few databases keep an account for the bank itself.
                    if found.is_some() || !is_channel {
                        report.extend(compare(key, Some(&ours[..width]), found.as_deref()));
                    }
                }
            }
            for (key, found) in theirs {
                report.extend(compare(key, None, Some(&found)));
            }
            Ok(())
        })
        .await
    }
}

const COLUMNS: &str = "its columns must be account, asset, total and optionally frozen";

fn less(money: Money, amount: Amount) -> Decimal {
    Decimal::new((money.amount - amount).0, money.scale).unwrap_or_default()
}

/// What the parked operations add to each total and frozen amount.
fn unwritten(view: &View, parked: &HashSet<Sequence>) -> Result<HashMap<Key, [Amount; 2]>> {
    let mut sums = HashMap::<Key, [Amount; 2]>::default();
    for sequence in parked {
        view.read_event(*sequence, |event| {
            for movement in &event.movements {
                let mut add = |account: &str, (total, frozen)| {
                    let sum = sums.entry((account.into(), movement.asset.into())).or_default();
                    *sum = [sum[0] + total, sum[1] + frozen];
                };
                add(movement.from.account, movement.change_of_from());
                if let Some(to) = movement.to {
                    add(to.account, (movement.amount, Amount::ZERO));
                }
            }
        })?;
    }
    Ok(sums)
}

/// A balance that one side lacks counts as zero there.
fn compare(key: Key, ours: Option<&[Decimal]>, theirs: Option<&[Decimal]>) -> Option<Difference> {
    let figure = |side: Option<&[Decimal]>, at: usize| {
        side.and_then(|it| it.get(at).copied()).unwrap_or_default()
    };
    if (0..2).all(|at| figure(ours, at) == figure(theirs, at)) {
        return None;
    }
    let show = |figures: &[Decimal]| {
        let named = ["total", "frozen"].iter().zip(figures);
        named.map(|(name, figure)| format!("{name}={figure}")).collect::<Vec<_>>().join(" ")
    };
    let drift =
        (0..ours.or(theirs)?.len()).map(|at| figure(theirs, at).checked_add(-figure(ours, at)));
    Some(Difference {
        table: "balances".into(),
        key: format!("account={} asset={}", key.0, key.1),
        account: Some(key.0.into()),
        ledger: ours.map(show),
        database: theirs.map(show),
        drift: drift.collect::<Result<Vec<_>, _>>().ok().as_deref().map(show),
    })
}
