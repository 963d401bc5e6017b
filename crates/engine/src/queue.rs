//! What callers send to the writer, and how they wait for it.

use std::future::Future;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::Receiver;
use std::task::{Context, Poll};
use std::time::Duration;

use model::{Commands, Receipt, Time};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::{Batch, EngineError, Machine, Part, Unavailable};

/// The commands that were submitted, each with its receipt.
#[derive(Debug)]
pub struct Answer {
    pub commands: Commands,
    pub receipts: Vec<Receipt>,
}

/// Submissions that count on one another, as a connection's pipelined commands do.
///
/// Once a full disk has turned one away, every later one is turned away too. Otherwise room that
/// appears between two of them would let a cancel through without the fill that came before it.
#[derive(Clone, Default)]
pub struct Series {
    /// Only the writer reads and sets it.
    is_broken: Arc<AtomicBool>,
}

pub(crate) type Reply<T> = oneshot::Sender<Result<T, Unavailable>>;
pub(crate) type Read = Box<dyn FnOnce(&Machine) + Send>;

pub(crate) enum Request {
    Write(Write),
    Read(Read),
    Close,
}

pub(crate) struct Write {
    pub sender: Arc<str>,
    pub commands: Commands,
    pub series: Option<Series>,
    pub reply: Reply<Answer>,
    /// Its share of the queue.
    pub _room: OwnedSemaphorePermit,
}

impl Write {
    pub fn part(&self) -> Part<'_> {
        Part { sender: &self.sender, commands: self.commands.as_bytes() }
    }

    /// Applies it as the next part of the batch that has begun, and answers.
    pub fn apply_to(self, machine: &mut Machine) -> Result<(), EngineError> {
        let receipts = machine.apply_part(self.part())?;
        drop(self.reply.send(Ok(Answer { commands: self.commands, receipts })));
        Ok(())
    }

    /// Answers that the disk is full, and breaks its series.
    pub fn turn_away(self) {
        if let Some(series) = &self.series {
            series.is_broken.store(true, Relaxed);
        }
        drop(self.reply.send(Err(Unavailable::DiskFull)));
    }

    fn follows_a_gap(&self) -> bool {
        self.series.as_ref().is_some_and(|series| series.is_broken.load(Relaxed))
    }
}

/// The requests of one batch.
#[derive(Default)]
pub(crate) struct Round {
    /// Reads that came before any write.
    pub first_reads: Vec<Read>,
    /// Each write, with the reads that came after it.
    pub writes: Vec<(Write, Vec<Read>)>,
    /// The size of the writes' commands.
    pub bytes: usize,
}

impl Round {
    /// It takes no further request once it holds this much.
    const FULL_BYTES: usize = 2 << 20;
    const REQUESTS_MAX: usize = 4096;

    pub fn is_empty(&self) -> bool {
        self.first_reads.is_empty() && self.writes.is_empty()
    }

    pub fn batch(&self, time: Time) -> Batch<'_> {
        Batch::new(time, self.writes.iter().map(|(write, _)| write.part()).collect())
    }

    /// Takes what is waiting, after waiting up to `patience` for the first. It breaks at the end of
    /// the queue. Every earlier write that found no room must have been turned away by now.
    pub fn gather(&mut self, queue: &Receiver<Request>, patience: Duration) -> ControlFlow<()> {
        let first = if patience.is_zero() { None } else { queue.recv_timeout(patience).ok() };
        for request in first.into_iter().chain(queue.try_iter()).take(Self::REQUESTS_MAX) {
            match (request, self.writes.last_mut()) {
                (Request::Write(write), _) if write.follows_a_gap() => write.turn_away(),
                (Request::Write(write), _) => {
                    self.bytes += write.commands.as_bytes().len();
                    self.writes.push((write, Vec::new()));
                }
                (Request::Read(read), Some((_, reads))) => reads.push(read),
                (Request::Read(read), None) => self.first_reads.push(read),
                (Request::Close, _) => return ControlFlow::Break(()),
            }
            if self.bytes >= Self::FULL_BYTES {
                break;
            }
        }
        ControlFlow::Continue(())
    }
}

/// An answer on its way. Await it or [`wait`](Pending::wait) for it. Dropping it cancels nothing.
#[must_use]
pub struct Pending<T>(oneshot::Receiver<Result<T, Unavailable>>);

impl<T> Pending<T> {
    pub(crate) fn new() -> (Reply<T>, Self) {
        let (reply, receiver) = oneshot::channel();
        (reply, Self(receiver))
    }

    pub(crate) fn failed(why: Unavailable) -> Self {
        let (reply, pending) = Self::new();
        drop(reply.send(Err(why)));
        pending
    }

    /// Blocks the thread until the answer comes.
    pub fn wait(self) -> Result<T, Unavailable> {
        pollster::block_on(self)
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T, Unavailable>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|sent| sent.unwrap_or(Err(Unavailable::Stopped)))
    }
}
