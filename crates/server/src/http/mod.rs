//! The HTTP API.
//!
//! A request passes through three layers: its connection, here; the `guard` of its route, which
//! checks the token, its role and the names of the query parameters; and the route's handler.
//! `routes` lists them all, and the API description is made from that same list.

mod accounts;
#[cfg(feature = "mongodb")]
pub(crate) mod archive;
mod attachments;
mod backup;
mod blobs;
mod body;
mod cases;
mod channels;
mod cluster;
mod downloads;
mod error;
mod extract;
mod feed;
mod forward;
mod guard;
mod history;
mod holds;
mod movements;
mod operations;
mod overview;
mod pipe;
mod profiles;
mod reconciliations;
pub(crate) mod routes;
mod schema;
mod search;
mod session;
mod settings;
mod sinks;
mod sources;
mod split;
mod status;
mod tokens;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::Router;
use axum::http::header::CONNECTION;
use axum::http::{Method, Request};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_io_timeout::TimeoutWriter;

use crate::Context;
use crate::context::Commons;
use crate::failover::Front;
use crate::listen::close_after;

/// The request line and all headers together.
const HEAD_BYTES_MAX: usize = 32 << 10;
/// What one connection may hold unparsed, or unsent before it stops reading requests.
const BUFFER_BYTES_MAX: usize = 256 << 10;

pub(crate) struct Api {
    router: TowerToHyperService<Router>,
    http: http1::Builder,
}

impl Api {
    pub fn new(context: &Context) -> Self {
        Self::of(routes::router(context), context)
    }

    pub fn of_node(front: Front) -> Self {
        Self::of(forward::router(front.clone()), &front.commons)
    }

    fn of(router: Router, context: &Commons) -> Self {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            // This time runs from the end of the last reply, so it covers the wait for a request.
            .header_read_timeout(context.limits.idle)
            .max_header_size(HEAD_BYTES_MAX)
            .max_buf_size(BUFFER_BYTES_MAX)
            // Otherwise a reply could be copied into a buffer that no budget counts.
            .writev(true);
        Self { router: TowerToHyperService::new(router), http }
    }

    pub async fn serve_connection<S>(&self, stream: S, context: &Commons)
    where
        S: AsyncRead + AsyncWrite + Unpin + Send,
    {
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(context.limits.stall));
        let mut stream = pin!(stream);
        let (has_asked, left_unread) = (&AtomicBool::new(false), &AtomicBool::new(false));
        let answer = service_fn(|request: Request<Incoming>| {
            has_asked.store(true, Relaxed);
            let is_read = request.method() == Method::GET;
            let response = self.router.call(request);
            async move {
                let response = body::within_budget(response.await?, is_read, context);
                context.metrics.count_response(response.status().as_u16());
                left_unread.store(response.headers().contains_key(CONNECTION), Relaxed);
                Ok::<_, Infallible>(response)
            }
        });

        let served = {
            let connection = self.http.serve_connection(TokioIo::new(stream.as_mut()), answer);
            let mut connection = pin!(connection);
            let shutdown = context.shutdown.child_token();
            // A connection that has never sent a request does not get the long idle time.
            let silent = async {
                tokio::time::sleep(context.limits.stall).await;
                if has_asked.load(Relaxed) {
                    std::future::pending::<()>().await;
                }
            };
            tokio::select! {
                biased;
                served = connection.as_mut() => served,
                () = silent => return,
                () = shutdown.cancelled() => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            }
        };
        if left_unread.load(Relaxed) || served.is_err_and(|error| error.is_parse()) {
            close_after(&mut stream, b"", context).await;
        }
    }
}
