//! What callers send to the writer, and how they wait for it.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use model::{Commands, Receipt};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::{Machine, Part, Unavailable};

/// The commands that were submitted, each with its receipt.
#[derive(Debug)]
pub struct Answer {
    pub commands: Commands,
    pub receipts: Vec<Receipt>,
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
    pub reply: Reply<Answer>,
    /// Its share of the queue.
    pub _room: OwnedSemaphorePermit,
}

impl Write {
    pub fn part(&self) -> Part<'_> {
        Part { sender: &self.sender, commands: self.commands.as_bytes() }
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
