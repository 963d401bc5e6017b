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
const GAP_WORTH_A_WARNING: Duration = Duration::from_secs(60);
/// How often an idle thread looks at its upkeep.
pub(crate) const IDLE_WAKE: Duration = Duration::from_millis(50);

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

/// A [`Clock`] that reads the system's.
#[derive(Clone, Copy)]
pub(crate) struct SystemClock {
    clock: Clock,
    is_off: bool,
}

impl SystemClock {
    pub fn new(booked: Time) -> Self {
        let (wall, uptime) = system();
        Self { clock: Clock::new(booked, wall, uptime), is_off: false }
    }

    /// Goes on from what another node has booked, if that is ahead.
    pub fn catch_up(&mut self, booked: Time) {
        self.clock.time = self.now().max(booked);
    }

    pub fn now(&mut self) -> Time {
        let (wall, uptime) = system();
        let now = self.clock.read(wall, uptime);
        let is_off = Duration::from_micros(now.0.abs_diff(wall.0)) > GAP_WORTH_A_WARNING;
        if is_off && !self.is_off {
            tracing::warn!(system = %wall, booking = %now, "the system clock has jumped; booking time does not follow it");
        }
        self.is_off = is_off;
        now
    }

    /// How long an idle thread may sleep, if a hold is due at `deadline`.
    pub fn patience(&mut self, deadline: Option<Time>) -> Duration {
        let until = |deadline: Time| deadline.0.saturating_sub(self.now().0).max(0) as u64;
        deadline.map(until).map_or(IDLE_WAKE, Duration::from_micros).min(IDLE_WAKE)
    }
}

/// The system clock, and the uptime to go with it.
fn system() -> (Time, Duration) {
    // `Instant` stands still while the machine is suspended, and deadlines must not.
    #[cfg(target_os = "linux")]
    let uptime = clock_gettime(ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let uptime = clock_gettime(ClockId::Monotonic);
    (jiff::Timestamp::now().into(), Duration::new(uptime.tv_sec as u64, uptime.tv_nsec as u32))
}
