//! The checks that a plain table may offer: a control line, total lines and running balances.

use std::fmt::Display;

use jiff::civil::Date;
use model::Decimal;
use tables::{Line, TableError, amounts_in, date_in};

use super::{Output, ReadError, Summary};
use crate::Profile;
use crate::sum::Flow;

fn states(text: &str, found: &[Decimal]) -> bool {
    amounts_in(text).any(|stated| found.contains(&stated))
}

/// Passes if `stated` is one of `found`, whose first is the one that a failure names.
pub(super) fn check_any(out: &mut Output, what: impl Display, stated: &str, found: &[Decimal]) {
    if states(stated, found) {
        out.summary.pass();
    } else {
        out.summary.fail(format!("{what} is {stated:?}, but the entries give {}", found[0]));
    }
}

/// Each of `totals` as the file would write it.
fn as_written(totals: &[Decimal], profile: &Profile) -> Vec<Decimal> {
    let in_minor =
        |total: &Decimal| Decimal::new(total.to_amount(profile.table.minor_units?).ok()?.0, 0).ok();
    totals.iter().filter_map(in_minor).chain(totals.iter().copied()).collect()
}

/// A lone total is the net of the entries at some banks, and the sum of their sizes at others.
fn lone_totals(flow: &Flow, profile: &Profile) -> Result<Vec<Decimal>, ReadError> {
    Ok(as_written(&[flow.net()?, flow.turnover()?], profile))
}

#[derive(Clone, Copy)]
struct Place {
    on_last_line: bool,
    first: usize,
    /// For a range of characters; otherwise `first` is a cell.
    last: Option<usize>,
}

impl Place {
    fn parse(text: &str) -> Option<Self> {
        let last_line = text.strip_prefix("last:");
        let text = last_line.unwrap_or(text);
        let (first, last) =
            text.split_once('-').map_or((text, None), |(first, last)| (first, Some(last)));
        let (first, last) =
            (first.parse::<usize>().ok()?.checked_sub(1)?, last.map(str::parse).transpose().ok()?);
        Some(Self { on_last_line: last_line.is_some(), first, last })
    }

    fn text(self, first_line: Option<&Line>, last_line: Option<&Line>) -> String {
        let cells = if self.on_last_line { last_line } else { first_line }
            .map_or(&[][..], |line| &line.cells);
        match self.last {
            Some(last) => cells.concat().chars().take(last).skip(self.first).collect(),
            None => cells.get(self.first).cloned().unwrap_or_default(),
        }
    }
}

/// Where a table states its date, its number of rows and its total.
#[derive(Default)]
pub(super) struct Control {
    first_line: Option<Line>,
    date: Option<Place>,
    count: Option<Place>,
    total: Option<Place>,
}

impl Control {
    /// Without `--control`, a first line of just a date, a count and a total is taken for one.
    pub fn new(profile: &Profile, preamble: &[Line]) -> Result<Self, ReadError> {
        let mut control = Self { first_line: preamble.first().cloned(), ..Self::default() };
        for option in &profile.control {
            let invalid = || TableError::Option {
                option: "--control",
                reason: format!("{option:?} is not like date=1, count=last:2 or total=11-22"),
            };
            let (figure, place) = option.split_once('=').ok_or_else(invalid)?;
            let slot = match figure {
                "date" => &mut control.date,
                "count" => &mut control.count,
                "total" => &mut control.total,
                _ => return Err(invalid().into()),
            };
            *slot = Some(Place::parse(place).ok_or_else(invalid)?);
        }
        if profile.control.is_empty()
            && let Some([date, count, total, rest @ ..]) =
                preamble.first().map(|line| &line.cells[..])
            && rest.iter().all(String::is_empty)
            && date_in(date, &profile.table).is_some()
            && count.parse::<u64>().is_ok()
            && amounts_in(total).next().is_some()
        {
            [control.date, control.count, control.total] =
                [0, 1, 2].map(|first| Some(Place { on_last_line: false, first, last: None }));
        }
        Ok(control)
    }

    pub fn is_on_first_line(&self) -> bool {
        [self.date, self.count, self.total].iter().flatten().any(|place| !place.on_last_line)
    }

    pub fn date(&self, profile: &Profile, last_line: Option<&Line>) -> Option<Date> {
        date_in(self.date?.text(self.first_line.as_ref(), last_line).trim(), &profile.table)
    }

    pub fn check(
        &self,
        flow: &Flow,
        last_line: Option<&Line>,
        out: &mut Output,
    ) -> Result<(), ReadError> {
        let text = |place: Place| place.text(self.first_line.as_ref(), last_line);
        if let Some(place) = self.count {
            check_any(
                out,
                "the control line's count",
                text(place).trim(),
                &[Decimal::new(flow.count().into(), 0)?],
            );
        }
        if let Some(place) = self.total {
            check_any(
                out,
                "the control line's total",
                text(place).trim(),
                &lone_totals(flow, out.profile)?,
            );
        }
        if let Some(date) = self.date(out.profile, last_line) {
            out.summary.covers(date);
        }
        Ok(())
    }
}

/// The lines among and below the rows that are labelled as a total or a balance.
#[derive(Default)]
pub(super) struct TotalLines {
    /// The columns of money in and money out, where the table has both.
    pub sides: Option<[usize; 2]>,
    pub all: Flow,
    /// Since the last total, which may have closed a page or a day.
    pub recent: Flow,
    opening: Vec<Decimal>,
}

const OPENING: [&str; 2] = ["opening balance", "期初余额"];

impl TotalLines {
    /// A line above the table may give the opening balance.
    pub fn note_above(&mut self, line: &Line) {
        if let [label, figure, ..] = &line.cells[..]
            && OPENING.iter().any(|opening| label.to_lowercase().contains(opening))
        {
            self.opening = amounts_in(figure).collect();
        }
    }

    pub fn note(&mut self, line: &Line, out: &mut Output) -> Result<(), ReadError> {
        let mut filled = line.cells.iter().filter(|cell| !cell.is_empty());
        let label = filled.next().map_or_else(String::new, |label| label.to_lowercase());
        let says = |words: &[&str]| words.iter().any(|word| label.contains(word));
        let figures: Vec<_> =
            filled.map(String::as_str).filter(|cell| amounts_in(cell).next().is_some()).collect();
        let Some(&last) = figures.last() else { return Ok(()) };
        let what = format_args!("line {}: {label}", line.number);
        if says(&OPENING) {
            self.opening = amounts_in(last).collect();
        } else if says(&["closing balance", "期末余额"]) && !self.opening.is_empty() {
            let net = as_written(&[self.all.net()?], out.profile)[0];
            let closing = self.opening.iter().map(|opening| opening.checked_add(net));
            check_any(out, what, last, &closing.collect::<Result<Vec<_>, _>>()?);
        } else if says(&["总笔数"]) && figures.len() == 1 {
            check_any(out, what, last, &[Decimal::new(self.all.count().into(), 0)?]);
        } else if says(&[
            "total",
            "sum",
            "gesamt",
            "totaal",
            "合计",
            "总计",
            "小计",
            "合計",
            "總計",
            "总金额",
            "总笔数",
        ]) {
            let side = match (says(&["credit", "收入", "贷方"]), says(&["debit", "支出", "借方"]))
            {
                (true, false) => Some(self.all.credits),
                (false, true) => Some(self.all.debits),
                _ => None,
            };
            match side.map(|side| side.value()).transpose()? {
                Some(size) => check_any(out, what, last, &as_written(&[size, -size], out.profile)),
                None => self.total(line, &figures, what, out)?,
            }
            self.recent = Flow::default();
        }
        Ok(())
    }

    fn total(
        &self,
        line: &Line,
        figures: &[&str],
        what: impl Display + Copy,
        out: &mut Output,
    ) -> Result<(), ReadError> {
        let cell = |column: usize| {
            line.cells.get(column).map(String::as_str).filter(|cell| figures.contains(cell))
        };
        if let Some(sides) = self
            .sides
            .map(|columns| columns.map(cell))
            .filter(|cells| cells.iter().any(Option::is_some))
        {
            let sums =
                [[self.all.credits, self.recent.credits], [self.all.debits, self.recent.debits]];
            for (stated, [all, recent]) in sides.into_iter().zip(sums) {
                let (all, recent) = (all.value()?, recent.value()?);
                if let Some(stated) = stated {
                    check_any(
                        out,
                        what,
                        stated,
                        &as_written(&[all, recent, -all, -recent], out.profile),
                    );
                }
            }
            return Ok(());
        }
        let mut found = lone_totals(&self.all, out.profile)?;
        found.extend(lone_totals(&self.recent, out.profile)?);
        if let [only] = figures
            && only.parse() == Ok(self.all.count())
        {
            found.push(Decimal::new(self.all.count().into(), 0)?);
        }
        let stated = figures.iter().find(|figure| states(figure, &found)).or(figures.last());
        check_any(out, what, stated.unwrap_or(&""), &found);
        Ok(())
    }
}

/// A column of balances, in a table that runs oldest first or newest first.
#[derive(Default)]
pub(super) struct RunningBalance {
    /// The last row with a balance: its balance and its amount.
    previous: Option<(Decimal, Decimal)>,
    /// The amounts of the rows since then that had no balance.
    between: Decimal,
    steps: u64,
    /// For each order, how many steps do not add up, and the line of the first.
    breaks: [(u64, u64); 2],
}

impl RunningBalance {
    pub fn row(
        &mut self,
        line: u64,
        amount: Decimal,
        balance: Option<Decimal>,
    ) -> Result<(), ReadError> {
        let Some(balance) = balance else {
            self.between = self.between.checked_add(amount)?;
            return Ok(());
        };
        let between = std::mem::take(&mut self.between);
        if let Some((before, amount_before)) = self.previous.replace((balance, amount)) {
            let forwards = before.checked_add(between)?.checked_add(amount)? == balance;
            let backwards = balance.checked_add(between)?.checked_add(amount_before)? == before;
            for ((count, first), holds) in self.breaks.iter_mut().zip([forwards, backwards]) {
                if !holds {
                    *first = if *count == 0 { line } else { *first };
                    *count += 1;
                }
            }
            self.steps += 1;
        }
        Ok(())
    }

    /// A column that was only recognised by its header may hold each customer's balance instead.
    /// It is the bank account's if most of its steps add up.
    pub fn check(&self, is_named: bool, summary: &mut Summary) {
        match self.breaks[0].min(self.breaks[1]) {
            (0, _) if self.steps > 0 => summary.pass(),
            (0, _) => {}
            (count, line) if is_named || count * 2 <= self.steps => {
                summary.fail(format!("line {line}: the running balance does not follow from its neighbour; is a row missing?"));
            }
            _ => {}
        }
    }
}
