//! What stands before the routes on a cluster's node: each request goes to whoever leads just then,
//! so a client keeps its connection through a failover.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
use cluster::{NodeId, Peer, Purpose};
use engine::Unavailable;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::service::Service;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;

use super::body::{self, NeverShed};
use super::error::Error;
use super::guard::bearer_token;
use super::status;
use crate::Context;
use crate::failover::{Front, Reached, Target};

/// How often a request has been passed on. Two nodes may each take the other for the leader.
const HOPS: HeaderName = HeaderName::from_static("tallyhold-hops");
const HOPS_MAX: u16 = 3;
const IDLE_MAX: usize = 256;

struct Forwarder {
    front: Front,
    /// Connections to a leader that have no request on them, the latest last.
    idle: Mutex<Vec<(NodeId, Instant, SendRequest<Body>)>>,
}

pub(super) fn router(front: Front) -> Router {
    Router::new()
        .fallback(dispatch)
        .with_state(Arc::new(Forwarder { front, idle: Mutex::default() }))
}

async fn dispatch(State(forwarder): State<Arc<Forwarder>>, mut request: Request) -> Response {
    let front = &forwarder.front;
    let path = if request.method() == Method::GET { request.uri().path() } else { "" };
    let (is_health, is_metrics, is_status) =
        (path == "/healthz", path == "/metrics", path == "/v1/cluster");
    if is_health || is_metrics || is_status {
        let target = front.target.borrow().clone();
        let is_admin = bearer_token(request.headers()).is_some_and(|it| front.node.is_admin(it));
        match target {
            Target::Here(..) => {}
            Target::Nowhere(why) if is_health => return no_leader(why.to_string()).into_response(),
            // These are needed most when there is no leader to check any other token.
            _ if is_status && is_admin => return body::json(&front.node.status().await),
            _ if is_metrics && is_admin => {
                return status::exposition(front.commons.metrics.to_text());
            }
            _ => {}
        }
    }
    let hops = request.headers().get(HOPS).and_then(|it| it.to_str().ok()?.parse().ok());
    let hops: u16 = hops.unwrap_or(0).min(HOPS_MAX);
    request.headers_mut().insert(HOPS, HeaderValue::from(hops + 1));
    loop {
        let connect = |leader| forwarder.connect(leader, hops);
        let (mut sender, leader) = match front.reach(connect).await {
            Ok(Reached::There(sender, leader)) => (sender, leader),
            Ok(Reached::Here(context, router)) => return answer(&context, router, request).await,
            Err(why) => return no_leader(why).before_reading(&request).into_response(),
        };
        match sender.try_send_request(request).await.map_err(|mut error| error.take_message()) {
            // The connection had closed, and nothing was sent.
            Err(Some(unsent)) => request = unsent,
            Err(None) => return Error::from(Unavailable::Stopped).closing().into_response(),
            // The leader has vouched for the token, but each node gives its own figures.
            Ok(reply) if is_metrics && reply.status().is_success() => {
                return status::exposition(front.commons.metrics.to_text());
            }
            Ok(reply) => {
                tokio::spawn(forwarder.clone().keep(leader, sender));
                // It is passed on piece by piece, and so takes nothing from the budget.
                return (Extension(NeverShed), reply.map(Body::new)).into_response();
            }
        }
    }
}

/// Tokens are kept in memory, where a leader that has been deposed unawares has old ones. So what
/// rests on them alone is sent only once a read has shown that this node still leads.
async fn answer(context: &Context, router: Router, request: Request) -> Response {
    let is_about_tokens = request.method() == Method::GET
        && matches!(request.uri().path(), "/v1/tokens" | "/v1/whoami");
    let reply = TowerToHyperService::new(router).call(request).await.into_response();
    if (is_about_tokens || reply.status() == StatusCode::UNAUTHORIZED)
        && let Err(deposed) = context.service.engine().read(|_| ()).await
    {
        return Error::from(deposed).closing().into_response();
    }
    reply
}

fn no_leader(why: String) -> Error {
    Error::new(StatusCode::SERVICE_UNAVAILABLE, "no_leader", why)
}

impl Forwarder {
    fn idle(&self) -> std::sync::MutexGuard<'_, Vec<(NodeId, Instant, SendRequest<Body>)>> {
        self.idle.lock().expect("nothing panics while it holds the connections")
    }

    async fn connect(&self, leader: Peer, hops: u16) -> io::Result<SendRequest<Body>> {
        if hops == HOPS_MAX {
            return Err(io::Error::other("the nodes disagree on who leads"));
        }
        // One that the leader is about to close as idle could lose a request.
        let fresh_for = Duration::from_secs(10).min(self.front.commons.limits.idle / 2);
        while let Some((to, since, sender)) = self.idle().pop() {
            if to == leader.id && since.elapsed() < fresh_for && sender.is_ready() {
                return Ok(sender);
            }
        }
        let stream = TokioIo::new(leader.forward(Purpose::Http).await?);
        let (mut sender, connection) = handshake(stream).await.map_err(io::Error::other)?;
        let (front, id) = (self.front.clone(), leader.id);
        // Ending the connection is what times out a call to a leader that has gone silent.
        tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                () = front.outlive(id) => {}
            }
        });
        sender.ready().await.map_err(io::Error::other)?;
        Ok(sender)
    }

    /// Keeps a connection for another request, once its reply has been read.
    async fn keep(self: Arc<Self>, leader: NodeId, mut sender: SendRequest<Body>) {
        if sender.ready().await.is_ok() && self.idle().len() < IDLE_MAX {
            self.idle().push((leader, Instant::now(), sender));
        }
    }
}
