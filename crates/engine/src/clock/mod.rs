//! Booking time, which never goes back and does not follow a jump of the system's.
//!
//! Following the system clock through a wrong step would expire every hold at once, or book today's
//! payments under another day. So booking time advances with the time that has really passed, and
//! only drifts toward the system clock.
//!
//! A start has to find out how much time has passed. Where two witnesses differ the earlier counts,
//! since booking time cannot be taken back, nor can an expiry:
//!
//! - On the same boot, the machine's uptime says it exactly.
//! - After a reboot there is only the system clock. A very long gap is *doubted*, and the start is
//!   refused if believing it would expire a hold.
//! - In a cluster, the nodes' clocks are compared before one of them leads.

mod reading;

use std::path::PathBuf;
use std::time::Duration;

use model::Time;
use reading::Reading;
use rustix::time::{ClockId, clock_gettime};

use crate::folder::Folder;
use crate::{EngineError, Machine};

/// Booking time runs at most one part in this many faster or slower than real time.
const DRIFT_DIVISOR: i64 = 100;
/// A system clock that is further than this from booking time needs a person.
pub const CLOCK_GAP_MAX: Duration = Duration::from_secs(60);
/// A ledger that has open holds is hardly ever down for longer.
const DOWNTIME_MAX: Duration = Duration::from_hours(30 * 24);
/// So that an idle month before a power cut does not pass for downtime.
const SAVE_EVERY: Duration = Duration::from_mins(10);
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

/// What a node has to go by, for one that is about to lead.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Witness {
    clock: Clock,
    /// The last batch's time, and the uptime at which this node had it.
    booked: Clock,
}

impl Witness {
    pub fn opinion(self) -> Time {
        let (wall, uptime) = system();
        self.opinion_at(wall, uptime)
    }

    /// Its booking time may rest on a system clock that was ahead at its start and has been set
    /// right since. But that clock may as well have been set wrong, and the time since the last
    /// batch has certainly passed.
    fn opinion_at(mut self, wall: Time, uptime: Duration) -> Time {
        let certain = self.booked.time.after(uptime.saturating_sub(self.booked.uptime));
        self.clock.read(wall, uptime).min(wall).max(certain)
    }
}

/// A [`Clock`] that reads the system's.
pub(crate) struct SystemClock {
    clock: Clock,
    /// See [`Witness`].
    booked: Clock,
    is_off: bool,
    /// The last time at which the ledger is known to have run, while the time since is doubted.
    doubted_since: Option<Time>,
    /// Where readings are saved, and the uptime at which the next is due.
    saving: Option<(PathBuf, Duration)>,
}

impl SystemClock {
    /// The clock of the ledger in `folder`, whose last batch has the time `booked`. `is_trusted`
    /// means that a person has vouched for the system clock.
    pub fn start(folder: &Folder, booked: Time, is_trusted: bool) -> Self {
        let (wall, uptime) = system();
        let last = Reading::load(folder.path()).filter(|_| !is_trusted);
        let now = Reading::on_this_boot(wall, uptime);
        let continued = last.as_ref().and_then(|last| last.continued_to(&now));
        // A backup is as old as it is, and sinks and sources wait for a person anyway.
        let doubted_since = (last.map(|last| last.time.max(booked)))
            .filter(|since| continued.is_none() && wall > since.after(DOWNTIME_MAX))
            .filter(|_| !folder.is_paused());
        let clock = Clock::new(booked, continued.map_or(wall, |it| it.min(wall)), uptime);
        let (booked, saving) =
            (Clock { time: booked, uptime }, Some((folder.path().into(), uptime)));
        Self { clock, booked, is_off: false, doubted_since, saving }
    }

    /// Ends any doubt, unless that would expire a hold. It is for a ledger that has no other clock to ask.
    pub fn confirm(&mut self, machine: &Machine) -> Result<(), EngineError> {
        let (wall, uptime) = system();
        self.clock = Clock { time: self.witness().opinion_at(wall, uptime), uptime };
        if let Some(since) = self.doubted_since {
            let system = self.now();
            if machine.has_due(system) {
                return Err(EngineError::DoubtfulClock { since, system });
            }
            tracing::warn!(%since, %system, "by the system clock, the ledger has been down for over a month");
            self.doubted_since = None;
        }
        self.now();
        Ok(())
    }

    /// Goes on from a time that a cluster's nodes have agreed on, which may be an earlier one.
    pub fn set(&mut self, time: Time) {
        (self.clock, self.doubted_since) = (Clock { time, uptime: system().1 }, None);
    }

    /// Goes on from what another node has booked, if that is ahead.
    pub fn catch_up(&mut self, booked: Time) {
        self.clock.time = self.now().max(booked);
        if booked > self.booked.time {
            self.booked = Clock { time: booked, ..self.clock };
        }
        self.doubted_since.take_if(|_| booked.after(DOWNTIME_MAX) >= self.clock.time);
    }

    pub fn witness(&self) -> Witness {
        Witness { clock: self.clock, booked: self.booked }
    }

    /// One for another thread, which saves nothing.
    pub fn fork(&self) -> Self {
        Self { saving: None, ..*self }
    }

    pub fn now(&mut self) -> Time {
        let (wall, uptime) = system();
        let now = self.clock.read(wall, uptime);
        let is_off = Duration::from_micros(now.0.abs_diff(wall.0)) > CLOCK_GAP_MAX;
        if is_off && !self.is_off {
            tracing::warn!(
                system = %wall, booking = %now,
                "the system clock has jumped; booking time does not follow it. Set the clock, or if \
                 it is right, restart once with --trust-clock"
            );
        }
        self.is_off = is_off;
        if self.saving.as_ref().is_some_and(|(_, due)| uptime >= *due) {
            self.save();
        }
        now
    }

    /// A doubted time is not saved, or the next start would take it for known.
    fn save(&mut self) {
        let Clock { time, uptime } = self.clock;
        if let Some((folder, due)) = self.saving.as_mut().filter(|_| self.doubted_since.is_none()) {
            *due = uptime + SAVE_EVERY;
            if let Err(error) = Reading::on_this_boot(time, uptime).save(folder) {
                tracing::warn!(%error, "cannot note the time in the data folder");
            }
        }
    }

    /// How long an idle thread may sleep, if a hold is due at `deadline`.
    pub fn patience(&mut self, deadline: Option<Time>) -> Duration {
        let until = |deadline: Time| deadline.0.saturating_sub(self.now().0).max(0) as u64;
        deadline.map(until).map_or(IDLE_WAKE, Duration::from_micros).min(IDLE_WAKE)
    }
}

impl Drop for SystemClock {
    /// Booking time may have drifted or been set since the last reading was saved.
    fn drop(&mut self) {
        self.save();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_knows_the_time_whichever_way_its_system_clock_has_stepped() {
        let hours = Duration::from_hours;
        let at = |hour| Time(0).after(hours(hour));
        let booked = Clock { time: at(100), uptime: hours(1) };
        // Three idle hours later: it has stepped back, or was ahead at the start and is right now.
        for (started_at, wall) in [(100, 79), (500, 103)] {
            let witness = Witness { clock: Clock { time: at(started_at), ..booked }, booked };
            assert_eq!(witness.opinion_at(at(wall), hours(4)), at(103));
        }
    }
}
