//! Accepting connections on both ports, and letting go of them at the end.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use cluster::Purpose;
use service::Service;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::context::Commons;
use crate::failover::Front;
use crate::http::Api;
use crate::{Context, Limits, Protocol, Tls, TlsError, resp};

/// Connections that the kernel holds until they are accepted.
const ACCEPT_QUEUE: u32 = 4096;
/// How many connections past the limit are told so at one time. The rest are just closed.
const REFUSALS_MAX: usize = 128;
/// After a failed accept, most often for lack of file descriptors, trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const LINGER: Duration = Duration::from_secs(5);

/// Where and how to listen. Port 0 takes any free port.
#[derive(Clone, Debug)]
pub struct Listen {
    pub http: SocketAddr,
    pub resp: SocketAddr,
    pub tls: Option<Tls>,
    /// Whether an address beyond loopback may go without TLS, as behind a proxy that adds it.
    pub allow_plain_text: bool,
    pub limits: Limits,
}

impl Default for Listen {
    fn default() -> Self {
        Self {
            http: (Ipv4Addr::LOCALHOST, 7470).into(),
            resp: (Ipv4Addr::LOCALHOST, 7471).into(),
            tls: None,
            allow_plain_text: false,
            limits: Limits::default(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error(
        "{0} reaches beyond this machine, and without TLS tokens would cross the network in the \
         clear: give a certificate and key, or pass --allow-plain-text"
    )]
    PlainText(SocketAddr),
    #[error("cannot listen on {address}")]
    Address { address: SocketAddr, source: io::Error },
    #[error(transparent)]
    Tls(#[from] TlsError),
}

/// Two bound ports. Clients can connect at once, and are served from [`Server::run`] on.
pub struct Server {
    ports: Ports,
    context: Context,
}

/// The bound ports of a server of any sort.
pub(crate) struct Ports {
    http: Port,
    resp: Option<Port>,
    door: Arc<Door>,
}

struct Port {
    listener: TcpListener,
    address: SocketAddr,
}

/// What the Redis protocol serves.
pub(crate) enum Redis {
    Ledger(Context),
    Node(Front),
}

/// What a new connection passes through.
struct Door {
    context: Arc<Commons>,
    redis: Option<Redis>,
    api: Api,
    tls: Option<TlsAcceptor>,
    places: Arc<Semaphore>,
    refusals: Arc<Semaphore>,
}

impl Server {
    pub async fn bind(service: Service, listen: Listen) -> Result<Self, BindError> {
        let context = Context::new(service, listen.limits.clone());
        let (api, commons) = (Api::new(&context), context.commons.clone());
        Ok(Self {
            ports: Ports::bind(api, commons, Some(Redis::Ledger(context.clone())), &listen)?,
            context,
        })
    }

    pub fn http_address(&self) -> SocketAddr {
        self.ports.http_address()
    }

    pub fn resp_address(&self) -> SocketAddr {
        self.ports.resp_address()
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Serves until `shutdown` ends, then closes the ports and answers the requests that have
    /// begun, for up to [`Limits::drain`]. Closing the engine is left to the caller.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        self.ports.run(shutdown).await;
    }
}

impl Ports {
    /// Without a ledger there is no port for the Redis protocol.
    pub fn bind(
        api: Api,
        context: Arc<Commons>,
        redis: Option<Redis>,
        listen: &Listen,
    ) -> Result<Self, BindError> {
        let resp = redis.is_some().then_some(listen.resp);
        let is_exposed = |address: &SocketAddr| !address.ip().to_canonical().is_loopback();
        if let Some(address) = [listen.http].into_iter().chain(resp).find(is_exposed)
            && listen.tls.is_none()
            && !listen.allow_plain_text
        {
            return Err(BindError::PlainText(address));
        }
        let places = listen.limits.connections.min(Semaphore::MAX_PERMITS);
        let door = Door {
            api,
            context,
            redis,
            tls: listen.tls.as_ref().map(Tls::acceptor).transpose()?,
            places: Arc::new(Semaphore::new(places)),
            refusals: Arc::new(Semaphore::new(REFUSALS_MAX)),
        };
        let (http, resp) = (Port::bind(listen.http)?, resp.map(Port::bind).transpose()?);
        Ok(Self { http, resp, door: Arc::new(door) })
    }

    pub fn http_address(&self) -> SocketAddr {
        self.http.address
    }

    pub fn resp_address(&self) -> SocketAddr {
        self.resp.as_ref().expect("a ledger has both ports").address
    }

    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        self.run_with(None, shutdown).await;
    }

    /// Also serves the connections that other nodes pass on.
    pub async fn run_with(
        self,
        mut forwarded: Option<mpsc::Receiver<(Purpose, cluster::Stream)>>,
        shutdown: impl Future<Output = ()>,
    ) {
        let Self { http, resp, door } = self;
        let mut shutdown = pin!(shutdown);
        let mut connections = JoinSet::new();
        loop {
            let (protocol, accepted) = tokio::select! {
                () = &mut shutdown => break,
                Some(_) = connections.join_next() => continue,
                Some((purpose, stream)) = async { forwarded.as_mut()?.recv().await } => {
                    let is_resp = purpose == Purpose::Resp;
                    let protocol = if is_resp { Protocol::Resp } else { Protocol::Http };
                    if let (Some(entry), door) = (door.entry(protocol), door.clone()) {
                        connections.spawn(async move { door.serve(stream, protocol, &entry).await });
                    }
                    continue;
                }
                accepted = http.listener.accept() => (Protocol::Http, accepted),
                Some(accepted) = async { Some(resp.as_ref()?.listener.accept().await) } => {
                    (Protocol::Resp, accepted)
                }
            };
            match accepted {
                Ok((stream, _)) => {
                    if let Some(entry) = door.entry(protocol) {
                        connections.spawn(door.clone().open(stream, protocol, entry));
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
        drop((http, resp, forwarded));
        door.context.shutdown.cancel();
        let all_closed = async { while connections.join_next().await.is_some() {} };
        if timeout(door.context.limits.drain, all_closed).await.is_err() {
            tracing::warn!(connections = connections.len(), "closing connections that are busy");
            connections.shutdown().await;
        }
    }
}

impl Port {
    fn bind(address: SocketAddr) -> Result<Self, BindError> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // Or a restart would have to wait for the last run's connections to time out.
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            let listener = socket.listen(ACCEPT_QUEUE)?;
            Ok(Self { address: listener.local_addr()?, listener })
        };
        bind().map_err(|source| BindError::Address { address, source })
    }
}

struct Entry {
    admitted: bool,
    _place: OwnedSemaphorePermit,
}

impl Door {
    fn entry(&self, protocol: Protocol) -> Option<Entry> {
        if let Ok(_place) = self.places.clone().try_acquire_owned() {
            return Some(Entry { admitted: true, _place });
        }
        self.context.metrics.count_refused_connection(protocol);
        Some(Entry { admitted: false, _place: self.refusals.clone().try_acquire_owned().ok()? })
    }

    async fn open(self: Arc<Self>, stream: TcpStream, protocol: Protocol, entry: Entry) {
        // Replies are written whole, so holding one back for more could only add delay. This fails
        // only on a connection that is already gone.
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else { return self.serve(stream, protocol, &entry).await };
        let handshake = timeout(self.context.limits.stall, Box::pin(tls.accept(stream)));
        match self.context.shutdown.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => Box::pin(self.serve(stream, protocol, &entry)).await,
            Some(Ok(Err(error))) => tracing::debug!(%error, "a TLS handshake failed"),
            Some(Err(_)) | None => {}
        }
    }

    async fn serve<S>(&self, mut stream: S, protocol: Protocol, entry: &Entry)
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        if !entry.admitted {
            let refusal = too_many_connections(protocol, self.context.limits.connections);
            return close_after(&mut stream, refusal.as_bytes(), &self.context).await;
        }
        let _counted = self.context.metrics.count_connection(protocol);
        match protocol {
            Protocol::Http => self.api.serve_connection(stream, &self.context).await,
            Protocol::Resp => match self.redis.as_ref().expect("only a ledger has that port") {
                Redis::Ledger(context) => resp::serve_connection(stream, context.clone()).await,
                Redis::Node(front) => Box::pin(front.serve_resp(stream)).await,
            },
        }
    }
}

fn too_many_connections(protocol: Protocol, limit: usize) -> String {
    match protocol {
        // Redis clients know these words, and take them for a failure to connect.
        Protocol::Resp => "-ERR max number of clients reached\r\n".into(),
        Protocol::Http => {
            let message = format!("the server has {limit} connections, which is its limit");
            let body = serde_json::json!({ "code": "too_many_connections", "message": message });
            let body = body.to_string();
            format!(
                "HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\
                 content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            )
        }
    }
}

/// Writes `last_words`, then discards what the client still sends for a short while. Closing with
/// bytes unread would reset the connection, and the client would never see why.
pub(crate) async fn close_after<S>(stream: &mut S, last_words: &[u8], context: &Commons)
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let close = timeout(LINGER, async {
        stream.write_all(last_words).await?;
        stream.shutdown().await?;
        tokio::io::copy(stream, &mut tokio::io::sink()).await
    });
    context.shutdown.run_until_cancelled(close).await;
}
