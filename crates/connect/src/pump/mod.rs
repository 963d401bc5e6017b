//! The one loop behind every sink.
//!
//! It connects, reads the cursor and the parked list, and then commits one transaction after
//! another. Whatever goes wrong other than a rejection, it forgets all it knew and starts again.
//!
//! A rejected batch is halved until the operation to blame stands alone, which needs no savepoints
//! and also finds a deferred constraint. That operation is parked; later ones on its accounts are
//! parked behind it as they come, and the rest flow on.

mod fresh;
mod parking;
mod publish;
mod session;
mod tries;

use std::time::Duration;

use model::Sequence;
pub(crate) use parking::Parking;
use session::Session;
pub(crate) use session::{connect, patiently};
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, sleep, sleep_until};

use crate::error::Result;
use crate::feed::Feed;
use crate::sink::{Request, Shared};
use crate::{Mode, Phase, SinkError};

const BACKOFF_MIN: Duration = Duration::from_millis(50);
const BACKOFF_MAX: Duration = Duration::from_secs(5);
/// How often an idle sink looks at the cursor, to notice an outage or a restored database.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// How long operations gather once the sink has caught up, to spare both sides tiny transactions.
const LINGER: Duration = Duration::from_millis(20);

/// The most events in one transaction. Rules lock rows that the user's own programs may want.
fn batch_max(mode: Mode) -> usize {
    match mode {
        Mode::Mirror | Mode::Stream => 20_000,
        Mode::Rules => 1_000,
    }
}

/// Returns when the ledger has stopped.
pub(crate) async fn run(shared: &Shared, feed: Feed, mut requests: Receiver<Request>) {
    let (mut backoff, mut limit) = (BACKOFF_MIN, batch_max(shared.mode()));
    loop {
        let mut proven = false;
        let Err(error) = match &feed.outlet {
            Some(outlet) => {
                // A stream parks nothing, so nobody has anything to decide.
                requests.close();
                publish::serve(shared, &feed, &**outlet, &mut proven).await
            }
            None => match Session::open(shared, feed.clone(), limit).await {
                Ok(mut session) => {
                    let ended = serve(&mut session, &mut requests).await;
                    // The size of the batch may be what timed out or deadlocked.
                    (proven, limit) = (session.proven, (session.limit / 2).max(1));
                    ended
                }
                Err(error) => Err(error),
            },
        };
        if proven {
            backoff = BACKOFF_MIN;
        }
        if feed.engine.subscribe().has_changed().is_err() {
            return;
        }
        let error = shared.public(&error);
        report(shared, &error);
        let again = Instant::now() + backoff.mul_f64(0.5 + fastrand::f64() / 2.0);
        backoff = (backoff * 2).min(BACKOFF_MAX);
        loop {
            tokio::select! {
                () = sleep_until(again) => break,
                Some(request) = requests.recv() => drop(request.reply.send(Err(shared.public(&error)))),
            }
        }
    }
}

fn report(shared: &Shared, error: &SinkError) {
    let phase = if matches!(error, SinkError::Unfit(_)) { Phase::Stopped } else { Phase::Down };
    let message = Some(error.to_string());
    let mut board = shared.board();
    if (board.phase, &board.error) != (phase, &message) {
        tracing::error!(sink = shared.name, state = phase.name(), "{error}");
    }
    (board.phase, board.error, board.writing) = (phase, message, Sequence(0));
    board.outages += 1;
}

async fn serve(
    session: &mut Session<'_>,
    requests: &mut Receiver<Request>,
) -> Result<std::convert::Infallible> {
    let mut ledger = session.feed.engine.subscribe();
    loop {
        while let Ok(request) = requests.try_recv() {
            session.answer(request).await?;
        }
        let released = session.release().await?;
        session.retry().await?;
        let paused = session.show_phase();
        let behind = !paused && session.advance().await?;
        if behind || released {
            continue;
        }
        sleep(LINGER).await;
        let read = session.read;
        tokio::select! {
            grown = async { ledger.wait_for(|last| *last > read).await.is_ok() }, if !paused => {
                if !grown {
                    return Err(engine::Unavailable::Stopped.into());
                }
            }
            Some(request) = requests.recv() => session.answer(request).await?,
            () = sleep(session.next_try().map_or(HEARTBEAT, |wait| wait.min(HEARTBEAT))) => {
                session.look_at_cursor().await?;
            }
        }
    }
}
