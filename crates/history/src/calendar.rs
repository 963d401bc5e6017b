//! Days and months in a time zone. A day lasts until the next one first starts.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use model::Time;

use crate::Period;

/// When `day` starts. Past the last day that can be shown, it never does.
pub(crate) fn start_of(day: Date, zone: &TimeZone) -> Time {
    day.to_zoned_datetime(zone.clone()).map_or(Period::ALL.to, |start| start.timestamp().into())
}

/// When the day after `day` starts.
pub(crate) fn end_of(day: Date, zone: &TimeZone) -> Time {
    day.tomorrow().map_or(Period::ALL.to, |next| start_of(next, zone))
}

pub(crate) fn day_of(time: Time, zone: &TimeZone) -> Date {
    let day = zone.to_datetime(time.to_timestamp()).date();
    // Some zones have put their clocks back across midnight, after the next day had begun.
    day.tomorrow().ok().filter(|&next| start_of(next, zone) <= time).unwrap_or(day)
}

/// Finds the day or month of each time. Rows come in order, so it is usually the last one again.
pub struct Calendar<'a> {
    zone: &'a TimeZone,
    by_month: bool,
    last: Period,
}

impl<'a> Calendar<'a> {
    pub fn new(zone: &'a TimeZone, by_month: bool) -> Self {
        Self { zone, by_month, last: Period { from: Time(0), to: Time(0) } }
    }

    /// The key of the group that `time` falls in: `2026-01-31`, or `2026-01`.
    pub fn name(&self, time: Time) -> String {
        let format = if self.by_month { "%Y-%m" } else { "%Y-%m-%d" };
        day_of(time, self.zone).strftime(format).to_string()
    }

    #[inline]
    pub fn period_of(&mut self, time: Time) -> Period {
        if !self.last.contains(time) {
            let day = day_of(time, self.zone);
            let (first, last) = if self.by_month {
                (day.first_of_month(), day.last_of_month())
            } else {
                (day, day)
            };
            self.last = Period { from: start_of(first, self.zone), to: end_of(last, self.zone) };
        }
        self.last
    }
}
