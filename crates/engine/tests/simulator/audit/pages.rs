//! A page of history with its totals, against the naive ledger's rows.

use std::collections::BTreeMap;

use fastrand::Rng;
use history::{HistoryError, Query, Report, Snapshot, Subject};
use jiff::tz::TimeZone;
use model::Lane;
use store::StoreError;
use tallyhold_engine::Machine;

use super::postings::{self, Row};
use crate::naive::{Entry, Name, State};
use crate::workload::ACCOUNTS;

pub struct Asked {
    account: Name,
    as_of: usize,
    holds: bool,
    only_out: bool,
    limit: usize,
    snapshot: Result<Snapshot, HistoryError>,
}

impl Asked {
    pub fn new(machine: &Machine) -> Self {
        let last = machine.ledger().sequence().0 as usize;
        let mut rng = Rng::with_seed(last as u64);
        let account = ACCOUNTS[rng.usize(..ACCOUNTS.len())];
        let as_of = if rng.bool() { last } else { rng.usize(..=last) };
        let (holds, only_out, limit) = (rng.bool(), rng.u8(..3) == 0, rng.usize(1..60));
        let values = [as_of.to_string(), holds.to_string(), limit.to_string()];
        let pairs = ["as_of", "holds", "limit"].into_iter().zip(values.iter().map(String::as_str));
        let pairs = pairs.chain(only_out.then_some(("direction", "out")));
        let query =
            Query::parse(Report::Entries, Subject::Account(account.into()), pairs, &TimeZone::UTC);
        let snapshot = Snapshot::take(machine, query.unwrap());
        Self { account, as_of, holds, only_out, limit, snapshot }
    }

    pub fn check(self, entries: &[Entry], state: &State) -> Result<(), StoreError> {
        let expected = self.expected(entries, state);
        let page = match self.snapshot.and_then(Snapshot::open).and_then(|history| history.page()) {
            Err(HistoryError::Store(error)) => return Err(error),
            Err(HistoryError::UnknownAccount(_)) if expected.is_empty() => return Ok(()),
            page => page.unwrap(),
        };
        let shown = page.entries.iter().map(|entry| {
            let [kind, counterparty] =
                [&entry.kind, &entry.counterparty].map(|name| name.as_deref().unwrap_or(""));
            (
                entry.at.into(),
                entry.sequence,
                &*entry.asset,
                entry.amount.amount.0,
                kind,
                counterparty,
            )
        });
        let newest = expected.iter().rev().take(self.limit).map(|&(row, asset, _)| {
            (row.at, row.sequence, asset, row.amount, row.kind, row.counterparty)
        });
        assert_eq!(Vec::from_iter(shown), Vec::from_iter(newest), "history of {}", self.account);
        assert_eq!(page.next.is_some(), expected.len() > self.limit);

        let mut sums = BTreeMap::<_, (i128, i128, u64)>::new();
        for &(row, asset, lane) in &expected {
            let (sum, amount) =
                (sums.entry(asset).or_default(), if lane == Lane::Held { 0 } else { row.amount });
            *sum = (sum.0 + amount.max(0), sum.1 - amount.min(0), sum.2 + 1);
        }
        let totals = page.totals.iter().flatten().map(|(asset, total)| {
            let [money_in, money_out] =
                [total.money_in, total.money_out].map(|sum| sum.minor_units.as_i128());
            (asset.as_str(), (money_in, money_out, total.count))
        });
        assert_eq!(BTreeMap::from_iter(totals), sums, "totals of {}", self.account);
        Ok(())
    }

    /// Oldest first, each with its asset and lane.
    fn expected(&self, entries: &[Entry], state: &State) -> Vec<(Row<'static>, Name, Lane)> {
        let mut rows = Vec::new();
        for ((account, asset, lane), stream) in postings::rows(&entries[..self.as_of], state) {
            if account == self.account && (self.holds || lane != Lane::Held) {
                let passing = stream.into_iter().filter(|row| !self.only_out || row.amount < 0);
                rows.extend(passing.map(|row| (row, asset, lane)));
            }
        }
        let retracted =
            Vec::from_iter(rows.extract_if(.., |(_, _, lane)| *lane == Lane::Retracted));
        rows.retain(|(row, _, _)| retracted.iter().all(|(copy, _, _)| copy.leg != row.sequence.0));
        rows.sort_unstable();
        rows
    }
}
