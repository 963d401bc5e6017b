//! What one connection may cost. `docs/redis.md` states these.

use std::time::Duration;

/// The longest command.
pub const FRAME_BYTES_MAX: usize = 16 << 20;
/// Before `AUTH`: the longest command, and the unread replies at which reading stops.
pub const STRANGER_BYTES_MAX: usize = 4 << 10;
pub const INLINE_BYTES_MAX: usize = 64 << 10;
pub const WORDS_MAX: usize = 1024;

pub const MULTI_COMMANDS_MAX: usize = 1_000_000;
pub const MULTI_BYTES_MAX: usize = 96 << 20;

/// The unread replies at which reading stops. Below it, a client may write a whole pipeline
/// before it reads anything.
pub const UNREAD_BYTES_MAX: usize = 64 << 20;
/// The most that one read takes, and so the usual size of a submission under load.
pub const READ_BYTES_MAX: usize = 256 << 10;
/// Reading stops while this many submissions and ledger reads await their answers.
pub const BATCHES_IN_FLIGHT_MAX: usize = 32;

/// How often, at the least, a connection looks at the operator's limits on time.
pub const TICK_MAX: Duration = Duration::from_secs(5);
pub const TICK_MIN: Duration = Duration::from_millis(10);

/// How long a connection that has sent its last reply waits for the client to stop sending.
pub const CLOSE_TIME_MAX: Duration = Duration::from_secs(5);
/// How long a client must have been silent before its socket is dropped.
pub const LINGER: Duration = Duration::from_millis(100);
