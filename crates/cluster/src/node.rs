//! Starting and stopping a node.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};

use blobs::Blobs;
use engine::replica::Replica;
use openraft::SnapshotPolicy;
use openraft::async_runtime::WatchReceiver;
use service::AdminToken;
use tokio::net::TcpListener;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::{Notify, SetOnce, mpsc, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::dial::Dialer;
use crate::error::at;
use crate::files::Files;
use crate::log::{self, Log};
use crate::machine::StateMachine;
use crate::network::Network;
use crate::tls::Tls;
use crate::types::{Membership, Metrics, Position, Raft};
use crate::{ClusterError, Config, NodeId, Peer, Purpose, Route, Stream};
use crate::{forming, housekeeping, leading, port};

/// A handle on this machine's part of a cluster.
#[derive(Clone)]
pub struct Node(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub config: Config,
    pub data: PathBuf,
    pub dialer: Dialer,
    pub tls: Tls,
    pub log: Log,
    pub machine: StateMachine,
    pub files: Files,
    /// It is the same throughout a cluster.
    pub admin_token: AdminToken,
    /// How much of the log outlasts a checkpoint, for members that are a little behind.
    pub kept_log_bytes: u64,
    pub runtime: Handle,
    /// After a failover every client connects again, and their handshakes must not depose the leader.
    pub handshakes: Handle,
    pub route: watch::Sender<Route>,
    pub forwarded: mpsc::Sender<(Purpose, Stream)>,
    /// A member has called, so there is a cluster to join.
    pub invited: Notify,
    /// A leader has begun to send the ledger.
    pub offered: Notify,
    pub receiving: tokio::sync::Mutex<()>,
    pub handing_over: tokio::sync::Mutex<()>,
    pub is_stepping_aside: AtomicBool,
    pub reign_ended: Notify,
    /// Why this node's release can take no part, once it has found that out.
    pub aside: SetOnce<String>,
    /// Set once the node has founded or found its cluster.
    raft: SetOnce<Raft>,
    /// Why each node that cannot be reached cannot.
    troubles: Mutex<BTreeMap<NodeId, String>>,
    stop: CancellationToken,
}

/// A node's threads. They have a runtime of their own, so that busy clients delay no heartbeat.
pub struct Running {
    pub node: Node,
    runtime: Runtime,
    handshakes: Runtime,
    main: JoinHandle<Result<(), ClusterError>>,
}

impl Running {
    /// Opens the data folder and starts to look for the other nodes. The receiver gets the client
    /// connections that they pass on. It blocks, so call it outside the async runtime.
    pub fn start(
        data: &Path,
        config: Config,
        options: engine::Options,
        admin_token: AdminToken,
    ) -> Result<(Self, mpsc::Receiver<(Purpose, Stream)>), ClusterError> {
        let (replica, position) = open_replica(data, options)?;
        let log = Log::open(data, config.node, position.applied.is_some())?;
        let files = Files::new(Blobs::open(data, blobs::RESERVE_BYTES)?)?;
        let one_thread = |name| {
            let mut runtime = tokio::runtime::Builder::new_multi_thread();
            runtime.worker_threads(1).thread_name(name).enable_all().build().map_err(at(data))
        };
        let (runtime, handshakes) = (one_thread("cluster")?, one_thread("handshakes")?);
        let listener = runtime.block_on(TcpListener::bind(&config.listen));
        let listener = listener
            .map_err(|source| ClusterError::Listen { address: config.listen.clone(), source })?;
        let (forwarded, connections) = mpsc::channel(64);
        let node = Node(Arc::new(Shared {
            data: data.into(),
            dialer: Dialer::default(),
            tls: Tls::new(&config.secret),
            config,
            log,
            machine: StateMachine::new(replica, position),
            files,
            admin_token,
            kept_log_bytes: options.checkpoint_bytes as u64,
            runtime: runtime.handle().clone(),
            handshakes: handshakes.handle().clone(),
            route: watch::Sender::new(Route::Nowhere("this node is starting".into())),
            forwarded,
            invited: Notify::new(),
            offered: Notify::new(),
            receiving: Default::default(),
            handing_over: Default::default(),
            is_stepping_aside: AtomicBool::new(false),
            reign_ended: Notify::new(),
            aside: SetOnce::new(),
            raft: SetOnce::new(),
            troubles: Mutex::default(),
            stop: CancellationToken::new(),
        }));
        let main = runtime.spawn(node.clone().run(listener));
        Ok((Self { node, runtime, handshakes, main }, connections))
    }

    /// Leaves the others to carry on, takes a checkpoint and gives up the folder. If a fault had
    /// stopped the node, this returns its cause.
    pub fn close(self) -> Result<(), ClusterError> {
        let Self { node, runtime, handshakes, main } = self;
        node.0.stop.cancel();
        let ran =
            runtime.block_on(main).unwrap_or_else(|it| std::panic::resume_unwind(it.into_panic()));
        node.0.log.close();
        // What stopped the ledger is also what stopped Raft.
        let closed = node.0.machine.replica.close();
        handshakes.shutdown_background();
        runtime.shutdown_background();
        closed.map_err(ClusterError::from).and(ran)
    }
}

pub(crate) fn open_replica(
    data: &Path,
    options: engine::Options,
) -> Result<(Replica, Position), ClusterError> {
    let (replica, note) = Replica::open(data, options)?;
    let position = Position::from_note(&note);
    Ok((replica, position.ok_or_else(|| ClusterError::Forgotten(data.join(log::FOLDER)))?))
}

impl Node {
    async fn run(self, listener: TcpListener) -> Result<(), ClusterError> {
        let outcome = tokio::select! {
            () = self.0.stop.cancelled() => Ok(()),
            () = self.0.machine.replica.stopped() => Ok(()),
            never = port::serve(self.clone(), listener) => match never {},
            Err(error) = self.take_part() => Err(error),
        };
        self.0.route.send_replace(Route::Nowhere("this node is stopping".into()));
        self.0.stop.cancel();
        self.stop_raft().await;
        outcome
    }

    async fn stop_raft(&self) {
        if let Some(raft) = self.0.raft.get() {
            // It may be waiting for a full disk, and closing the log ends that.
            drop(tokio::time::timeout(crate::link::PATIENCE, raft.shutdown()).await);
        }
    }

    async fn take_part(&self) -> Result<std::convert::Infallible, ClusterError> {
        forming::form(self).await?;
        let (network, log, machine) =
            (Network::new(self.clone()), self.0.log.clone(), self.0.machine.clone());
        let raft =
            Raft::new(self.id(), self.raft_config().into(), network.clone(), log, machine).await;
        let raft = raft.map_err(|error| ClusterError::Raft(error.to_string()))?;
        assert!(self.0.raft.set(raft.clone()).is_ok(), "Raft starts once");
        let failure = async {
            let mut metrics = raft.server_metrics();
            while metrics.changed().await.is_ok()
                && metrics.borrow_watched().state != openraft::ServerState::Shutdown
            {}
            raft.is_initialized().await.err().map_or("it has shut down".into(), |it| it.to_string())
        };
        let why = tokio::select! {
            never = leading::keep_route(self, &raft, &network) => match never {},
            never = housekeeping::run(self, &raft) => match never {},
            cause = failure => return Err(ClusterError::Raft(cause)),
            why = self.0.aside.wait() => why,
        };
        // If it exited, it would only be started again, and nobody could ask it why.
        self.route_nowhere(&format!("this node stands aside: {why}"));
        self.stop_raft().await;
        std::future::pending().await
    }

    fn raft_config(&self) -> openraft::Config {
        let timeout_ms = self.0.config.election_timeout.as_millis() as u64;
        openraft::Config {
            // A follower waits out the leader's lease, which is the maximum, and then a time between the two.
            election_timeout_min: timeout_ms / 2,
            election_timeout_max: timeout_ms,
            heartbeat_interval: timeout_ms / 8,
            // Or a node that comes back from a partition would depose a sound leader.
            enable_pre_vote: Some(true),
            // A leader that can send but not hear would otherwise keep the others from electing one.
            quorum_loss_probe_interval: Some(3 * timeout_ms),
            backoff: Some("20ms 50ms ...250ms".into()),
            broadcast_submitted_on_append: Some(true),
            // Installing a ledger may take hours, and must not silence the node meanwhile.
            enable_unbounded_state_machine_buffer: Some(true),
            install_snapshot_timeout: 7 * 24 * 3_600_000,
            // The log limits a call by its bytes, and `housekeeping` does the trimming.
            max_payload_entries: 4096,
            snapshot_policy: SnapshotPolicy::Never,
            max_in_snapshot_log_to_keep: u64::MAX,
            ..Default::default()
        }
    }

    pub fn id(&self) -> NodeId {
        self.0.config.node
    }

    /// Where calls should go, as that changes.
    pub fn route(&self) -> watch::Receiver<Route> {
        self.0.route.subscribe()
    }

    /// The cluster's files, for the leader to use.
    pub fn blobs(&self) -> Blobs {
        self.0.files.blobs.with_peers(Arc::new(self.clone()))
    }

    /// Whether `token` is the admin's, which a node can tell without a leader.
    pub fn is_admin(&self, token: &str) -> bool {
        let hash = |token: &str| blake3::hash(token.as_bytes());
        let own = &self.0.admin_token;
        own.exists() && own.get().is_ok_and(|own| hash(&own) == hash(token))
    }

    /// This node's last event.
    pub fn sequence(&self) -> model::Sequence {
        self.0.machine.replica.standing().sequence
    }

    /// Waits until a fault has stopped the node. [`Running::close`] returns the cause.
    pub async fn stopped(&self) {
        self.0.stop.cancelled().await;
    }

    pub(crate) async fn raft(&self) -> &Raft {
        self.0.raft.wait().await
    }

    pub(crate) fn metrics(&self) -> Option<Metrics> {
        self.0.raft.get().map(|raft| raft.metrics().borrow_watched().clone())
    }

    pub(crate) fn membership(&self) -> Membership {
        self.metrics().map(|it| it.membership_config.membership().clone()).unwrap_or_default()
    }

    pub(crate) fn peers<'a>(
        &'a self,
        membership: &'a Membership,
    ) -> impl Iterator<Item = Peer> + 'a {
        let others = membership.nodes().filter(|(id, _)| **id != self.id());
        others.map(|(&id, member)| self.peer(id, member))
    }

    pub(crate) fn troubles(&self) -> MutexGuard<'_, BTreeMap<NodeId, String>> {
        self.0.troubles.lock().expect("nothing panics while it holds them")
    }

    /// Logs what changes in whether a node can be reached, rather than every call that fails.
    pub(crate) fn note_contact(&self, node: NodeId, error: Option<&io::Error>) {
        let mut troubles = self.troubles();
        match error.map(ToString::to_string) {
            None if troubles.remove(&node).is_some() => {
                tracing::info!(node, "a node answers again")
            }
            Some(error) if troubles.get(&node) != Some(&error) => {
                tracing::warn!(node, error, "cannot reach a node");
                troubles.insert(node, error);
            }
            _ => {}
        }
    }

    /// Runs `work` on the node's runtime and waits for it, unless the node stops first.
    pub(crate) fn run_blocking<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        pollster::block_on(self.0.runtime.spawn(work)).ok()
    }
}
