//! Points in time, to the microsecond.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Microseconds since 1970 began in UTC. It prints and parses as RFC 3339.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Time(pub i64);

impl Time {
    /// The start of the year 1. RFC 3339 has no negative years.
    pub const MIN: Self = Self(-62_135_596_800_000_000);
    /// The start of 9999-12-30, the last day that can be shown in every time zone.
    pub const MAX: Self = Self(253_402_128_000_000_000);

    /// The nearest point that can be printed.
    pub fn to_timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.clamp(Self::MIN, Self::MAX).0)
            .expect("the limits of Time lie within those of Timestamp")
    }

    /// This time plus `duration`, or [`Time::MAX`] if that is sooner.
    pub fn after(self, duration: Duration) -> Self {
        let micros = i64::try_from(duration.as_micros()).unwrap_or(i64::MAX);
        Self(self.0.saturating_add(micros)).min(Self::MAX)
    }
}

impl From<Timestamp> for Time {
    /// Drops whatever is finer than a microsecond.
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_nanosecond().div_euclid(1000) as i64)
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        text.parse::<Timestamp>().map(Self::from)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_timestamp().fmt(out)
    }
}
