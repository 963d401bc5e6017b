//! The two ways in, which meet in a batch of events.

mod batch;
mod direct;
mod follow;
mod profiles;

pub use direct::check_operation;
pub(crate) use direct::{PATIENCE, decide};
pub use follow::keep_history;
pub(crate) use profiles::key_text;

/// A transaction ends at whichever comes first. It holds every other writer up, and MongoDB ends
/// one that takes over a minute.
const BATCH_ROWS_MAX: usize = 2_500;
const BATCH_BYTES_MAX: usize = 4 << 20;
