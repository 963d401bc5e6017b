//! Messages that are booked together, kept until their results are known.

use std::collections::BTreeMap;
use std::ops::Range;

use connect::Fault;
use model::{Commands, Problem};

use super::lanes::Lanes;
use crate::{Booking, Destination, Message, Reader, SourceConfig, Trouble};

/// The ledger's other clients wait while a batch is applied.
const MESSAGES_MAX: usize = 4096;
const BYTES_MAX: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Batch {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    /// For each operation, its entry, unless it may be refused.
    owners: Vec<Option<usize>>,
    /// By entry.
    problems: BTreeMap<usize, Vec<Problem>>,
}

struct Entry {
    lane: usize,
    offset: i64,
    timestamp_ms: Option<i64>,
    key: Option<Range<usize>>,
    payload: Option<Range<usize>>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn last_lane(&self) -> Option<usize> {
        Some(self.entries.last()?.lane)
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() >= MESSAGES_MAX || self.bytes.len() >= BYTES_MAX
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.entries.clear();
        self.owners.clear();
        self.problems.clear();
    }

    pub fn push(&mut self, lane: usize, message: &Message<'_>) {
        let [key, payload] = [message.key, message.payload].map(|part| {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(part?);
            Some(start..self.bytes.len())
        });
        let Message { offset, timestamp_ms, .. } = *message;
        self.entries.push(Entry { lane, offset, timestamp_ms, key, payload });
    }

    fn message<'a>(&'a self, index: usize, lanes: &'a Lanes) -> Message<'a> {
        let Entry { lane, offset, timestamp_ms, ref key, ref payload } = self.entries[index];
        let [key, payload] = [key, payload].map(|range| Some(&self.bytes[range.clone()?]));
        let partition = &lanes[lane].partition;
        let (topic, partition) = (&*partition.topic, partition.number);
        Message { topic, partition, offset, timestamp_ms, key, payload }
    }

    /// Whether an entry may have been read before.
    fn is_again(&self, index: usize, lanes: &Lanes) -> bool {
        let Entry { lane, offset, .. } = self.entries[index];
        offset < lanes[lane].position().reached
    }

    /// The operations of all its messages.
    pub fn read(
        &mut self,
        lanes: &Lanes,
        reader: &mut Reader,
        config: &SourceConfig,
        destination: &dyn Destination,
    ) -> Result<Commands, Fault> {
        let mut with_cases = self.with_cases(lanes, destination)?.into_iter().peekable();
        let start_ms = config.start_at.map(|time| time.as_millisecond());
        let (mut commands, mut owners) = (Commands::new(), std::mem::take(&mut self.owners));
        let mut memory = reader
            .recall(destination.standing(), (0..self.len()).map(|it| self.message(it, lanes)));
        for index in 0..self.len() {
            let message = self.message(index, lanes);
            let is_early = message.timestamp_ms.zip(start_ms).is_some_and(|(at, start)| at < start);
            if with_cases.next_if_eq(&index).is_some() || is_early {
                continue;
            }
            let problems = reader.read_with(&message, &mut memory, &mut |operation| {
                destination.push(operation, &mut commands)?;
                owners.push((!Reader::may_be_refused(config.format, operation)).then_some(index));
                Ok(())
            });
            if !problems.is_empty() {
                self.problems.insert(index, problems);
            }
        }
        memory.check()?;
        self.owners = owners;
        Ok(commands)
    }

    /// The entries that were read before and got a case then, in order.
    fn with_cases(
        &self,
        lanes: &Lanes,
        destination: &dyn Destination,
    ) -> Result<Vec<usize>, Fault> {
        let again: Vec<_> = (0..self.len()).filter(|it| self.is_again(*it, lanes)).collect();
        if again.is_empty() {
            return Ok(again);
        }
        let messages: Vec<_> = again.iter().map(|index| self.message(*index, lanes)).collect();
        let answers = again.iter().zip(destination.have_cases(&messages)?);
        Ok(answers.filter_map(|(index, has_case)| has_case.then_some(*index)).collect())
    }

    /// Waits for the results, and moves the lanes past the batch.
    pub fn finish(&mut self, booking: Booking, lanes: &mut Lanes) -> Result<(), Fault> {
        for (receipt, owner) in booking()?.into_iter().zip(&self.owners) {
            if let (Err(problem), Some(index)) = (receipt.outcome, owner) {
                self.problems.entry(*index).or_default().push(problem);
            }
        }
        for index in (0..self.len()).rev() {
            let Entry { lane, offset, .. } = self.entries[index];
            if offset >= lanes[lane].position().next {
                let fingerprint = self.message(index, lanes).fingerprint();
                lanes[lane].pass(offset, fingerprint);
            }
        }
        Ok(())
    }

    pub fn troubles<'a>(&'a self, lanes: &'a Lanes) -> Vec<Trouble<'a>> {
        let trouble = |(index, problems): (&usize, &Vec<Problem>)| Trouble::Message {
            message: self.message(*index, lanes),
            problems: problems.clone(),
        };
        self.problems.iter().map(trouble).collect()
    }
}
