//! Booking time, which never goes back and never jumps.
//!
//! Following the system clock through a wrong step would expire every hold at once, or book today's
//! payments under another day. So booking time advances with the time that has really passed, and
//! only drifts toward the system clock. A restart adopts the system clock, unless that is behind.

use std::time::Duration;

use model::Time;
use rustix::time::{ClockId, clock_gettime};

/// Booking time runs at most one part in this many faster or slower than real time.
const DRIFT_DIVISOR: i64 = 100;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    time: Time,
    uptime: Duration,
}

impl Clock {
    /// `booked` is the ledger's last booking time, and `uptime` a reading of a clock that never steps.
    pub fn new(booked: Time, wall: Time, uptime: Duration) -> Self {
        Self { time: booked.max(wall), uptime }
    }

    pub fn read(&mut self, wall: Time, uptime: Duration) -> Time {
        let passed = Duration::from_micros(uptime.saturating_sub(self.uptime).as_micros() as u64);
        let drift_max = passed.as_micros() as i64 / DRIFT_DIVISOR;
        let expected = self.time.after(passed);
        self.time = Time(expected.0 + (wall.0 - expected.0).clamp(-drift_max, drift_max));
        self.uptime += passed;
        self.time
    }
}

/// The system clock, and the uptime to go with it.
pub(crate) fn system() -> (Time, Duration) {
    // `Instant` stands still while the machine is suspended, and deadlines must not.
    #[cfg(target_os = "linux")]
    let uptime = clock_gettime(ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let uptime = clock_gettime(ClockId::Monotonic);
    (jiff::Timestamp::now().into(), Duration::new(uptime.tv_sec as u64, uptime.tv_nsec as u32))
}
