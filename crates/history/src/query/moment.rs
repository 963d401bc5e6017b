//! Times, dates and zones as people write them in a URL or on a command line.

use jiff::civil::Date;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use model::{Code, Problem, Time};

use crate::calendar::start_of;
use crate::error::invalid;

/// A bare date, whose bounds depend on a zone, or an RFC 3339 time.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    Day(Date),
    Instant(Time),
}

impl Moment {
    /// `name` is the parameter's, for the error.
    pub fn parse(name: &str, text: &str) -> Result<Self, Problem> {
        // A date's parser would also take a time with no offset, and drop the time.
        let moment = match text.len() <= "2026-01-31".len() {
            true => text.parse().map(Self::Day),
            false => restore_plus(text).parse().map(Self::Instant),
        };
        moment.map_err(|_| {
            let message = format!(
                "{name} {text:?} is neither a date such as 2026-01-31 \
                 nor a time with an offset such as 2026-01-31T09:30:00+08:00"
            );
            Problem::new(Code::InvalidTime, message)
        })
    }

    pub fn start(self, zone: &TimeZone) -> Time {
        match self {
            Self::Day(day) => start_of(day, zone),
            Self::Instant(time) => time,
        }
    }
}

/// The zone that the parameter `tz` gives by its name or its offset, or else `default`.
pub fn parse_zone(tz: Option<&str>, default: &TimeZone) -> Result<TimeZone, Problem> {
    let Some(text) = tz else { return Ok(default.clone()) };
    DateTimeParser::new().parse_time_zone(restore_plus(text)).map_err(|_| {
        invalid(format!("tz {text:?} is not a time zone such as Asia/Shanghai, UTC or +08:00"))
    })
}

/// An offset's `+`, typed into a URL as it is, arrives as a space.
fn restore_plus(text: &str) -> String {
    match text.rsplit_once(' ') {
        Some((before, offset)) if offset.len() == "08:00".len() => format!("{before}+{offset}"),
        _ => text.into(),
    }
}
