//! Which parts of a month have to be added up from their rows.
//!
//! The edges of a query's period, and of its days or months, cut a month in UTC into slices. If
//! there is one, it is the roll-up. If there are more, the longest is the roll-up less the others.
//! So a month in Shanghai costs the rows of eight hours.

use history::{Calendar, Period};

#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    /// In order. One that lies outside the query's period is only there to be subtracted.
    pub scanned: Vec<Period>,
    /// The slice whose figures are the roll-up's, less those of all the scanned ones.
    pub derived: Option<Period>,
}

impl Plan {
    /// `month` reaches into `period`.
    pub fn new(
        month: Period,
        period: Period,
        mut groups: Option<&mut Calendar<'_>>,
        has_roll_up: bool,
    ) -> Self {
        let (mut slices, mut from) = (Vec::new(), month.from);
        while from < month.to {
            let to = match &mut groups {
                _ if from < period.from => period.from,
                _ if from >= period.to => month.to,
                Some(calendar) => calendar.period_of(from).to.min(period.to),
                None => period.to,
            };
            slices.push(Period { from, to: to.min(month.to) });
            from = to;
        }
        let length = |slice: &Period| slice.to.0.saturating_sub(slice.from.0);
        let (inside, outside): (Vec<Period>, Vec<Period>) =
            slices.iter().partition(|slice| period.contains(slice.from));
        let longest = inside.iter().copied().max_by_key(length);
        let extra = outside.iter().map(length).fold(0, i64::saturating_add);
        match longest.filter(|longest| has_roll_up && length(longest) > extra) {
            Some(derived) => {
                slices.retain(|slice| *slice != derived);
                Self { scanned: slices, derived: Some(derived) }
            }
            None => Self { scanned: inside, derived: None },
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::{TimeZone, offset};

    use super::*;

    fn period(from: &str, to: &str) -> Period {
        let time = |text: &str| format!("2026-{text}:00Z").parse().unwrap();
        Period { from: time(from), to: time(to) }
    }

    #[test]
    fn the_shorter_side_of_a_cut_is_scanned() {
        let month = period("01-01T00", "02-01T00");
        let plan = |period| Plan::new(month, period, None, true);
        assert_eq!(plan(Period::ALL), Plan { scanned: vec![], derived: Some(month) });
        let (early, late) = (period("01-01T00", "01-04T00"), period("01-04T00", "02-01T00"));
        assert_eq!(plan(early), Plan { scanned: vec![early], derived: None });
        assert_eq!(plan(late), Plan { scanned: vec![early], derived: Some(late) });
        assert_eq!(
            Plan::new(month, late, None, false),
            Plan { scanned: vec![late], derived: None }
        );
    }

    #[test]
    fn a_month_in_another_zone_costs_its_offset() {
        let (month, zone) = (period("01-01T00", "02-01T00"), TimeZone::fixed(offset(8)));
        let plan = Plan::new(month, Period::ALL, Some(&mut Calendar::new(&zone, true)), true);
        assert_eq!(plan.scanned, [period("01-31T16", "02-01T00")]);
    }
}
