//! Everything that talks to brokers, through librdkafka.

mod batch;
mod consumer;
mod lanes;
mod producer;
mod session;
mod settings;
mod watcher;

use std::sync::mpsc;
use std::time::Duration;

pub(crate) use consumer::{check, consume};
pub(crate) use producer::outlet;

/// How long one call to the brokers may take, and so how long a stop may be held up.
const CALL_TIMEOUT: Duration = Duration::from_secs(3);

/// Closes a client. With the brokers away that waits for its last commit to time out, which a
/// server that is stopping has no reason to sit through.
fn close(client: impl Send + 'static) {
    let (closing, closed) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        drop(client);
        drop(closing);
    });
    let _ = closed.recv_timeout(Duration::from_secs(1));
}
