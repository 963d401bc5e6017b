//! Copying a ledger's events, as the companion of its MongoDB sink.
//!
//! The place in the ledger is in the head, and is read inside each transaction. So a lost reply, a
//! second server and a restored database all come to the same: go on from where the head says.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use connect::{Address, Companion, Follower, Sink, SinkError};
use engine::{Engine, View};
use model::{Command, Event, EventBytes, Note, Sequence};
use service::Token;

use super::batch::Batch;
use super::{BATCH_BYTES_MAX, BATCH_ROWS_MAX};
use crate::archive::Waiter;
use crate::error::Result;
use crate::layout::{Head, LedgerPlace};
use crate::session::Session;
use crate::{Archive, ArchiveError};

/// After this long without a turn, the sink reports that it is down, and tries on.
const PATIENCE: Duration = Duration::from_secs(20);

/// Has a MongoDB sink keep a history too, unless its settings say not to. Others are left alone.
pub fn keep_history(sink: &Sink) {
    let config = sink.config();
    if config.url.scheme().eq_ignore_ascii_case("mongodb") && config.history != Some(false) {
        sink.accompany(Arc::new(Keeper(config.url.clone())));
    }
}

struct Keeper(Address);

struct Copier {
    archive: Archive,
    engine: Engine,
    /// The last event that is known to be copied, or to need no copy.
    seen: Sequence,
    _closer: Closer,
}

/// Ends the work that a sink has left behind on another thread.
struct Closer(Waiter);

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.close();
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

#[async_trait(?Send)]
impl Companion for Keeper {
    async fn connect(&self, engine: &Engine) -> Result<Box<dyn Follower>, SinkError> {
        let (waiter, engine) = (Waiter::new(&self.0), engine.clone());
        let _closer = Closer(waiter.clone());
        let (archive, seen, engine) = blocking(move || {
            let archive = Archive::connect(waiter)?;
            archive.lay_out()?;
            let head = archive.session()?.head()?;
            let seen = recognise(&head, &engine, &engine.view()?)?;
            Ok::<_, SinkError>((archive, seen, engine))
        })
        .await?;
        Ok(Box::new(Copier { archive, engine, seen, _closer }))
    }
}

#[async_trait(?Send)]
impl Follower for Copier {
    async fn follow(&mut self, end: Sequence) -> Result<bool, SinkError> {
        if self.seen < end {
            let (archive, engine, seen) = (self.archive.clone(), self.engine.clone(), self.seen);
            self.seen = blocking(move || {
                let view = engine.view()?;
                if Events::read(&view, seen, end, 1)?.events.is_empty() {
                    return Ok(end);
                }
                let copy = |session: &Session, head: &mut Head| copy(session, head, &engine, end);
                Ok::<_, SinkError>(archive.transact(PATIENCE, copy)?)
            })
            .await?;
        }
        Ok(self.seen >= end)
    }
}

/// Copies the next events, and gives the last one that it looked at.
fn copy(session: &Session, head: &mut Head, engine: &Engine, end: Sequence) -> Result<Sequence> {
    let view = engine.view().map_err(unread)?;
    let after = recognise(head, engine, &view)?;
    let Events { events, last } = Events::read(&view, after, end, BATCH_ROWS_MAX)?;
    let events: Vec<Event<'_>> = events.iter().map(EventBytes::event).collect();
    let Some(Event { sequence, .. }) = events.last() else { return Ok(last) };

    let operations: Vec<_> = events.iter().filter_map(Event::operation).collect();
    let opened = events.iter().flat_map(|event| &event.notes).filter_map(|note| match note {
        Note::Opened(account) => Some(*account),
        _ => None,
    });
    let mut batch = Batch::new(session, &operations, &Vec::from_iter(opened))?;
    // Events that are not copied take their ticks too, so ticks and sequences keep their distance.
    let lead = head.tick - after.0.cast_signed();
    for event in &events {
        head.tick = event.sequence.0.cast_signed() + lead;
        batch.add(event, head.tick)?;
    }
    let chain = view.chain(*sequence).map_err(unread)?.expect("the view has that event");
    let id = engine.ledger_id().to_string();
    head.ledger =
        Some(LedgerPlace { id, sequence: sequence.0.cast_signed(), chain: chain.to_string() });
    batch.write(head)?;
    Ok(last)
}

/// The last event that the history has, if it has them from this ledger's own past.
fn recognise(head: &Head, engine: &Engine, view: &View) -> Result<Sequence> {
    let Some(place) = &head.ledger else { return Ok(Sequence(0)) };
    let (sequence, ours) =
        (Sequence(place.sequence.cast_unsigned()), engine.ledger_id().to_string());
    let why = if place.id != ours {
        format!("the history belongs to another ledger: {}, and this is {ours}", place.id)
    } else if view.chain(sequence).map_err(unread)?.is_none_or(|it| it.to_string() != place.chain) {
        format!(
            "what the history holds up to sequence {sequence} is not this ledger's past; the ledger \
             may have been restored from an older backup"
        )
    } else {
        return Ok(sequence);
    };
    Err(ArchiveError::Unfit(why))
}

fn unread(error: impl std::fmt::Display) -> ArchiveError {
    ArchiveError::Unfit(format!("the ledger could not be read: {error}"))
}

/// The events that bear on a history.
struct Events {
    events: Vec<EventBytes>,
    /// The last one that was looked at.
    last: Sequence,
}

impl Events {
    fn read(view: &View, after: Sequence, end: Sequence, rows_max: usize) -> Result<Self> {
        let (mut read, mut rows, mut bytes) = (Self { events: Vec::new(), last: after }, 0, 0);
        if after >= end {
            return Ok(read);
        }
        let visited = view.visit_events(after, |event| {
            read.last = event.sequence;
            let is_wanted = match event.command {
                Some(Command::Put(put)) => Token::written_by(put).is_some(),
                _ => true,
            };
            if is_wanted && event.refusal.is_none() {
                rows += (2 * event.movements.len()).max(1);
                bytes += text_bytes(event);
                read.events.push(EventBytes::of(event));
            }
            let is_enough = read.last >= end || rows >= rows_max || bytes >= BATCH_BYTES_MAX;
            if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        visited.map(|()| read).map_err(unread)
    }
}

/// About how much free text its rows will hold. Each has a copy of its own.
fn text_bytes(event: &Event<'_>) -> usize {
    let Some(operation) = event.operation() else { return 0 };
    let details = (0..).take(operation.steps().len()).map(|step| operation.step_details(step));
    2 * details
        .flat_map(|details| [details.memo, details.metadata])
        .flatten()
        .map(str::len)
        .sum::<usize>()
}
