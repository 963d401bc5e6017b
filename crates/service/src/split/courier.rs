//! Carrying parcels to one other ledger.
//!
//! A courier keeps nothing of its own: after any fault it reads the receiver's cursor and goes on
//! from there. So one that outlives its leadership for the length of a call does no harm.

use std::ops::ControlFlow;
use std::sync::mpsc::{Receiver, RecvTimeoutError, TryRecvError, sync_channel};
use std::time::{Duration, Instant};

use connect::Phase;
use model::Sequence;

use super::calls::Call;
use super::cursor::{Cursor, head_at};
use super::parcels::{self, Found};
use super::receive::Delivery;
use super::{Link, Member, Split, SplitError, cases, lock};

/// A page of events ends when its parcels take this much, or it is this long.
const PAGE_BYTES_MAX: usize = 1 << 20;
const PAGE_EVENTS_MAX: u64 = 200_000;
/// Without parcels, the cursor is moved only this often. Each move is an event at the receiver, and
/// two idle ledgers would otherwise keep each other busy.
const IDLE_EVENTS_MAX: u64 = 20_000;
/// How often an idle courier looks whether the receiver is there, and has been restored.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// Lets events gather, so that a busy writer is not asked for a view after every batch.
const LINGER: Duration = Duration::from_millis(5);
const BACKOFF_MIN: Duration = Duration::from_millis(20);
const BACKOFF_MAX: Duration = Duration::from_secs(2);

struct Courier<'a> {
    split: &'a Split,
    other: &'a Member,
    link: &'a Link,
    /// Says that there are new events, and hangs up to stop the courier.
    woken: Receiver<()>,
    backoff: Duration,
}

/// Runs the courier to `other` until the future is dropped. Calls block, so it has a thread.
pub(super) async fn run(split: Split, other: String) {
    let (mut ledger, (wake, woken)) = (split.0.engine.subscribe(), sync_channel(1));
    let carry = move || {
        let (other, link) = split.link(&other).expect("couriers are started from the map");
        Courier { split: &split, other, link, woken, backoff: BACKOFF_MIN }.run();
    };
    std::thread::Builder::new().name("courier".into()).spawn(carry).expect("the system allows it");
    while ledger.changed().await.is_ok() {
        // If it is full, the courier has been told already.
        let _ = wake.try_send(());
        tokio::time::sleep(LINGER).await;
    }
}

impl Courier<'_> {
    fn run(mut self) {
        lock(&self.link.progress).status.phase = Phase::Connecting;
        while let Err(error) = self.serve() {
            let is_unfit = matches!(error, SplitError::Unfit(_) | SplitError::Damaged(_));
            let error = error.to_string();
            let mut progress = lock(&self.link.progress);
            if progress.status.error.as_ref() != Some(&error) {
                tracing::warn!(ledger = self.other.name, error, "payments to a ledger must wait");
            }
            progress.status.phase = if is_unfit { Phase::Stopped } else { Phase::Down };
            progress.status.error = Some(error);
            progress.status.outages += 1;
            drop(progress);
            std::thread::sleep(self.backoff);
            self.backoff = BACKOFF_MAX.min(2 * self.backoff);
            if self.is_dismissed() {
                break;
            }
        }
        lock(&self.link.progress).status.phase = Phase::Off;
    }

    fn is_dismissed(&self) -> bool {
        // A last wake-up may stand before the hang-up.
        (0..2).any(|_| self.woken.try_recv() == Err(TryRecvError::Disconnected))
    }

    /// Delivers until it is dismissed or something goes wrong.
    fn serve(&mut self) -> Result<(), SplitError> {
        let (split, mut heard_at) = (self.split, Instant::now());
        let mut cursor: Option<Cursor> = split.ask(self.other, Call::Cursor)?;
        let mut read = None;
        while !self.is_dismissed() {
            let (delivery, last) = self.prepare(cursor, read)?;
            let count = delivery.as_ref().map_or(0, |it| it.parcels.len());
            let expected = delivery.as_ref().map_or(cursor, |it| Some(it.upto));
            let heartbeat = (heard_at.elapsed() >= HEARTBEAT).then_some(Call::Cursor);
            if let Some(call) = delivery.map(|it| Call::Deliver(it.into())).or(heartbeat) {
                (cursor, heard_at) = (split.ask(self.other, call)?, Instant::now());
            }
            // The receiver was restored or rewound, or an earlier courier got through after all.
            read = (cursor == expected).then_some(last);
            if read.is_some()
                && self.show_delivered(last, count)
                && self.woken.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Disconnected)
            {
                break;
            }
        }
        Ok(())
    }

    /// Reads the page after `read`, or else after the cursor. Returns what is to be sent of it, and
    /// its last event.
    fn prepare(
        &self,
        cursor: Option<Cursor>,
        read: Option<Sequence>,
    ) -> Result<(Option<Delivery>, Sequence), SplitError> {
        let (split, other) = (self.split, self.other);
        let (engine, inbox) = (&split.0.engine, split.inbox(other)?);
        let (view, mut parcels, seen) = (engine.view()?, Vec::new(), inbox.cursor);
        let Some(cursor) = cursor else {
            // The hash before the first event stands for this ledger's id.
            let start = head_at(&view, Sequence(0))?;
            let upto = Cursor { reach: start, last: start };
            return Ok((Some(Delivery { after: None, upto, seen, parcels }), start.sequence));
        };
        let own = &split.map().own().name;
        let after = read.map_or_else(|| cursor.place_in(&view, own, &other.name), Ok)?;
        let page = after.next()..=Sequence(after.0 + PAGE_EVENTS_MAX);
        let (mut bytes, mut last_owed) = (0, None);
        let last =
            parcels::scan((engine, &view), other, page, inbox.rewound_at, |event, found| {
                match found {
                    Found::Owed(parcel) => {
                        (bytes, last_owed) = (bytes + parcel.bytes(), Some(event.sequence));
                        parcels.push(parcel);
                    }
                    // Before the cursor passes it, so that a crash cannot lose the case.
                    Found::Stranded(stranded) => cases::open_stranded(split, &stranded)?,
                }
                Ok(if bytes < PAGE_BYTES_MAX {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                })
            })?;
        if parcels.is_empty() && last.0 < cursor.reach.sequence.0 + IDLE_EVENTS_MAX {
            return Ok((None, last));
        }
        let upto = Cursor {
            reach: head_at(&view, last)?,
            last: last_owed.map_or(Ok(cursor.last), |sequence| head_at(&view, sequence))?,
        };
        Ok((Some(Delivery { after: Some(cursor), upto, seen, parcels }), last))
    }

    /// Returns whether the ledger has no more events.
    fn show_delivered(&mut self, last: Sequence, parcels: usize) -> bool {
        let has_caught_up = last >= self.split.0.engine.stats().sequence;
        let mut progress = lock(&self.link.progress);
        if progress.status.error.take().is_some() {
            tracing::info!(ledger = self.other.name, "payments to a ledger go on");
        }
        (progress.status.phase, progress.status.sequence) = (Phase::Running, Some(last));
        progress.status.written += parcels as u64;
        // Under steady writes it never quite catches up, so the lag runs from what it has passed.
        let (mark, marked_at) = progress.mark;
        if has_caught_up || last >= mark {
            progress.level_at = if has_caught_up { Instant::now() } else { marked_at };
            progress.mark = (self.split.0.engine.stats().sequence, Instant::now());
        }
        self.backoff = BACKOFF_MIN;
        has_caught_up
    }
}
