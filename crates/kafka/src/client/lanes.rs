//! The partitions that one session reads, and whether each is still the one that was read before.
//!
//! Reading starts one message early, at the last that was dealt with. If that is no longer the same
//! message, the topic has been made anew or cut back, and going on would skip the new ones.

use std::cmp::Ordering;
use std::ops::{Deref, DerefMut};

use rdkafka::{Offset, TopicPartitionList};

use super::watcher::Watermarks;
use crate::{Mark, Message, Partition, Position, Positions, Progress, Trouble};

pub(super) struct Lane {
    pub partition: Partition,
    position: Position,
    logged: Position,
    /// The offset after the last message that this session has taken, once it has seen one.
    taken: Option<i64>,
    watermarks: Option<Watermarks>,
}

/// Sorted by partition.
pub(super) struct Lanes(Vec<Lane>);

pub(super) enum Sighting {
    New,
    /// It has been dealt with.
    Known,
    /// It has the offset of another message that was read before.
    Stranger,
}

impl Lane {
    pub fn position(&self) -> Position {
        self.position
    }

    pub fn compare(&self, topic: &str, number: i32) -> Ordering {
        (&*self.partition.topic, self.partition.number).cmp(&(topic, number))
    }

    pub fn see(&mut self, message: &Message<'_>) -> Sighting {
        self.begin_at(message.offset);
        let Position { next, last, .. } = self.position;
        match self.taken {
            Some(taken) if message.offset < taken => return Sighting::Stranger,
            None if message.offset < next => {
                let mark = Mark { offset: message.offset, fingerprint: message.fingerprint() };
                self.taken = Some(next);
                return if last == Some(mark) { Sighting::Known } else { Sighting::Stranger };
            }
            _ => self.taken = Some(message.offset + 1),
        }
        Sighting::New
    }

    /// Notes where a partition begins that was never read. What the broker deletes from here on,
    /// unread, is a gap.
    fn begin_at(&mut self, offset: i64) {
        if self.position.first.is_none() {
            self.position =
                Position { first: Some(offset), ..self.position.advanced_to(offset, None) };
        }
    }

    /// Moves past a message whose results are known.
    pub fn pass(&mut self, offset: i64, fingerprint: u64) {
        self.position = self.position.advanced_to(offset + 1, Some(Mark { offset, fingerprint }));
    }

    /// Moves past what holds no message, such as the mark that ends a transaction. Everything taken
    /// must have been passed.
    pub fn catch_up(&mut self, consumed: i64) {
        if self.taken.is_some() && consumed > self.position.next {
            self.position = self.position.advanced_to(consumed, self.position.last);
        }
    }

    /// Notes the broker's figures, and returns whether they are too low to be this partition's.
    pub fn measure(&mut self, watermarks: Watermarks) -> bool {
        self.watermarks = Some(watermarks);
        if watermarks.lo_offset.max(0) == watermarks.hi_offset {
            self.begin_at(watermarks.hi_offset);
        }
        self.taken.is_none() && watermarks.hi_offset < self.position.next
    }

    pub fn replace(&mut self) -> Trouble<'static> {
        let position = self.position;
        self.position = Position { reached: position.reached, ..Position::default() };
        Trouble::Replaced { partition: self.partition.clone(), position }
    }

    /// Brings the position within the offsets that the broker has.
    pub fn fit(&mut self, low: i64, high: i64) -> Vec<Trouble<'static>> {
        let position = self.position;
        if high < position.next {
            return vec![self.replace()];
        }
        self.position.last = position.last.filter(|last| last.offset >= low);
        if low <= position.next {
            return Vec::new();
        }
        self.position = position.advanced_to(low, None);
        let lost = |offsets| Trouble::Lost { partition: self.partition.clone(), offsets };
        position.unread_below(low).map(lost).collect()
    }

    fn start(&self) -> Offset {
        match self.position {
            Position { last: Some(last), .. } => Offset::Offset(last.offset),
            Position { first: None, .. } => Offset::Beginning,
            Position { next, .. } => Offset::Offset(next),
        }
    }

    fn progress(&self) -> Progress {
        let (next, marks) = (self.position.next, self.watermarks);
        let offset = marks.map_or(next, |marks| next.max(marks.lo_offset));
        let end = marks.map(|it| if it.ls_offset >= 0 { it.ls_offset } else { it.hi_offset });
        Progress { partition: self.partition.clone(), offset, end: end.map(|end| end.max(offset)) }
    }
}

impl Lanes {
    /// `partitions` are sorted.
    pub fn new(partitions: Vec<Partition>, positions: &Positions) -> Self {
        let lane = |partition| {
            let position = positions.get(&partition).copied().unwrap_or_default();
            Lane { partition, position, logged: position, taken: None, watermarks: None }
        };
        Self(partitions.into_iter().map(lane).collect())
    }

    pub fn find(&self, topic: &str, number: i32) -> Option<usize> {
        self.binary_search_by(|lane| lane.compare(topic, number)).ok()
    }

    pub fn assignment(&self) -> TopicPartitionList {
        self.list(|lane| Some(lane.start()))
    }

    /// What the group is told. It never runs ahead of what is logged.
    pub fn commits(&self) -> TopicPartitionList {
        self.list(|lane| {
            (lane.logged != Position::default()).then_some(Offset::Offset(lane.logged.next))
        })
    }

    fn list(&self, offset: impl Fn(&Lane) -> Option<Offset>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (lane, offset) in self.iter().filter_map(|lane| Some((lane, offset(lane)?))) {
            let mut entry = list.add_partition(&lane.partition.topic, lane.partition.number);
            entry.set_offset(offset).expect("no position is negative");
        }
        list
    }

    pub fn moved(&self) -> Positions {
        let moved = self.iter().filter(|lane| lane.position != lane.logged);
        moved.map(|lane| (lane.partition.clone(), lane.position)).collect()
    }

    pub fn mark_logged(&mut self) {
        self.iter_mut().for_each(|lane| lane.logged = lane.position);
    }

    pub fn progress(&self) -> Vec<Progress> {
        self.iter().map(Lane::progress).collect()
    }
}

impl Deref for Lanes {
    type Target = [Lane];

    fn deref(&self) -> &[Lane] {
        &self.0
    }
}

impl DerefMut for Lanes {
    fn deref_mut(&mut self) -> &mut [Lane] {
        &mut self.0
    }
}
