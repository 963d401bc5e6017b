//! Long jobs, a few at a time, which can give way to every other thread.
//!
//! A thread that has lowered its priority needs privileges to raise it again, so each job gets a
//! thread of its own rather than one of a pool.

use std::sync::Arc;

use engine::Unavailable;
use tokio::sync::{Semaphore, oneshot};

const RUNNING_MAX: usize = 4;
const WAITING_MAX: usize = 64;

pub(crate) struct Background {
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
}

impl Default for Background {
    fn default() -> Self {
        Self {
            admitted: Arc::new(Semaphore::new(RUNNING_MAX + WAITING_MAX)),
            running: Arc::new(Semaphore::new(RUNNING_MAX)),
        }
    }
}

impl Background {
    /// Waits for a turn and starts `job`, which runs to its end whether or not its result is
    /// awaited. If too many are waiting already, it is refused.
    pub async fn start<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<oneshot::Receiver<T>, Unavailable> {
        let place = self.admitted.clone().try_acquire_owned().map_err(|_| Unavailable::Busy)?;
        let turn = self.running.clone().acquire_owned().await;
        let (reply, result) = oneshot::channel();
        let thread = std::thread::Builder::new().name("background".into()).spawn(move || {
            let _held = (place, turn);
            drop(reply.send(job()));
        });
        thread.map(|_| result).map_err(|_| Unavailable::Busy)
    }
}

/// From now on, this thread runs on processor time that no other wants. A high `nice` value would
/// not do: the writer, waking from a sync, would still wait for the end of this thread's slice.
pub(crate) fn give_way() {
    #[cfg(target_os = "linux")]
    {
        use thread_priority::{NormalThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy};
        let idle = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Idle);
        let thread = thread_priority::thread_native_id();
        // This also resets the `nice` value, which may be refused when the policy has been taken.
        if let Err(error) =
            thread_priority::set_thread_priority_and_policy(thread, ThreadPriority::Min, idle)
            && thread_priority::thread_schedule_policy() != Ok(idle)
        {
            static WARNED: std::sync::Once = std::sync::Once::new();
            WARNED.call_once(|| tracing::warn!(?error, "long queries keep their full priority"));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::sync::RwLock;
    use std::task::{Context, Waker};

    use super::*;

    #[test]
    fn a_few_jobs_run_more_wait_and_the_rest_are_refused() {
        static GATE: RwLock<()> = RwLock::new(());
        let (background, closed) = (Background::default(), GATE.write());
        let mut context = Context::from_waker(Waker::noop());
        let start = || Box::pin(background.start(|| drop(GATE.read())));
        let mut jobs: Vec<_> = (0..RUNNING_MAX + WAITING_MAX).map(|_| start()).collect();
        let started = jobs.iter_mut().map(|job| job.as_mut().poll(&mut context).is_ready());
        assert_eq!(started.filter(|&started| started).count(), RUNNING_MAX);
        let refused = pin!(start()).poll(&mut context).map(Result::err);
        assert_eq!(refused, Some(Unavailable::Busy).into());
        drop(closed);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn only_the_thread_that_gives_way_is_idle() {
        const POLICY_FIELD: usize = 40;
        const SCHED_IDLE: &str = "5";
        let is_idle = || {
            let fields = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
            fields.split(' ').nth(POLICY_FIELD) == Some(SCHED_IDLE)
        };
        let job = std::thread::spawn(move || {
            give_way();
            is_idle()
        });
        assert!(job.join().unwrap() && !is_idle());
    }
}
