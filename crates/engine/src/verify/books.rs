//! Balances, holds and documents as the events alone imply them.
//!
//! This adds up amounts and knows none of the rules, so it holds for the events of any release.

use std::collections::HashMap;

use ledger::Ledger;
use model::{
    Action, Amount, BalanceNumber, Command, Effect, Event, HoldState, Movement, Position, Sequence,
    Time,
};

const PAGE: usize = 4096;

/// The error says what is wrong.
type Checked<T = ()> = Result<T, String>;

#[derive(Default)]
pub(super) struct Books {
    balances: HashMap<BalanceNumber, Balance>,
    holds: HashMap<Box<str>, Hold>,
    /// Each one's version, and the hash of its body.
    documents: HashMap<Box<str>, (u64, blake3::Hash)>,
    booked_at: Option<Time>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Balance {
    total: Amount,
    frozen: Amount,
    overdraft: Amount,
    version: u64,
    changed_by: Sequence,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Hold {
    balance: BalanceNumber,
    amount: Amount,
    settled: Amount,
    released: Amount,
    expires_at: Option<Time>,
}

fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(otherwise()) }
}

fn number(ledger: &Ledger, account: &str, asset: &str) -> Checked<BalanceNumber> {
    let number = ledger.balance_number(account, asset);
    number.ok_or_else(|| format!("the state has no {asset:?} balance of {account:?}"))
}

impl Books {
    /// Takes in the next event, and checks the figures that it states. `ledger` only numbers balances.
    pub fn book(&mut self, event: &Event<'_>, ledger: &Ledger) -> Checked {
        let before = self.booked_at.replace(event.booked_at);
        ensure(before <= self.booked_at, || "it was booked before the one before it".into())?;
        if event.refusal.is_some() {
            return ensure(event.movements.is_empty(), || "it is refused, yet moves money".into());
        }
        if let Some(Command::Put(put)) = event.command {
            match put.body.map(|body| blake3::hash(body.as_bytes())) {
                Some(body) => self.documents.insert(put.key.into(), (event.sequence.0, body)),
                None => self.documents.remove(put.key),
            };
        }
        if let Some(&Action::SetOverdraft { account, asset, limit }) =
            event.operation().map(|operation| &operation.action)
        {
            let scale = ledger.balance(account, asset).map_err(|it| it.to_string())?.total.scale;
            self.balances.entry(number(ledger, account, asset)?).or_default().overdraft =
                limit.to_amount(scale).map_err(|error| error.to_string())?;
        }
        event.movements.iter().try_for_each(|movement| self.shift(event, movement, ledger))
    }

    fn shift(&mut self, event: &Event<'_>, movement: &Movement<'_>, ledger: &Ledger) -> Checked {
        let Movement { effect, asset, amount, from, to, hold, .. } = *movement;
        let is_formed = amount >= Amount::ZERO
            && amount.fits()
            && to.is_some() == matches!(effect, Effect::Pay | Effect::Settle)
            && hold.is_some() == (effect != Effect::Pay);
        ensure(is_formed, || "one of its movements does not balance".into())?;

        let mut change = |stated: Position<'_>, (total, frozen): (Amount, Amount)| {
            let number = number(ledger, stated.account, asset)?;
            let balance = self.balances.entry(number).or_default();
            if !amount.is_zero() {
                balance.total += total;
                balance.frozen += frozen;
                balance.version += u64::from(balance.changed_by != event.sequence);
                balance.changed_by = event.sequence;
            }
            let Balance { total, frozen, version, .. } = *balance;
            let agrees = stated == Position { total, frozen, version, ..stated };
            ensure(agrees && total.fits() && frozen.fits(), || {
                format!(
                    "the {asset:?} balance that it leaves {:?} is not the sum so far",
                    stated.account
                )
            })?;
            Checked::Ok(number)
        };
        let balance = change(from, movement.change_of_from())?;
        to.map(|to| change(to, (amount, Amount::ZERO))).transpose()?;

        let Some(stated) = hold else { return Ok(()) };
        let wrong = |what| format!("the hold {:?} {what}", stated.id);
        let mut hold = match (effect, self.holds.remove(stated.id)) {
            (Effect::Freeze, None) => Hold { balance, ..Hold::default() },
            (Effect::Freeze, Some(_)) => return Err(wrong("is frozen twice")),
            (_, found) => found.ok_or_else(|| wrong("is not open"))?,
        };
        let is_due = hold.expires_at.is_some_and(|deadline| deadline <= event.booked_at);
        ensure(effect != Effect::Settle || !is_due, || wrong("settles after its deadline"))?;
        match effect {
            Effect::Settle => hold.settled += amount,
            Effect::Release => hold.released += amount,
            _ => hold.amount += amount,
        }
        hold.expires_at = stated.expires_at;
        let agrees = (hold.balance, hold.amount, hold.settled, hold.released)
            == (balance, stated.amount, stated.settled, stated.released);
        ensure(agrees && hold.amount.fits(), || wrong("is not the sum of its movements"))?;
        match stated.state {
            HoldState::Open if stated.remaining() >= Amount::ZERO => {
                self.holds.insert(stated.id.into(), hold);
                Ok(())
            }
            _ => ensure(stated.remaining().is_zero(), || wrong("does not end at zero")),
        }
    }

    /// Compares everything with the ledger's state. Returns the number of balances.
    pub fn compare(&self, ledger: &Ledger) -> Checked<u64> {
        self.compare_documents(ledger)?;
        let held = self.compare_holds(ledger)?;
        let (mut next, mut count) = (Some(BalanceNumber(0)), 0);
        let mut sums: HashMap<_, i128> = HashMap::new();
        while let Some(start) = next {
            let page;
            (page, next) = ledger.balances(start, PAGE);
            for (number, stored) in page {
                let wrong = |what| format!("{:?} of {:?} {what}", stored.asset, stored.account);
                let found = Balance {
                    total: stored.total.amount,
                    frozen: stored.frozen.amount,
                    overdraft: stored.overdraft.amount,
                    version: stored.version,
                    changed_by: stored.changed_by,
                };
                ensure(self.balances.get(&number) == Some(&found), || {
                    wrong("is stored with other figures than its events add up to")
                })?;
                ensure(found.frozen == held.get(&number).copied().unwrap_or_default(), || {
                    wrong("has a frozen part that is not what remains of its holds")
                })?;
                let sum = sums.entry(stored.asset).or_default();
                // Only the whole sum is known to fit.
                *sum = sum.wrapping_add(found.total.0);
                count += 1;
            }
        }
        if let Some((asset, _)) = sums.iter().find(|(_, sum)| **sum != 0) {
            return Err(format!("the totals of {asset:?} do not sum to zero"));
        }
        let implied = self.balances.values().filter(|it| **it != Balance::default()).count();
        ensure(count == implied, || format!("the state has {count} balances, not {implied}"))?;
        Ok(count as u64)
    }

    /// Returns what remains of each balance's open holds.
    fn compare_holds(&self, ledger: &Ledger) -> Checked<HashMap<BalanceNumber, Amount>> {
        let (stored, implied) = (ledger.open_hold_count(), self.holds.len());
        ensure(stored == implied, || format!("the state has {stored} open holds, not {implied}"))?;
        let mut held: HashMap<_, Amount> = HashMap::new();
        for (id, hold) in &self.holds {
            let stored = ledger.open_hold(id).and_then(|stored| {
                Some(Hold {
                    balance: ledger.balance_number(&stored.account, &stored.asset)?,
                    amount: stored.amount.amount,
                    settled: stored.settled.amount,
                    released: stored.released.amount,
                    expires_at: stored.expires_at,
                })
            });
            ensure(stored == Some(*hold), || format!("the hold {id:?} differs from its events"))?;
            *held.entry(hold.balance).or_default() += hold.amount - hold.settled - hold.released;
        }
        Ok(held)
    }

    fn compare_documents(&self, ledger: &Ledger) -> Checked {
        let stored = ledger.documents("", "").count() + usize::from(ledger.document("").is_some());
        let implied = self.documents.len();
        ensure(stored == implied, || format!("the state has {stored} documents, not {implied}"))?;
        self.documents.iter().try_for_each(|(key, implied)| {
            let stored = ledger.document(key);
            let stored = stored.map(|it| (it.version, blake3::hash(it.body.as_bytes())));
            ensure(stored == Some(*implied), || format!("{key:?} is not as it was last put"))
        })
    }
}
