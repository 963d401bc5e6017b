//! The ports of a cluster's node, which stay open while leaders come and go.
//!
//! A [`Service`] is started each time this node begins to lead, so whatever it keeps in memory is
//! read afresh from the ledger. The rest of the time, calls are passed to the node that leads.

mod metrics;
mod relay;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use cluster::{Node, Peer, Purpose, Route, Stream};
use engine::Engine;
use service::Service;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, watch};

use crate::context::Commons;
use crate::http::{self, Api};
use crate::listen::{Ports, Redis, close_after};
use crate::{BindError, Context, Listen, resp};

/// How long a call waits for a leader. An election takes a fraction of this.
const LEADER_WAIT: Duration = Duration::from_secs(5);
/// How long answers may still come from a node that has stopped leading.
pub(crate) const LAST_ANSWERS: Duration = Duration::from_millis(250);

/// A [`Route`], with the leader's service running.
#[derive(Clone)]
pub(crate) enum Target {
    Here(Context, Router),
    There(Peer),
    Nowhere(Arc<str>),
}

/// What a node's connections share.
#[derive(Clone)]
pub(crate) struct Front {
    pub node: Node,
    pub commons: Arc<Commons>,
    pub target: watch::Receiver<Target>,
}

pub struct NodeServer {
    ports: Ports,
    front: Front,
    target: watch::Sender<Target>,
}

impl NodeServer {
    pub async fn bind(node: Node, listen: Listen) -> Result<Self, BindError> {
        let mut commons = Commons::new(listen.limits.clone());
        commons.metrics.add(metrics::ClusterMetrics(node.clone()));
        let target = watch::Sender::new(Target::Nowhere("this node is starting".into()));
        let front = Front { node, commons: Arc::new(commons), target: target.subscribe() };
        let (api, redis) = (Api::of_node(front.clone()), Redis::Node(front.clone()));
        Ok(Self {
            ports: Ports::bind(api, front.commons.clone(), Some(redis), &listen)?,
            front,
            target,
        })
    }

    pub fn http_address(&self) -> SocketAddr {
        self.ports.http_address()
    }

    pub fn resp_address(&self) -> SocketAddr {
        self.ports.resp_address()
    }

    /// Serves until `shutdown` ends or the node stops, handing over the lead first if it has it.
    /// `start` makes the service of each reign, and may block. An error from it ends the server.
    pub async fn run<E: Send + 'static>(
        self,
        forwarded: mpsc::Receiver<(Purpose, Stream)>,
        start: impl Fn(Engine) -> Result<Service, E> + Send + Sync + 'static,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), E> {
        let Self { ports, front, target } = self;
        let node = front.node.clone();
        let mut following = tokio::spawn(follow(front, target, Arc::new(start)));
        let mut failure = None;
        let stop = async {
            tokio::select! {
                () = shutdown => {}
                () = node.stopped() => return,
                ended = &mut following => failure = ended.ok().and_then(Result::err),
            }
            if matches!(*node.route().borrow(), Route::Here(_))
                && let Err(error) = node.hand_over(None).await
            {
                tracing::info!(%error, "stopping without a successor");
            }
        };
        ports.run_with(Some(forwarded), stop).await;
        following.abort();
        failure.map_or(Ok(()), Err)
    }
}

/// Keeps `target` in step with the node's route, and runs the background jobs of each reign.
async fn follow<E: Send + 'static>(
    front: Front,
    target: watch::Sender<Target>,
    start: Arc<impl Fn(Engine) -> Result<Service, E> + Send + Sync + 'static>,
) -> Result<Infallible, E> {
    let mut routes = front.node.route();
    loop {
        let route = routes.borrow_and_update().clone();
        front.commons.metrics.forget_ledger();
        let serve = async {
            match route {
                Route::There(leader) => drop(target.send_replace(Target::There(leader))),
                Route::Nowhere(why) => drop(target.send_replace(Target::Nowhere(why))),
                Route::Here(engine) => {
                    target.send_replace(Target::Nowhere("this node is taking the lead".into()));
                    let (start, given) = (start.clone(), engine.clone());
                    match tokio::task::spawn_blocking(move || start(given)).await {
                        Ok(Ok(service)) => {
                            let node = Some(front.node.clone());
                            let context = Context::of_ledger(service, front.commons.clone(), node);
                            target.send_replace(Target::Here(
                                context.clone(),
                                http::routes::router(&context),
                            ));
                            match context.service.run_sinks().await {}
                        }
                        // If the reign has ended, that is the cause, and the route is about to say so.
                        Ok(Err(error)) if engine.health() != Err(engine::Unavailable::Stopped) => {
                            return error;
                        }
                        _ => {}
                    }
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            changed = routes.changed() => changed.expect("the node holds the sender"),
            error = serve => return Err(error),
        }
    }
}

impl Front {
    /// Waits for a leader that can be reached, and gives what `connect` made of it. Nothing of a
    /// client's has been sent by then, so after an error nothing has been booked.
    pub async fn reach<T, F: Future<Output = std::io::Result<T>>>(
        &self,
        connect: impl Fn(Peer) -> F,
    ) -> Result<Reached<T>, String> {
        let (mut targets, mut why) = (self.target.clone(), String::new());
        let search = async {
            loop {
                let target = targets.borrow_and_update().clone();
                match target {
                    Target::Here(context, router) => return Reached::Here(context, router),
                    Target::Nowhere(cause) => why = cause.to_string(),
                    Target::There(leader) => {
                        why = format!("the leader, node {}, does not answer", leader.id);
                        tokio::select! {
                            biased;
                            Ok(()) = targets.changed() => continue,
                            made = connect(leader.clone()) => match made {
                                Ok(made) => return Reached::There(made, leader.id),
                                Err(error) => why = format!("cannot reach the leader, node {}: {error}", leader.id),
                            },
                        }
                    }
                }
                if let Ok(Err(_)) = tokio::time::timeout(LAST_ANSWERS, targets.changed()).await {
                    std::future::pending::<()>().await;
                }
            }
        };
        let found =
            self.commons.shutdown.run_until_cancelled(tokio::time::timeout(LEADER_WAIT, search));
        match found.await {
            Some(Ok(reached)) => Ok(reached),
            Some(Err(_)) => Err(format!("{why}; nothing was booked, so try again shortly")),
            None => Err("this node is stopping; nothing was booked, so try another".into()),
        }
    }

    /// Ends a little after `leader` has stopped being the one that calls go to.
    pub async fn outlive(&self, leader: cluster::NodeId) {
        let mut targets = self.target.clone();
        drop(targets.wait_for(|it| !matches!(it, Target::There(peer) if peer.id == leader)).await);
        tokio::time::sleep(LAST_ANSWERS).await;
    }

    /// A Redis connection has a state, its token and its place in a pipeline, that lives at the
    /// leader. So it ends with that leader, as it would in a failover of Redis itself.
    pub async fn serve_resp<S: AsyncRead + AsyncWrite + Unpin>(&self, mut stream: S) {
        match self.reach(|leader| async move { leader.forward(Purpose::Resp).await }).await {
            Ok(Reached::Here(context, _)) => {
                let deposed = async {
                    context.service.engine().stopped().await;
                    tokio::time::sleep(LAST_ANSWERS).await;
                };
                tokio::select! {
                    () = resp::serve_connection(stream, context.clone()) => {}
                    () = deposed => {}
                }
            }
            Ok(Reached::There(upstream, leader)) => {
                relay::run(self, stream, upstream, leader).await
            }
            Err(why) => {
                let line = format!("-UNAVAILABLE {}\r\n", why.replace(['\r', '\n'], " "));
                close_after(&mut stream, line.as_bytes(), &self.commons).await;
            }
        }
    }
}

pub(crate) enum Reached<T> {
    Here(Context, Router),
    There(T, cluster::NodeId),
}
