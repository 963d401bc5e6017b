//! A small ledger with one channel, and a driver that runs statements against it as a server would.

use std::collections::BTreeMap;

use model::wire::{Arena, Fields};
use model::{Decimal, Time};
use tallyhold_reconcile::plan::*;
use tallyhold_reconcile::{Profile, Source};

pub fn decimal(text: &str) -> Decimal {
    text.parse().unwrap()
}

/// A time in March 2026, such as `2 23:59:59`, or noon of a day such as `2`.
pub fn march(when: &str) -> Time {
    let (day, clock) = when.split_once(' ').unwrap_or((when, "12:00:00"));
    format!("2026-03-{day:0>2}T{clock}Z").parse().unwrap()
}

/// A table of lines such as `A ada 10`, all of `day`. A dash leaves a cell empty, and whatever
/// follows the amount is text.
pub fn table(day: i8, lines: &[&str]) -> String {
    let row = |line: &&str| {
        let cells: Vec<_> =
            line.splitn(4, ' ').map(|cell| if cell == "-" { "" } else { cell }).collect();
        format!("2026-03-{day:02},{}{}\n", cells.join(","), if cells.len() < 4 { "," } else { "" })
    };
    format!("date,reference,account,amount,text\n{}", lines.iter().map(row).collect::<String>())
}

#[derive(Default)]
pub struct Books {
    pub postings: Vec<Posting>,
    pub refused: BTreeMap<String, String>,
    /// What accounts have paid to others, off the channel.
    pub spent: BTreeMap<String, Decimal>,
    pub memory: Memory,
    pub profile: Profile,
    pub approved: bool,
    /// The cases of the last run.
    pub cases: Vec<Case>,
}

impl Books {
    /// Books payments such as `A ada 10`.
    pub fn with(when: &str, payments: &[&str]) -> Self {
        let mut books = Self::default();
        payments.iter().for_each(|payment| assert!(books.notify(when, payment)));
        books
    }

    /// Whether the payment was booked, and was neither a duplicate nor refused.
    pub fn notify(&mut self, when: &str, payment: &str) -> bool {
        let [reference, account, amount] = payment.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{payment}")
        };
        self.book(reference, account, decimal(amount), march(when)) == Ok(true)
    }

    pub fn book(
        &mut self,
        reference: &str,
        account: &str,
        amount: Decimal,
        at: Time,
    ) -> Result<bool, String> {
        match self.reference(reference).unwrap() {
            Past::Unknown => {}
            Past::Refused(message) => return Err(message),
            _ => return Ok(false),
        }
        self.cover(reference, account, amount)?;
        let (sequence, name) = (self.postings.len() as u64 + 1, Name::Reference(reference.into()));
        self.postings.push(Posting {
            sequence,
            name,
            account: account.into(),
            asset: "EUR".into(),
            amount,
            at,
            reversed: false,
            loaded: false,
        });
        Ok(true)
    }

    fn cover(&mut self, id: &str, account: &str, change: Decimal) -> Result<(), String> {
        if account != "fees" && self.balance(account).checked_add(change).unwrap().is_negative() {
            self.refused.insert(id.into(), "insufficient funds".into());
        }
        self.refused.get(id).cloned().map_or(Ok(()), Err)
    }

    pub fn balance(&self, account: &str) -> Decimal {
        let standing =
            self.postings.iter().filter(|posting| posting.account == account && !posting.reversed);
        standing.fold(-self.spent.get(account).copied().unwrap_or_default(), |sum, posting| {
            sum.checked_add(posting.amount).unwrap()
        })
    }

    pub fn plan(&self, day: i8, file: &str) -> Plan {
        let days = self.profile.rules.days_ending(jiff::civil::date(2026, 3, day));
        let run = Run { channel: "bank", days, profile: &self.profile };
        let (scope, mut ours) = (run.scope(&self.memory).unwrap(), Ours::default());
        self.postings
            .iter()
            .filter(|posting| scope.contains(posting.at, posting.sequence))
            .for_each(|posting| ours.push(posting).unwrap());
        let theirs = Theirs::read(&Source::bytes(file.to_owned()), &self.profile).unwrap();
        let mut plan = plan(ours, theirs, &self.memory, self, &run).unwrap();
        let seen = if self.approved { plan.stops().to_vec() } else { Vec::new() };
        plan.approve(&seen);
        plan
    }

    /// Applies a file, but crashes after `actions_max` operations.
    pub fn run_until(&mut self, day: i8, file: &str, actions_max: usize) -> Report {
        let mut plan = self.plan(day, file);
        if let Ok(work) = plan.work() {
            let stored = serde_json::to_string(work.memory()).unwrap();
            self.memory = serde_json::from_str(&stored).unwrap();
            let refusal = |action: Action| Some((action.subject(), self.apply(&action).err()?));
            let refusals: Vec<_> = work.actions().take(actions_max).filter_map(refusal).collect();
            refusals.iter().for_each(|(subject, message)| plan.refused(*subject, message));
            self.cases = plan.cases().collect();
        }
        let report = plan.report().unwrap();
        assert_ties_out(&report);
        report
    }

    fn apply(&mut self, action: &Action) -> Result<bool, String> {
        let (json, mut fields) = (serde_json::to_string(action).unwrap(), Fields::new());
        fields.read_json(&json).unwrap();
        fields.operation(&Arena::new()).expect("an action is a valid operation");
        match action {
            Action::Deposit(booking) | Action::Withdraw(booking) => {
                let size = decimal(&booking.amount.to_string());
                let amount = if matches!(action, Action::Deposit(_)) { size } else { -size };
                self.book(&booking.reference, booking.account, amount, booking.at)
            }
            Action::Reverse { id, of, .. } => {
                let index = self
                    .postings
                    .iter()
                    .position(|posting| posting.name.id("bank") == *of)
                    .unwrap();
                let Posting { account, amount, reversed, .. } = self.postings[index].clone();
                assert!(!reversed, "{of} is reversed twice");
                self.cover(id, &account, -amount)?;
                self.postings[index].reversed = true;
                Ok(true)
            }
        }
    }

    /// Applies a file, and checks its counts that are not zero and the causes of its cases.
    #[track_caller]
    pub fn run_file(&mut self, day: i8, file: &str, expected: &str) -> Report {
        let report = self.run_until(day, file, usize::MAX);
        let Counts { matched, backfilled, carried, reversed, fees, loaded, .. } = report.counts;
        let counts = [
            (matched, "matched"),
            (backfilled, "backfilled"),
            (carried, "carried"),
            (reversed, "reversed"),
            (fees, "fees"),
            (loaded, "loaded"),
        ];
        let counts = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, name)| format!("{count} {name}"));
        let found: Vec<_> = match &report.stops[..] {
            [] => counts.chain(self.cases.iter().map(|case| format!("{:?}", case.cause))).collect(),
            stops => stops
                .iter()
                .map(|stop| {
                    format!(
                        "stopped {}",
                        serde_json::to_value(stop).unwrap()["code"].as_str().unwrap()
                    )
                })
                .collect(),
        };
        assert_eq!(found.join(", "), expected, "\n{report}");
        report
    }

    #[track_caller]
    pub fn run(&mut self, day: i8, lines: &[&str], expected: &str) -> Report {
        self.run_file(day, &table(day, lines), expected)
    }

    /// What a person does to book the line of a case. Whether money moved.
    pub fn book_case(&mut self, case: &Case, account: &str) -> bool {
        let line = case.theirs.as_ref().unwrap();
        let amount = decimal(&line.amount.to_string());
        self.book(case.book_as.as_ref().unwrap(), account, amount, line.at.into()).unwrap()
    }
}

fn assert_ties_out(report: &Report) {
    for total in &report.totals {
        for (side, stated) in [(Side::Bank, total.bank), (Side::Ledger, total.ledger)] {
            let figures = report
                .figures
                .iter()
                .filter(|figure| figure.side == side && figure.asset == total.asset);
            let sum = figures.fold(Decimal::ZERO, |sum, figure| {
                sum.checked_add(decimal(&figure.amount.to_string())).unwrap()
            });
            assert_eq!(sum, decimal(&stated.to_string()), "\n{report}");
        }
    }
}

impl Ledger for Books {
    fn reference(&self, reference: &str) -> Result<Past, LedgerError> {
        let booked = self
            .postings
            .iter()
            .find(|posting| posting.name == Name::Reference(reference.to_owned()));
        let refused = self.refused.get(reference).cloned().map(Past::Refused);
        Ok(booked.cloned().map(Past::Booked).or(refused).unwrap_or(Past::Unknown))
    }

    fn reversal(&self, of: &str, reversal_id: &str) -> Result<Reversal, LedgerError> {
        let is_done =
            self.postings.iter().any(|posting| posting.reversed && posting.name.id("bank") == of);
        Ok(if is_done {
            Reversal::Done
        } else {
            self.refused.get(reversal_id).cloned().map_or(Reversal::NotTried, Reversal::Refused)
        })
    }

    fn accepts(&self, account: &str, _: bool) -> Result<bool, LedgerError> {
        Ok(account != "nobody")
    }

    fn scale(&self, asset: &str) -> Result<Option<u8>, LedgerError> {
        Ok((asset == "EUR").then_some(2))
    }

    fn only_asset(&self) -> Result<Option<String>, LedgerError> {
        Ok(Some("EUR".into()))
    }
}
