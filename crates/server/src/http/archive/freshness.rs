//! Keeping the copy of the tokens fresh, and answering nobody from one that is not.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::sync::{Notify, watch};

use super::super::error::Error;
use super::super::guard::bearer_token;
use super::{Desk, unavailable};

const REFRESH_INTERVAL: Duration = Duration::from_secs(1);
/// The longest that a token works here once MongoDB has its revocation.
const AGE_MAX: Duration = Duration::from_secs(5);
/// How long a request waits for a refresh.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(super) struct Freshness {
    wanted: Notify,
    /// When the last refresh that has ended began, and whether it succeeded.
    last: watch::Sender<Option<(Instant, bool)>>,
}

/// The only place that refreshes for readers, so however many unknown tokens arrive, MongoDB is
/// asked one question at a time.
pub(super) async fn keep(desk: &Desk) -> Infallible {
    let Freshness { wanted, last } = &desk.0.freshness;
    loop {
        let _ = tokio::time::timeout(REFRESH_INTERVAL, wanted.notified()).await;
        let (began, desk) = (Instant::now(), desk.clone());
        let refreshed = tokio::task::spawn_blocking(move || desk.tokens.refresh()).await;
        let refreshed = refreshed.expect("a refresh does not panic");
        let was_well = last.send_replace(Some((began, refreshed.is_ok()))).is_none_or(|(_, ok)| ok);
        match refreshed {
            Err(error) if was_well => tracing::error!(%error, "the history cannot be read"),
            Ok(()) if !was_well => tracing::info!("the history can be read again"),
            _ => {}
        }
    }
}

impl Desk {
    /// Waits for a refresh unless the copy is fresh and knows `token`, which another server may
    /// have made a moment ago.
    async fn know(&self, token: Option<&str>) -> Result<(), Error> {
        let (now, Freshness { wanted, last }) = (Instant::now(), &self.0.freshness);
        let is_stale = self.tokens.age() > AGE_MAX;
        if !is_stale && token.is_none_or(|token| self.tokens.authenticate(token).is_some()) {
            return Ok(());
        }
        let mut last = last.subscribe();
        wanted.notify_one();
        // During an outage the last failure answers, so that nobody waits for the next.
        let ended = last.wait_for(|last| last.is_some_and(|(began, ok)| began >= now || !ok));
        match tokio::time::timeout(PATIENCE, ended).await {
            Ok(Ok(last)) if last.is_some_and(|(_, ok)| ok) => Ok(()),
            _ => Err(unavailable()),
        }
    }
}

/// Stands before every route. The console's own files need no database.
pub(super) async fn check(State(desk): State<Desk>, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    if path.starts_with("/v1/") || matches!(path, "/healthz" | "/metrics") {
        let token = bearer_token(request.headers()).map(str::to_owned);
        if let Err(error) = desk.know(token.as_deref()).await {
            return error.before_reading(&request).into_response();
        }
    }
    next.run(request).await
}
