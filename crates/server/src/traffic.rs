//! The last quarter of an hour's operations, for someone who has no Prometheus to keep it.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) const STEP_SECONDS: u64 = 10;
const STEPS: u64 = 90;
const LATENCY_MAX_MICROS: u64 = 60_000_000;

pub(crate) struct Traffic {
    began: Instant,
    /// The steps in which anything happened, oldest first, by their number since `began`.
    steps: Mutex<VecDeque<(u64, Tally)>>,
}

struct Tally {
    /// Applied, refused and duplicate.
    results: [u64; 3],
    commit_micros: Histogram<u64>,
}

/// The operations that were answered in some span of time.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub(crate) struct Rates {
    /// The span's length. The latest step is still under way, and so is shorter.
    seconds: f64,
    applied: u64,
    refused: u64,
    duplicate: u64,
    /// The median time from handing a request to the ledger until its results were on disk.
    #[schema(required)]
    p50_seconds: Option<f64>,
    #[schema(required)]
    p99_seconds: Option<f64>,
}

impl Tally {
    fn new() -> Self {
        let commit_micros = Histogram::new_with_max(LATENCY_MAX_MICROS, 2);
        Self { results: [0; 3], commit_micros: commit_micros.expect("the bounds are valid") }
    }

    fn add(&mut self, results: [u64; 3]) {
        self.results.iter_mut().zip(results).for_each(|(sum, count)| *sum += count);
    }

    fn rates(&self, seconds: f64) -> Rates {
        let ([applied, refused, duplicate], times) = (self.results, &self.commit_micros);
        let at = |it| (!times.is_empty()).then(|| times.value_at_quantile(it) as f64 / 1e6);
        Rates { seconds, applied, refused, duplicate, p50_seconds: at(0.5), p99_seconds: at(0.99) }
    }
}

impl Traffic {
    pub fn new() -> Self {
        Self { began: Instant::now(), steps: Mutex::default() }
    }

    pub fn uptime(&self) -> Duration {
        self.began.elapsed()
    }

    pub fn count(&self, results: [u64; 3], commit: Duration) {
        self.count_at(self.uptime(), results, commit);
    }

    fn count_at(&self, uptime: Duration, results: [u64; 3], commit: Duration) {
        let (now, mut steps) = (uptime.as_secs() / STEP_SECONDS, self.lock());
        if steps.back().is_none_or(|(last, _)| *last < now) {
            steps.retain(|(number, _)| number + STEPS > now);
            steps.push_back((now, Tally::new()));
        }
        let (_, tally) = steps.back_mut().expect("there is a step for now");
        tally.add(results);
        tally.commit_micros.saturating_record(commit.as_micros() as u64);
    }

    /// Each step up to `uptime`, oldest first, and all of them together.
    pub fn read(&self, uptime: Duration) -> (Vec<Rates>, Rates) {
        let now = uptime.as_secs() / STEP_SECONDS;
        let first = (now + 1).saturating_sub(STEPS);
        let since = |step: u64| uptime.as_secs_f64() - (step * STEP_SECONDS) as f64;
        let (idle, mut whole) = (Tally::new(), Tally::new());
        let each = (first..=now).map(|number| {
            // Taken for one step at a time, so that no reply to a write waits for them all.
            let steps = self.lock();
            let tally = steps.iter().find(|(it, _)| *it == number).map_or(&idle, |(_, it)| it);
            whole.add(tally.results);
            whole.commit_micros += &tally.commit_micros;
            tally.rates(since(number).min(STEP_SECONDS as f64))
        });
        (each.collect(), whole.rates(since(first)))
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(u64, Tally)>> {
        self.steps.lock().expect("nothing panics while it holds this lock")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quiet_steps_are_zero_and_old_ones_drop_out() {
        let (traffic, seconds) = (Traffic::new(), Duration::from_secs);
        traffic.count_at(seconds(1), [5, 1, 0], Duration::from_micros(100));
        traffic.count_at(seconds(22), [2, 0, 3], Duration::from_micros(200));

        let (steps, whole) = traffic.read(seconds(25));
        let seen = steps.iter().map(|it| (it.seconds, it.applied, it.p99_seconds));
        assert!(seen.eq([(10.0, 5, Some(0.0001)), (10.0, 0, None), (5.0, 2, Some(0.0002))]));
        assert_eq!((whole.seconds, whole.applied, whole.refused, whole.duplicate), (25.0, 7, 1, 3));

        traffic.count_at(seconds(905), [1, 0, 0], Duration::from_secs(3600));
        let (steps, whole) = traffic.read(seconds(905));
        assert_eq!((steps.len(), whole.applied, traffic.lock().len()), (90, 3, 2));
    }
}
