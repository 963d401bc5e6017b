//! A run's report. For each side and asset, the figures add up to that side's total.

use std::collections::BTreeMap;
use std::fmt;

use model::Money;
use serde::{Deserialize, Serialize};

use super::{Case, Days, Outcome, Plan, PlanError, Stop};
use crate::listing::printable;
use crate::read::Summary;
use crate::sum::{Flow, money_from_text};

/// A report lists so many cases, and changes of each outcome; the table of rows has them all.
const CASES_LISTED_MAX: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// The file's entries, and their fees if those are booked.
    Bank,
    /// The channel's postings of the run's days.
    Ledger,
    /// Postings of other days that the run matched, carried, reversed or put in a case.
    OtherDays,
}

impl Side {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Bank => "bank",
            Self::Ledger => "ledger",
            Self::OtherDays => "other days",
        }
    }
}

/// The rows of one side and asset that share an outcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Figure {
    pub asset: String,
    pub side: Side,
    pub outcome: Outcome,
    pub count: u64,
    /// Money in less money out.
    #[serde(deserialize_with = "money_from_text")]
    pub amount: Money,
}

/// Both sides of one asset, summed without regard to the matching.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Total {
    pub asset: String,
    pub bank_entries: u64,
    #[serde(deserialize_with = "money_from_text")]
    pub bank_in: Money,
    #[serde(deserialize_with = "money_from_text")]
    pub bank_out: Money,
    /// Below zero for a charge.
    #[serde(deserialize_with = "money_from_text")]
    pub bank_fees: Money,
    /// Fees that are left out because the profile names no account for them.
    #[serde(deserialize_with = "money_from_text")]
    pub fees_unbooked: Money,
    /// `bank_in - bank_out + bank_fees`.
    #[serde(deserialize_with = "money_from_text")]
    pub bank: Money,
    #[serde(deserialize_with = "money_from_text")]
    pub ledger: Money,
    /// `bank - ledger`.
    #[serde(deserialize_with = "money_from_text")]
    pub difference: Money,
}

/// A line that a run books, or a posting that it carries or reverses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub outcome: Outcome,
    /// Of the posting's operation, or of the one that books the line.
    pub id: String,
    pub account: String,
    pub asset: String,
    /// Signed as the bank has it.
    #[serde(deserialize_with = "money_from_text")]
    pub amount: Money,
    pub at: jiff::Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Lines, not counting fees.
    pub matched: u64,
    pub backfilled: u64,
    /// Postings of any day that wait for another statement.
    pub carried: u64,
    pub reversed: u64,
    /// Cases.
    pub manual: u64,
    pub fees: u64,
    /// Postings of `tallyhold load` that no line matched.
    pub loaded: u64,
    /// Entries of other bank accounts.
    pub passed_over: u64,
}

/// Serialises as the JSON report, and displays as the text one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    #[serde(flatten)]
    pub counts: Counts,
    pub channel: String,
    pub days: Days,
    pub stops: Vec<Stop>,
    /// Whether there are stops, and a person can lift them all.
    #[serde(default)]
    pub approvable: bool,
    pub statement: Summary,
    pub totals: Vec<Total>,
    pub figures: Vec<Figure>,
    /// The first hundred.
    pub cases: Vec<Case>,
    /// The first hundred of each outcome.
    #[serde(default)]
    pub changes: Vec<Change>,
}

/// Flows by asset number, side and outcome. Neighbouring rows nearly always share all three.
#[derive(Default)]
struct Tally {
    flows: Vec<((u16, Side, Outcome), Flow)>,
    places: BTreeMap<(u16, Side, Outcome), usize>,
    last: usize,
}

impl Tally {
    #[inline]
    fn flow(&mut self, key: (u16, Side, Outcome)) -> &mut Flow {
        if self.flows.get(self.last).is_none_or(|(last, _)| *last != key) {
            self.last = *self.places.entry(key).or_insert(self.flows.len());
            if self.last == self.flows.len() {
                self.flows.push((key, Flow::default()));
            }
        }
        &mut self.flows[self.last].1
    }
}

impl Plan {
    pub(super) fn side_of(&self, at: model::Time) -> Side {
        if self.span.contains(&at) { Side::Ledger } else { Side::OtherDays }
    }

    /// Also counts the matched lines.
    fn tally_lines(&self) -> (Tally, u64) {
        let (theirs, mut tally, mut matched) = (&self.sides.theirs, Tally::default(), 0);
        for ((row, is_fee), outcome) in
            theirs.rows.iter().zip(&theirs.is_fee).zip(&self.verdicts.lines)
        {
            let outcome = outcome.expect("every line has an outcome");
            tally.flow((row.asset, Side::Bank, outcome)).add_money(theirs.store.money(row.amount));
            matched += u64::from(outcome.is_match() && !is_fee);
        }
        (tally, matched)
    }

    /// Also sums the postings of the run's days by asset, whatever became of them.
    fn tally_postings(&self) -> (Tally, Vec<Flow>) {
        let (ours, mut tally) = (&self.ours, Tally::default());
        let mut booked = vec![Flow::default(); ours.store.assets.len()];
        for (row, outcome) in ours.rows.iter().zip(&self.verdicts.postings) {
            let (side, amount) = (self.side_of(row.at), ours.store.money(row.amount));
            if side == Side::Ledger {
                booked[usize::from(row.asset)].add_money(amount);
            }
            if let Some(outcome) = outcome {
                tally.flow((row.asset, side, *outcome)).add_money(amount);
            }
        }
        (tally, booked)
    }

    pub fn report(&self) -> Result<Report, PlanError> {
        let (theirs, ours) = (&self.sides.theirs, &self.ours);
        let ((bank, matched), (ledger, booked)) = std::thread::scope(|scope| {
            let postings = scope.spawn(|| self.tally_postings());
            (self.tally_lines(), postings.join().expect("adding up does not panic"))
        });
        let (manual, passed_over) = (self.verdicts.findings.len() as u64, theirs.passed_over);
        let mut counts = Counts { matched, manual, passed_over, ..Counts::default() };

        let mut figures = Vec::new();
        for (tally, assets) in [(bank, &theirs.store.assets), (ledger, &ours.store.assets)] {
            for ((asset, side, outcome), flow) in tally.flows {
                let asset = assets[usize::from(asset)].clone();
                figures.push(Figure {
                    amount: self.shown(flow.net()?, &asset),
                    asset,
                    side,
                    outcome,
                    count: flow.count(),
                });
            }
        }
        figures.sort_by(|left, right| {
            (&left.asset, left.side, left.outcome).cmp(&(&right.asset, right.side, right.outcome))
        });
        let count = |outcome| {
            figures
                .iter()
                .filter(|figure| figure.outcome == outcome)
                .map(|figure| figure.count)
                .sum()
        };
        (counts.backfilled, counts.fees, counts.loaded) =
            (count(Outcome::Backfill), count(Outcome::Fee), count(Outcome::Loaded));
        (counts.carried, counts.reversed) = (count(Outcome::Carried), count(Outcome::Reverse));

        // Our side has a number for every asset of either side.
        let totals =
            ours.store.assets.iter().zip(&booked).map(|(asset, booked)| self.total(asset, booked));
        let mut totals = totals.collect::<Result<Vec<_>, _>>()?;
        totals.sort_by(|left, right| left.asset.cmp(&right.asset));
        let (channel, stops, statement) =
            (self.channel.clone(), self.stops.clone(), theirs.summary.clone());
        let cases = self.cases().take(CASES_LISTED_MAX).collect();
        let (days, changes) = (self.days, self.changes(&counts, CASES_LISTED_MAX));
        let approvable = !stops.is_empty() && stops.iter().all(Stop::can_be_approved);
        Ok(Report {
            counts,
            channel,
            days,
            stops,
            approvable,
            statement,
            totals,
            figures,
            cases,
            changes,
        })
    }

    fn total(&self, asset: &str, booked: &Flow) -> Result<Total, PlanError> {
        let theirs = &self.sides.theirs;
        let (mut bank_entries, mut sums) = (0, [model::Decimal::ZERO; 4]);
        // Entries that named the asset and entries that named none are summed apart.
        for (_, totals) in
            theirs.store.assets.iter().zip(&theirs.totals).filter(|(name, _)| *name == asset)
        {
            bank_entries += totals.entries.count();
            let parts =
                [totals.entries.credits, totals.entries.debits, totals.fees, totals.fees_unbooked];
            for (sum, part) in sums.iter_mut().zip(parts) {
                *sum = sum.checked_add(part.value()?)?;
            }
        }
        let (bank, ledger) = (sums[0].checked_add(-sums[1])?.checked_add(sums[2])?, booked.net()?);
        let shown = |amount| self.shown(amount, asset);
        let [bank_in, bank_out, bank_fees, fees_unbooked] = sums.map(shown);
        let [bank, ledger, difference] = [bank, ledger, bank.checked_add(-ledger)?].map(shown);
        Ok(Total {
            asset: asset.to_owned(),
            bank_entries,
            bank_in,
            bank_out,
            bank_fees,
            fees_unbooked,
            bank,
            ledger,
            difference,
        })
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { matched, backfilled, carried, reversed, manual, .. } = self;
        write!(out, "{matched} matched, {backfilled} backfilled, {carried} carried, ")?;
        write!(out, "{reversed} reversed, {manual} manual")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}, {}: {}", printable(&self.channel), self.days, self.counts)?;
        for total in &self.totals {
            writeln!(out, "\n{}", printable(&total.asset))?;
            let mut row = |side: &str, what: &str, count: String, amount: Money| {
                writeln!(out, "  {side:11}{what:22}{count:>10}{:>20}", amount.to_string())
            };
            for (side, sum) in [
                (Side::Bank, Some(total.bank)),
                (Side::Ledger, Some(total.ledger)),
                (Side::OtherDays, None),
            ] {
                let mut count = 0;
                for figure in self
                    .figures
                    .iter()
                    .filter(|figure| figure.asset == total.asset && figure.side == side)
                {
                    row(
                        side.label(),
                        figure.outcome.label(),
                        figure.count.to_string(),
                        figure.amount,
                    )?;
                    count += figure.count;
                }
                sum.map_or(Ok(()), |sum| row(side.label(), "total", count.to_string(), sum))?;
            }
            row("", "bank less ledger", String::new(), total.difference)?;
            if !total.fees_unbooked.amount.is_zero() {
                row("", "fees with no account", String::new(), total.fees_unbooked)?;
            }
        }
        for case in &self.cases {
            let bank = case.theirs.iter().map(|line| {
                format!("line {} {} {} {}", line.line, line.reference, line.amount, line.account)
            });
            let ours = case.ours.iter().map(|posting| {
                format!("posting {} {} {}", posting.id, posting.amount, posting.account)
            });
            let sides: Vec<_> = bank.chain(ours).collect();
            write!(
                out,
                "\n{}",
                printable(&format!("manual: {} ({})", case.message, sides.join("; ")))
            )?;
        }
        if let unlisted @ 1.. = self.counts.manual - self.cases.len() as u64 {
            write!(out, "\nand {unlisted} more cases")?;
        }
        self.stops
            .iter()
            .try_for_each(|stop| write!(out, "\nstopped: {}", printable(&stop.to_string())))
    }
}
