//! Finding another node by its name.
//!
//! A name is looked up at each connection, so that a node may come back at another address. But the
//! machine that was lost may have been the name server too, and an election cannot wait for that.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use crate::link::within;

const CONNECT_TIME_MAX: Duration = Duration::from_secs(1);
/// After this, a name is taken to mean what it meant before.
const LOOKUP_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub(crate) struct Dialer(Arc<Mutex<BTreeMap<Arc<str>, Name>>>);

#[derive(Default)]
struct Name {
    found: Vec<SocketAddr>,
    /// Each lookup holds a thread until the system gives up, so they take turns.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Dialer {
    pub async fn connect(&self, name: &Arc<str>) -> io::Result<TcpStream> {
        let connect = async { TcpStream::connect(&self.addresses(name).await?[..]).await };
        let stream = within(CONNECT_TIME_MAX, connect).await?;
        stream.set_nodelay(true).map(|()| stream)
    }

    fn names(&self) -> MutexGuard<'_, BTreeMap<Arc<str>, Name>> {
        self.0.lock().expect("nothing panics while it holds the names")
    }

    async fn addresses(&self, name: &Arc<str>) -> io::Result<Vec<SocketAddr>> {
        let turn = self.names().entry(name.clone()).or_default().turn.clone();
        let known = || self.names()[name].found.clone();
        let mut fresh = pin!(async {
            let (turn, dialer, name) = (turn.lock_owned().await, self.clone(), name.clone());
            // A task, so that an answer which comes too late for this connection serves the next.
            let lookup = tokio::spawn(async move {
                let found: Vec<_> = lookup_host(&*name).await?.collect();
                dialer.names().entry(name).or_default().found = found.clone();
                drop(turn);
                Ok(found)
            });
            lookup.await?
        });
        match (timeout(LOOKUP_WAIT, &mut fresh).await, known()) {
            (Ok(Ok(found)), _) => Ok(found),
            (_, before) if !before.is_empty() => Ok(before),
            (Ok(failed), _) => failed,
            (Err(_), _) => fresh.await,
        }
    }
}
