//! The loop of a sink whose target is a stream.
//!
//! Its bookmark is a document of the ledger, so it asks nothing of the stream and follows the
//! leader. But a bookmark is restored along with the events, and so cannot show what was published
//! after the backup. The stream shows that itself: before anything is sent, its latest message must
//! be one that this ledger would write, to the byte. A message has its event's time to the
//! microsecond, so no other history has the same one.

use std::convert::Infallible;
use std::ops::Range;
use std::time::{Duration, Instant};

use model::{Commands, Put, Sequence};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::{HEARTBEAT, batch_max, report};
use crate::error::Result;
use crate::feed::{Feed, Page, is_applied};
use crate::sink::Shared;
use crate::{Fault, Messages, Mode, Outlet, Phase, Published, SinkError, Stream};

/// About so much is sent again after a crash.
const KEEP_EVERY: Duration = Duration::from_secs(1);
const LOOK_FOR_OBSTACLES_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone, Serialize, Deserialize)]
struct Bookmark {
    stream: String,
    /// Everything up to here has been delivered.
    delivered: Sequence,
    /// Where each partition ended after that.
    ends: Vec<i64>,
}

impl Bookmark {
    /// Whether a stream that has these `ends` is shorter than it was: made anew, or cut back.
    fn is_past(&self, ends: &[i64]) -> bool {
        ends.len() < self.ends.len() || ends.iter().zip(&self.ends).any(|(now, then)| now < then)
    }
}

struct Publisher<'p> {
    shared: &'p Shared,
    feed: &'p Feed,
    outlet: &'p dyn Outlet,
    stream: Box<dyn Stream>,
}

/// Publishes until something goes wrong. `proven` is set once the stream has been found fit.
pub(super) async fn serve(
    shared: &Shared,
    feed: &Feed,
    outlet: &dyn Outlet,
    proven: &mut bool,
) -> Result<Infallible> {
    let publisher = Publisher { shared, feed, outlet, stream: outlet.open()? };
    let mut kept = publisher.find().await?;
    loop {
        let resumed = publisher.resume(kept).await?;
        *proven = true;
        kept = Some(publisher.publish(resumed).await?);
    }
}

impl Publisher<'_> {
    /// Returns when the stream has changed while nothing was being sent.
    async fn publish(&self, mut kept: Bookmark) -> Result<Bookmark> {
        let Self { shared, feed, stream, .. } = self;
        let (mut read, mut delivered, mut kept_at) =
            (kept.delivered, kept.delivered, Instant::now());
        let (mut ledger, mut ahead) = (feed.engine.subscribe(), None);
        let events_max = batch_max(Mode::Stream) as u64;
        loop {
            self.show_running(read, ahead.is_none());
            if kept.delivered < delivered && kept_at.elapsed() >= KEEP_EVERY {
                let ends = self.watch(stream.ends()).await?;
                if kept.is_past(&ends) {
                    return Ok(kept);
                }
                (kept, kept_at) = (Bookmark { delivered, ends, ..kept }, Instant::now());
                // A full disk need not stop the sink: an older bookmark only has more sent again.
                drop(self.keep(&kept).await);
            }
            if ahead.is_none() {
                let grown = async { ledger.wait_for(|last| *last > read).await.is_ok() };
                match timeout(HEARTBEAT, grown).await {
                    Ok(true) => {}
                    Ok(false) => return Err(engine::Unavailable::Stopped.into()),
                    Err(_) if kept.delivered < delivered => continue,
                    Err(_) if self.watch(stream.ends()).await? == kept.ends => continue,
                    Err(_) => return Ok(kept),
                }
            }
            let reading = ahead.take().unwrap_or_else(|| feed.page(read, events_max));
            let Page { messages, published, last, end, full, .. } = reading.finish().await?;
            ahead = full.then(|| feed.page(last, events_max));
            if let Some(end) = end {
                shared.board().writing = end;
                self.watch(stream.send(messages)).await?;
                shared.board().written += published;
                delivered = end;
            }
            read = last;
        }
    }

    /// Where to go on from, once the stream is known to hold this ledger's history.
    async fn resume(&self, kept: Option<Bookmark>) -> Result<Bookmark> {
        let (stream, ends) = (self.outlet.name().to_owned(), self.watch(self.stream.ends()).await?);
        let is_new = kept.is_none();
        let kept = kept.filter(|kept| kept.stream == stream && !kept.is_past(&ends));
        if kept.as_ref().is_none_or(|kept| kept.ends != ends) {
            self.recognise(ends.iter().map(|&end| (end - 1).max(0)..end).collect()).await?;
        }
        if let Some(kept) = kept {
            // The last messages may be copies of older ones, which were being sent again.
            let starts = kept.ends.iter().copied().chain(std::iter::repeat(0));
            self.recognise(starts.zip(&ends).map(|(start, &end)| start..end).collect()).await?;
            return Ok(Bookmark { ends, ..kept });
        }
        let delivered = self.feed.start_after(self.shared.config.start_after)?;
        let fresh = Bookmark { stream, delivered, ends };
        if !is_new {
            let sink = &self.shared.name;
            tracing::warn!(sink, "the topic lacks what was published, so all is published again");
            // Otherwise the old one would hold again, once the stream has grown past its ends.
            self.keep(&fresh).await?;
        }
        Ok(fresh)
    }

    /// Checks that the latest message at these offsets is this ledger's.
    async fn recognise(&self, offsets: Vec<Range<i64>>) -> Result<()> {
        if offsets.iter().all(Range::is_empty) {
            return Ok(());
        }
        let Some(Published { sequence, value }) = self.watch(self.stream.latest(offsets)).await?
        else {
            return Ok(());
        };
        let check = self.feed.spawn(move |feed, view| {
            let (last, mut ours) = (view.sequence(), Messages::default());
            if (Sequence(1)..=last).contains(&sequence) {
                view.read_event(sequence, |event| {
                    let outlet = feed.outlet.as_ref().filter(|_| is_applied(event));
                    outlet.inspect(|outlet| outlet.encode(event, &mut ours));
                })?;
            }
            let what = if ours.iter().any(|(_, ours)| ours == value) {
                return Ok(());
            } else if sequence > last {
                format!("is ahead of the ledger: it has sequence {sequence}, and the ledger {last}")
            } else {
                format!("has diverged from the ledger: its sequence {sequence} is another change")
            };
            Err(SinkError::Unfit(format!(
                "the topic {what}; the ledger was restored from an older backup, or the topic \
                 belongs to another ledger"
            )))
        });
        check.finish().await
    }

    fn key(&self) -> String {
        format!("stream/{}", self.shared.name)
    }

    async fn find(&self) -> Result<Option<Bookmark>> {
        let key = self.key();
        let found = self.feed.engine.read(move |ledger| ledger.document(&key).cloned()).await?;
        let damaged = |error| SinkError::Unfit(format!("its bookmark cannot be read: {error}"));
        found.map(|document| serde_json::from_str(&document.body).map_err(damaged)).transpose()
    }

    async fn keep(&self, bookmark: &Bookmark) -> Result<()> {
        let body = serde_json::to_string(bookmark).expect("a bookmark always encodes");
        let (mut commands, sender) = (Commands::new(), format!("sink:{}", self.shared.name).into());
        let put = commands.push_put(Put { key: &self.key(), if_version: None, body: Some(&body) });
        put.map_err(|problem| Fault::outage(&problem))?;
        self.feed.engine.enqueue(&sender, commands).await.await?;
        Ok(())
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
