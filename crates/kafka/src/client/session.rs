//! One consumer's worth of the loop. Whatever needs a partition to start elsewhere ends it.
//!
//! One batch is gathered and read while the one before is logged and the one before that is
//! applied. Positions are logged once a second, and at once with any case: a crash before that only
//! has some messages read again.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use connect::{Fault, Phase};
use engine::Series;
use rdkafka::Message as _;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, message::BorrowedMessage};

use super::CALL_TIMEOUT;
use super::batch::Batch;
use super::consumer::Job;
use super::lanes::{Lanes, Sighting};
use super::watcher::Watcher;
use crate::{Booking, Message, Partition, Reader};

const IDLE_WAIT: Duration = Duration::from_millis(100);
const LOG_EVERY: Duration = Duration::from_secs(1);
/// How often the brokers are asked for new topics and partitions.
const DISCOVER_EVERY: Duration = Duration::from_secs(5);
/// With fewer, the ledger's writer would stand idle while each batch is synced.
const UNDER_WAY_MAX: usize = 2;

type Client = BaseConsumer<Watcher>;

struct Session<'s, 'j> {
    job: &'s mut Job<'j>,
    consumer: &'s Client,
    reader: Reader,
    lanes: Lanes,
    series: Series,
    /// The batches whose results are not known yet, oldest first.
    under_way: VecDeque<(Batch, Booking)>,
    /// One that is done with, for its memory.
    spare: Batch,
    logged_at: Instant,
    discovered_at: Instant,
}

/// Why a session ends.
enum End {
    /// There is an order, or there are other partitions, or too many cases.
    Restart,
    /// Some partition lacks the offset that it is to be read from.
    OutOfRange,
    Replaced(usize),
    Down(String),
}

/// The partitions of the source's topics, and what is wrong with some of them.
struct Discovery {
    partitions: Vec<Partition>,
    warning: Option<String>,
}

pub(super) fn run(job: &mut Job<'_>, consumer: &Client) -> Result<(), Fault> {
    let Discovery { partitions, warning } = loop {
        match discover(job, consumer) {
            Ok(found) => break found,
            Err(why) => job.show(Phase::Down, Some(why)),
        }
        job.wait(IDLE_WAIT * 3);
        if job.is_interrupted() {
            return Ok(());
        }
        // Events would pile up otherwise.
        while consumer.poll(Duration::from_millis(1)).is_some() {}
    };
    let lanes = Lanes::new(partitions, &job.destination.positions()?);
    consumer.assign(&lanes.assignment()).map_err(|error| Fault::outage(&error))?;
    consumer.context().heard().error = None;
    job.source.board().partitions = lanes.progress();
    job.show(Phase::Running, warning);
    let mut session = Session {
        reader: job.source.reader(),
        job,
        consumer,
        lanes,
        series: Series::default(),
        under_way: VecDeque::new(),
        spare: Batch::default(),
        logged_at: Instant::now(),
        discovered_at: Instant::now(),
    };
    let end = session.serve()?;
    session.finish_all_but(0)?;
    session.conclude(end)
}

fn discover(job: &Job<'_>, consumer: &Client) -> Result<Discovery, String> {
    let (mut partitions, mut warning) = (Vec::new(), None);
    for topic in &job.source.config().topics {
        let metadata = consumer.fetch_metadata(Some(topic), CALL_TIMEOUT).map_err(|error| {
            // The cause waits among the events. Where partitions are assigned, a message may be
            // dropped here, so this failure must end the session.
            while let Some(Err(_)) = consumer.poll(Duration::from_millis(1)) {}
            consumer.context().explain(&error)
        })?;
        for found in metadata.topics() {
            if let Some(error) = found.error() {
                warning = Some(format!("topic {topic}: {}", RDKafkaErrorCode::from(error)));
            }
            for partition in found.partitions() {
                let is_ours = job.destination.reads(partition.id(), found.partitions().len());
                if !is_ours.map_err(|why| format!("topic {topic}: {why}"))? {
                    continue;
                }
                partitions.push(Partition { topic: topic.clone(), number: partition.id() });
                if partition.leader() < 0 {
                    warning = Some(format!("{topic} [{}] has no leader", partition.id()));
                }
            }
        }
    }
    partitions.sort_unstable();
    partitions.dedup();
    match partitions.is_empty() {
        true => Err(warning.unwrap_or_else(|| "the topics have no partitions".into())),
        false => Ok(Discovery { partitions, warning }),
    }
}

impl Session<'_, '_> {
    fn serve(&mut self) -> Result<End, Fault> {
        let (config, destination) = (self.job.source.config(), self.job.destination);
        let needs_memory = self.reader.needs_memory();
        loop {
            let mut batch = std::mem::take(&mut self.spare);
            let end = self.gather(&mut batch);
            if needs_memory {
                self.finish_all_but(0)?;
            }
            if batch.is_empty() {
                self.spare = batch;
                self.finish_all_but(self.under_way.len().saturating_sub(1))?;
            } else {
                let commands = batch.read(&self.lanes, &mut self.reader, config, destination)?;
                self.under_way.push_back((batch, destination.book(&self.series, commands)));
                self.finish_all_but(UNDER_WAY_MAX)?;
            }
            if let Some(end) = end.or_else(|| self.look_around()) {
                return Ok(end);
            }
            if self.logged_at.elapsed() >= LOG_EVERY {
                self.catch_up();
                self.log(Vec::new())?;
            }
        }
    }

    /// Takes what has arrived. It waits only if there is nothing else to do.
    fn gather(&mut self, batch: &mut Batch) -> Option<End> {
        let mut wait = if self.under_way.is_empty() { IDLE_WAIT } else { Duration::ZERO };
        while !batch.is_full() {
            let end = match self.consumer.poll(std::mem::take(&mut wait))? {
                Ok(message) => self.take(&message, batch),
                Err(error) => self.judge(&error),
            };
            if end.is_some() {
                return end;
            }
        }
        None
    }

    fn take(&mut self, message: &BorrowedMessage<'_>, batch: &mut Batch) -> Option<End> {
        let message = Message {
            topic: message.topic(),
            partition: message.partition(),
            offset: message.offset(),
            timestamp_ms: message.timestamp().to_millis(),
            key: message.key(),
            payload: message.payload(),
        };
        // Messages come in long runs from one partition.
        let is_its =
            |lane: &usize| self.lanes[*lane].compare(message.topic, message.partition).is_eq();
        let lane = batch.last_lane().filter(is_its);
        let lane = lane.or_else(|| self.lanes.find(message.topic, message.partition));
        let lane = lane.expect("it was assigned");
        match self.lanes[lane].see(&message) {
            Sighting::New => batch.push(lane, &message),
            Sighting::Known => {}
            Sighting::Stranger => return Some(End::Replaced(lane)),
        }
        None
    }

    fn judge(&self, error: &KafkaError) -> Option<End> {
        use RDKafkaErrorCode as Code;
        let why = self.consumer.context().explain(error);
        match error {
            KafkaError::MessageConsumption(Code::AutoOffsetReset) => Some(End::OutOfRange),
            // One broker is away, and librdkafka follows its partitions to their new leaders.
            KafkaError::MessageConsumption(
                Code::BrokerTransportFailure | Code::Resolve | Code::OperationTimedOut,
            ) => {
                self.job.show(Phase::Running, Some(why));
                None
            }
            // librdkafka steps over a batch that it cannot decode, so going on would lose it.
            _ => Some(End::Down(why)),
        }
    }

    fn finish_all_but(&mut self, count: usize) -> Result<(), Fault> {
        while self.under_way.len() > count
            && let Some((batch, booking)) = self.under_way.pop_front()
        {
            self.finish(batch, booking)?;
        }
        Ok(())
    }

    /// Waits for a batch's results, and opens its cases.
    fn finish(&mut self, mut batch: Batch, booking: Booking) -> Result<(), Fault> {
        batch.finish(booking, &mut self.lanes)?;
        let troubles = batch.troubles(&self.lanes);
        let count = troubles.len() as u64;
        if count > 0 {
            self.job.destination.log(&self.lanes.moved(), &troubles)?;
            self.lanes.mark_logged();
            self.commit();
        }
        self.job.prove();
        let mut board = self.job.source.board();
        board.messages += batch.len() as u64;
        board.troubles += count;
        board.partitions = self.lanes.progress();
        batch.clear();
        self.spare = batch;
        Ok(())
    }

    fn log(&mut self, troubles: Vec<crate::Trouble<'_>>) -> Result<(), Fault> {
        let moved = self.lanes.moved();
        if !moved.is_empty() || !troubles.is_empty() {
            self.job.destination.log(&moved, &troubles)?;
            self.lanes.mark_logged();
            self.commit();
        }
        self.logged_at = Instant::now();
        Ok(())
    }

    /// The group's offsets are only for show, so nothing waits for them.
    fn commit(&self) {
        let offsets = self.lanes.commits();
        if offsets.count() > 0
            && let Err(error) = self.consumer.commit(&offsets, CommitMode::Async)
        {
            self.consumer.context().heard().uncommitted = Some(error);
        }
    }

    fn catch_up(&mut self) {
        let Some(consumed) = self.consumer.position().ok().filter(|_| self.under_way.is_empty())
        else {
            return;
        };
        for entry in consumed.elements() {
            let lane = self.lanes.find(entry.topic(), entry.partition());
            if let (Some(lane), Offset::Offset(offset)) = (lane, entry.offset()) {
                self.lanes[lane].catch_up(offset);
            }
        }
    }

    fn look_around(&mut self) -> Option<End> {
        if self.job.is_interrupted() || self.job.has_too_many_cases() {
            return Some(End::Restart);
        }
        let statistics = self.consumer.context().heard().statistics.take();
        if let Some(statistics) = statistics {
            for lane in self.lanes.iter_mut() {
                let watermarks = statistics.of(&lane.partition.topic, lane.partition.number);
                if watermarks.is_some_and(|watermarks| lane.measure(watermarks)) {
                    return Some(End::OutOfRange);
                }
            }
            let mut board = self.job.source.board();
            board.partitions = self.lanes.progress();
            let taken: usize = self.under_way.iter().map(|(batch, _)| batch.len()).sum();
            if board.lag().0 <= taken as u64 {
                board.caught_up_at = Instant::now();
            }
        }
        if self.discovered_at.elapsed() < DISCOVER_EVERY {
            return None;
        }
        let Discovery { partitions, warning } = match discover(self.job, self.consumer) {
            Ok(found) => found,
            Err(why) => return Some(End::Down(why)),
        };
        if !partitions.iter().eq(self.lanes.iter().map(|lane| &lane.partition)) {
            return Some(End::Restart);
        }
        let uncommitted = {
            let mut heard = self.consumer.context().heard();
            heard.error = None;
            heard.uncommitted.take()
        };
        let group = self.job.source.group();
        let uncommitted =
            uncommitted.map(|why| format!("the group {group} takes no offsets: {why}"));
        self.job.show(Phase::Running, warning.or(uncommitted));
        self.job.prove();
        // Again, in case the last one failed, and so that the broker never expires them.
        self.commit();
        self.discovered_at = Instant::now();
        None
    }

    fn conclude(&mut self, end: End) -> Result<(), Fault> {
        let (mut troubles, mut fault) = (Vec::new(), None);
        match end {
            End::Restart => {}
            End::Down(why) => fault = Some(Fault::Outage(why)),
            End::Replaced(lane) => troubles.push(self.lanes[lane].replace()),
            // The error does not say which partition it means.
            End::OutOfRange => {
                for lane in self.lanes.iter_mut().filter(|lane| lane.position().first.is_some()) {
                    let Partition { topic, number } = &lane.partition;
                    match self.consumer.fetch_watermarks(topic, *number, CALL_TIMEOUT) {
                        Ok((low, high)) => troubles.extend(lane.fit(low, high)),
                        Err(error) => fault = Some(Fault::outage(&error).within(topic)),
                    }
                    if fault.is_some() && self.job.is_interrupted() {
                        break;
                    }
                }
            }
        }
        self.log(troubles)?;
        self.job.source.board().partitions = self.lanes.progress();
        fault.map_or(Ok(()), Err)
    }
}
