//! Where a source's operations and offsets go.

use std::collections::BTreeMap;
use std::ops::Range;

use connect::Fault;
use engine::Series;
use model::{Commands, Operation, Problem, Receipt};
use serde::{Deserialize, Serialize};

use crate::{Message, Standing};

/// Every call may block. After a fault, whose outcome is unknown, the source reads its positions
/// again and goes on from there.
pub trait Destination: Send + Sync {
    /// What [`Destination::log`] has kept.
    fn positions(&self) -> Result<Positions, Fault>;

    /// Whether `partition`, of a topic that has `count`, is for this destination. An error says why
    /// none of that topic can be read.
    fn reads(&self, _partition: i32, _count: usize) -> Result<bool, String> {
        Ok(true)
    }

    /// Adds an operation to those that are to be booked, or says why it may not be.
    fn push(&self, operation: &Operation<'_>, commands: &mut Commands) -> Result<(), Problem> {
        commands.push(operation)
    }

    /// Starts to apply operations, in order. One that comes again must change nothing. The source
    /// books more meanwhile, and waits for the bookings in turn. Once one of a `series` has failed,
    /// no later one may be applied.
    fn book(&self, series: &Series, operations: Commands) -> Booking;

    /// Keeps the positions that have moved, and a case for each trouble. No position may be kept
    /// without the cases, and the same trouble again must open none.
    fn log(&self, moved: &Positions, troubles: &[Trouble<'_>]) -> Result<(), Fault>;

    /// For each message, whether it has ever had a case. A replay leaves those to their cases, so
    /// that it cannot book what a person chose to skip.
    fn have_cases(&self, messages: &[Message<'_>]) -> Result<Vec<bool>, Fault>;

    fn standing(&self) -> &dyn Standing;

    fn open_cases(&self) -> usize;
}

/// Waits until the operations are durable, and gives the receipt of each.
pub type Booking = Box<dyn FnOnce() -> Result<Vec<Receipt>, Fault>>;

pub type Positions = BTreeMap<Partition, Position>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Partition {
    pub topic: String,
    #[serde(rename = "partition")]
    pub number: i32,
}

/// How far one partition has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Every message before this offset is booked or has a case.
    pub next: i64,
    /// The last of them, which must still be the same message when reading goes on.
    pub last: Option<Mark>,
    /// The highest that `next` has been. Messages below it may have been read before.
    pub reached: i64,
    /// Where the partition began when it was first read, if it has been.
    pub first: Option<i64>,
    /// Every offset from `first` up to this has been dealt with, wherever a replay puts `next`.
    pub unread: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub offset: i64,
    pub fingerprint: u64,
}

/// What needs a person.
#[derive(Debug)]
pub enum Trouble<'a> {
    /// It cannot be read, or some of its operations were refused.
    Message { message: Message<'a>, problems: Vec<Problem> },
    /// The broker deleted these offsets before they were read.
    Lost { partition: Partition, offsets: Range<i64> },
    /// The partition no longer has what was read from it, and is read again from its start.
    Replaced { partition: Partition, position: Position },
}

impl Position {
    #[must_use]
    pub fn rewound_to(self, next: i64) -> Self {
        Self { next, last: None, ..self }
    }

    #[must_use]
    pub fn advanced_to(self, next: i64, last: Option<Mark>) -> Self {
        Self { next, last, reached: self.reached.max(next), unread: self.unread.max(next), ..self }
    }

    /// The offsets from `next` up to `low` that have never been dealt with.
    pub fn unread_below(&self, low: i64) -> impl Iterator<Item = Range<i64>> + use<> {
        let before = self.next..low.min(self.first.unwrap_or(0));
        [before, self.unread..low].into_iter().filter(|offsets| !offsets.is_empty())
    }
}
