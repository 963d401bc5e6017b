//! Time that passes, and a system clock that cannot be trusted.

use std::time::Duration;

use fastrand::Rng;
use model::Time;
use tallyhold_engine::Clock;

const HOUR_MICROS: i64 = 3_600_000_000;
/// In January 2026.
const START: Time = Time(491_000 * HOUR_MICROS);

pub struct Timeline {
    uptime: Duration,
    /// How far ahead of the true time the system clock is.
    error_micros: i64,
    clock: Clock,
    /// The last booking time, and the uptime at which it was read.
    last: (Time, Duration),
}

impl Timeline {
    pub fn new() -> Self {
        let uptime = Duration::ZERO;
        Self {
            uptime,
            error_micros: 0,
            clock: Clock::new(START, START, uptime),
            last: (START, uptime),
        }
    }

    fn wall(&self) -> Time {
        Time(START.after(self.uptime).0 + self.error_micros)
    }

    /// Sometimes no time at all, and sometimes whole seconds, so that deadlines are met exactly.
    pub fn pass(&mut self, rng: &mut Rng) {
        self.uptime += match rng.u8(..8) {
            0 | 1 => Duration::ZERO,
            2 => Duration::from_secs(rng.u64(1..3)),
            _ => Duration::from_micros(rng.u64(..200_000)),
        };
    }

    /// Sets the system clock back an hour, ahead a year, a little out, or right again.
    pub fn jump(&mut self, rng: &mut Rng) {
        let errors = [-HOUR_MICROS, 8760 * HOUR_MICROS, rng.i64(-50_000..50_000), 0, 0];
        self.error_micros = errors[rng.usize(..errors.len())];
    }

    /// Starts the engine's clock afresh, for a ledger whose last batch has the time `booked`.
    pub fn restart(&mut self, booked: Time) {
        self.clock = Clock::new(booked, self.wall(), self.uptime);
        self.last = (booked.max(self.wall()), self.uptime);
    }

    /// The booking time, which must keep pace with real time whatever the system clock says.
    pub fn now(&mut self) -> Time {
        let now = self.clock.read(self.wall(), self.uptime);
        let (booked, real) =
            (now.0 - self.last.0.0, (self.uptime - self.last.1).as_micros() as i64);
        assert!((booked - real).abs() <= real / 100, "{real} µs passed and {booked} were booked");
        self.last = (now, self.uptime);
        now
    }
}
