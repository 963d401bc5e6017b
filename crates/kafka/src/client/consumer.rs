//! A source's thread: one session after another, and the replays between them.
//!
//! It assigns itself every partition and joins no group. A ledger needs all of a topic, so there is
//! nothing to share out; a stray member of the group can take nothing away; and a server that
//! follows a dead one need not wait for that one's session to time out.

use std::sync::atomic::Ordering;
use std::time::Duration;

use connect::{Fault, Phase};
use rdkafka::ClientConfig;
use rdkafka::consumer::BaseConsumer;

use super::session;
use super::settings::{CONSUMER, check_topic, describe};
use super::watcher::Watcher;
use crate::source::{Orders, Request};
use crate::{Destination, Positions, Replay, ReplayError, Source, SourceConfig};

const BACKOFF_MIN: Duration = Duration::from_millis(100);
const BACKOFF_MAX: Duration = Duration::from_secs(3);

/// What outlasts a session.
pub(super) struct Job<'j> {
    pub source: &'j Source,
    pub destination: &'j dyn Destination,
    orders: Orders,
    request: Option<Request>,
    pub backoff: Duration,
}

fn settings(name: &str, config: &SourceConfig) -> Result<ClientConfig, String> {
    if config.properties.iter().any(|(name, _)| name == "group.id") {
        return Err("name the group with `group`, beside `topics`".into());
    }
    let mut settings = CONSUMER.settings(&config.brokers.join(","), &config.properties)?;
    match config.group_of(name) {
        group if group.is_empty() => return Err("group is empty".into()),
        group => settings.set("group.id", group),
    };
    Ok(settings)
}

pub(crate) fn check(name: &str, config: &SourceConfig) -> Result<(), String> {
    if config.topics.is_empty() {
        return Err("topics is empty".into());
    }
    config.topics.iter().try_for_each(|topic| check_topic(topic))?;
    let mut settings = settings(name, config)?;
    // Only a client reads its certificates. Without brokers it contacts nobody.
    settings.remove("bootstrap.servers").remove("group.id");
    settings
        .create_with_context::<_, BaseConsumer<_>>(Watcher::default())
        .map(drop)
        .map_err(describe)
}

/// Returns when it is told to stop.
pub(crate) fn consume(source: &Source, destination: &dyn Destination, orders: Orders) {
    let mut job = Job { source, destination, orders, request: None, backoff: BACKOFF_MIN };
    while !job.is_stopped() {
        if let Some((replay, reply)) = job.request.take() {
            drop(reply.send(job.replay(&replay)));
        }
        if job.has_too_many_cases() {
            let why = format!(
                "paused with {} cases open, which is cases_max or more; retry or skip them",
                destination.open_cases()
            );
            job.show(Phase::Paused, Some(why));
            job.wait(BACKOFF_MIN);
            continue;
        }
        if let Err(fault) = job.run_session() {
            job.show(Phase::Down, Some(fault.to_string()));
            source.board().outages += 1;
        }
        job.wait(job.backoff);
        job.backoff = (job.backoff * 2).min(BACKOFF_MAX);
    }
}

impl Job<'_> {
    fn run_session(&mut self) -> Result<(), Fault> {
        let settings = settings(self.source.name(), self.source.config()).map_err(Fault::Outage)?;
        let consumer = settings.create_with_context(Watcher::default());
        let consumer = consumer.map_err(|error| Fault::Outage(describe(error)))?;
        let ended = session::run(self, &consumer);
        super::close(consumer);
        ended
    }

    fn is_stopped(&self) -> bool {
        self.orders.stop.load(Ordering::Relaxed)
    }

    pub fn has_too_many_cases(&self) -> bool {
        self.destination.open_cases() >= self.source.config().cases_max.get()
    }

    /// Whether the session must end, because of an order.
    pub fn is_interrupted(&mut self) -> bool {
        self.request = self.request.take().or_else(|| self.orders.requests.try_recv().ok());
        self.request.is_some() || self.is_stopped()
    }

    /// Waits, unless an order comes.
    pub fn wait(&mut self, duration: Duration) {
        if !self.is_interrupted() {
            self.request = self.orders.requests.recv_timeout(duration).ok();
        }
    }

    /// The session has done some work, so the next may follow at once.
    pub fn prove(&mut self) {
        self.backoff = BACKOFF_MIN;
    }

    pub fn show(&self, phase: Phase, error: Option<String>) {
        let error = error.map(|error| self.source.config().properties.scrub(&error));
        let (mut board, source) = (self.source.board(), self.source.name());
        match &error {
            _ if (board.phase, &board.error) == (phase, &error) => {}
            Some(error) => tracing::error!(source, state = phase.name(), "{error}"),
            None => tracing::info!(source, state = phase.name()),
        }
        (board.phase, board.error) = (phase, error);
    }

    fn replay(&mut self, replay: &Replay) -> Result<usize, ReplayError> {
        let offset = i64::try_from(replay.offset).unwrap_or(i64::MAX);
        let chosen = self.destination.positions()?.into_iter().filter(|(partition, position)| {
            replay.topic.as_ref().is_none_or(|topic| *topic == partition.topic)
                && replay.partition.is_none_or(|number| number == partition.number)
                && offset < position.next
        });
        let moved: Positions =
            chosen.map(|(partition, it)| (partition, it.rewound_to(offset))).collect();
        if moved.is_empty() {
            return Err(ReplayError::NothingToReplay);
        }
        self.destination.log(&moved, &[])?;
        self.prove();
        for progress in &mut self.source.board().partitions {
            progress.offset = moved.get(&progress.partition).map_or(progress.offset, |it| it.next);
        }
        Ok(moved.len())
    }
}
