//! The loop of a sink whose target is a stream.
//!
//! Before a page is sent, the bookmark says how far it reaches. So the bookmark's chain hash covers
//! everything that a reader may have seen, and a ledger that was restored to any earlier point is
//! noticed before it publishes other changes under the same sequences.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use model::Sequence;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::{HEARTBEAT, batch_max, report};
use crate::bookmark::Cursor;
use crate::error::Result;
use crate::feed::{Feed, Page};
use crate::sink::Shared;
use crate::{Fault, Mode, Outlet, Phase, SinkError, Stream};

/// A stream may forget a bookmark that is not written for days.
const RENEW_EVERY: Duration = Duration::from_secs(3600);
const LOOK_FOR_OBSTACLES_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Bookmark {
    ledger: String,
    /// Everything up to here has been delivered.
    delivered: Sequence,
    /// Nothing past here has been sent.
    reach: Sequence,
    /// The ledger's chain hash at `reach`.
    chain: String,
}

struct Publisher<'p> {
    shared: &'p Shared,
    feed: &'p Feed,
    stream: Box<dyn Stream>,
}

/// Publishes until something goes wrong. `proven` is set once the stream has taken a bookmark.
pub(super) async fn serve(
    shared: &Shared,
    feed: &Feed,
    outlet: &dyn Outlet,
    proven: &mut bool,
) -> Result<Infallible> {
    let publisher = Publisher { shared, feed, stream: outlet.open()? };
    let mut kept = publisher.resume().await?;
    publisher.keep(&kept).await?;
    *proven = true;
    let (mut read, mut delivered, mut kept_at) = (kept.delivered, kept.delivered, Instant::now());
    let (mut ledger, mut ahead) = (feed.engine.subscribe(), None);
    let events_max = batch_max(Mode::Stream) as u64;
    loop {
        publisher.show_running(read, ahead.is_none());
        if ahead.is_none() {
            let grown = async { ledger.wait_for(|last| *last > read).await.is_ok() };
            match timeout(HEARTBEAT, grown).await {
                Ok(true) => {}
                Ok(false) => return Err(engine::Unavailable::Stopped.into()),
                Err(_) if kept.delivered < delivered || kept_at.elapsed() > RENEW_EVERY => {
                    (kept.delivered, kept_at) = (delivered, Instant::now());
                    publisher.keep(&kept).await?;
                    continue;
                }
                Err(_) if publisher.find().await?.as_ref() == Some(&kept) => continue,
                Err(_) => return Err(SinkError::CursorMoved),
            }
        }
        let reading = ahead.take().unwrap_or_else(|| feed.page(read, events_max));
        let Page { messages, published, last, end, full, .. } = reading.finish().await?;
        ahead = full.then(|| feed.page(last, events_max));
        if let Some(end) = end {
            kept = publisher.bookmark(delivered, end.max(kept.reach)).await?;
            kept_at = Instant::now();
            publisher.keep(&kept).await?;
            shared.board().writing = end;
            publisher.watch(publisher.stream.send(messages)).await?;
            shared.board().written += published;
            delivered = end;
        }
        read = last;
    }
}

impl Publisher<'_> {
    async fn resume(&self) -> Result<Bookmark> {
        let Some(found) = self.find().await? else {
            let start = self.feed.start_after(self.shared.config.start_after)?;
            return self.bookmark(start, start).await;
        };
        let Bookmark { ledger, reach: sequence, chain, .. } = found.clone();
        // The bookmark belongs to the stream, so the sink may be renamed.
        let cursor = Cursor { sink: self.shared.name.clone(), ledger, sequence, chain, stamp: 0 };
        self.feed.recognise(&self.shared.name, &cursor).await?;
        Ok(found)
    }

    async fn find(&self) -> Result<Option<Bookmark>> {
        let text = self.watch(self.stream.bookmark()).await?;
        let why = match text.as_deref() {
            Some("") => {
                "the group's offset has no metadata, which is where the sink keeps its place; \
                         the broker does not store that, or something else has used the group"
            }
            _ => "the topic has a bookmark that no sink wrote",
        };
        let foreign = |_| SinkError::Unfit(why.into());
        text.map(|text| serde_json::from_str(&text).map_err(foreign)).transpose()
    }

    async fn bookmark(&self, delivered: Sequence, reach: Sequence) -> Result<Bookmark> {
        let Cursor { ledger, chain, .. } = self.feed.cursor(&self.shared.name, reach).await?;
        Ok(Bookmark { ledger, delivered, reach, chain })
    }

    async fn keep(&self, bookmark: &Bookmark) -> Result<()> {
        let text = serde_json::to_string(bookmark).expect("a bookmark always encodes");
        self.watch(self.stream.set_bookmark(text)).await
    }

    /// Waits for `call`, and shows the sink as down for as long as that is held up.
    async fn watch<T>(&self, call: impl Future<Output = Result<T, Fault>>) -> Result<T> {
        let mut call = std::pin::pin!(call);
        loop {
            tokio::select! {
                done = &mut call => return Ok(done?),
                () = sleep(LOOK_FOR_OBSTACLES_EVERY) => {}
            }
            let is_shown = self.shared.board().phase == Phase::Down;
            if let Some(obstacle) = self.stream.obstacle().filter(|_| !is_shown) {
                report(self.shared, &self.shared.public(&Fault::Outage(obstacle).into()));
            }
        }
    }

    fn show_running(&self, sequence: Sequence, caught_up: bool) {
        let mut board = self.shared.board();
        if board.phase != Phase::Running {
            tracing::info!(sink = self.shared.name, state = "running", sequence = sequence.0);
        }
        (board.phase, board.error, board.writing) = (Phase::Running, None, Sequence(0));
        board.sequence = Some(sequence);
        if caught_up {
            board.caught_up_at = Instant::now();
        }
    }
}
