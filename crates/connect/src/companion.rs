//! More that a sink keeps in its database, beside the mirror and with a cursor of its own.
//!
//! A companion is brought forward before the mirror is, so whatever a sink reports as synced is in
//! both, and its troubles show as the sink's. One that is behind, because it is new or has been
//! dropped, catches up by itself.

use async_trait::async_trait;
use engine::Engine;
use model::Sequence;

use crate::SinkError;

#[async_trait(?Send)]
pub trait Companion: Send + Sync {
    /// Connects, and makes the database ready. Called on the sink's own thread and runtime.
    async fn connect(&self, engine: &Engine) -> Result<Box<dyn Follower>, SinkError>;
}

/// One connection of a [`Companion`]. After an error it is dropped.
#[async_trait(?Send)]
pub trait Follower {
    /// Makes at most one transaction, and says whether all events up to `end` are now dealt with.
    /// Events that are there already must not be written again.
    async fn follow(&mut self, end: Sequence) -> Result<bool, SinkError>;
}
