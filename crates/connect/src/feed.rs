//! The ledger's side: events, turned into the work that each one is for a target.

use std::ops::ControlFlow;
use std::sync::Arc;

use compact_str::CompactString;
use engine::{Engine, View};
use foldhash::HashSet;
use model::{Action, Command, Event, Sequence};
use tokio::task::JoinHandle;

use crate::bookmark::Cursor;
use crate::error::Result;
use crate::mirror::{self, Profile, Rows};
use crate::rules::Rules;
use crate::{Call, File, Files, Messages, Outlet, SinkError};

/// About how much memory the items of one page may take.
const PAGE_BYTES_MAX: usize = 48 << 20;
/// How many accounts are looked up at a time, so that no look-up holds up the writer.
const LOOKUPS_MAX: usize = 1_000;

#[derive(Clone)]
pub(crate) struct Feed {
    pub engine: Engine,
    /// `None` for a mirror.
    pub rules: Option<Arc<Rules>>,
    pub files: Option<Files>,
    /// With one, a page has messages in place of items.
    pub outlet: Option<Arc<dyn Outlet>>,
}

/// One event's work.
pub(crate) struct Item {
    pub sequence: Sequence,
    pub id: Option<CompactString>,
    pub op: &'static str,
    /// Channels included.
    pub accounts: Vec<CompactString>,
    pub rows: Rows,
    pub calls: Vec<Call>,
    pub file: Option<Box<File>>,
    pub obstacle: Option<Obstacle>,
}

/// Why an item is parked instead of written.
pub(crate) enum Obstacle {
    Rejected(String),
    /// No rule covers it, and trying again will not change that.
    Uncovered(String),
}

#[derive(Default)]
pub(crate) struct Page {
    pub items: Vec<Item>,
    pub messages: Messages,
    /// How many events have messages.
    pub published: u64,
    /// The last event that was looked at.
    pub last: Sequence,
    /// Where the cursor goes once every item is dealt with. Documents and refusals at the end of
    /// the feed do not move it: they would cost a transaction each, and a ledger restored to just
    /// before them would be refused for no reason.
    pub end: Option<Sequence>,
    /// Whether the ledger had more.
    pub full: bool,
}

/// Whether an event is an applied operation or an expiry.
pub fn is_applied(event: &Event<'_>) -> bool {
    event.refusal.is_none() && !matches!(event.command, Some(Command::Put(_)))
}

impl Feed {
    /// Starts `work` on another thread, since reading the ledger blocks.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &View) -> Result<T> + Send + 'static,
    ) -> Reading<T> {
        let feed = self.clone();
        Reading(tokio::task::spawn_blocking(move || work(&feed, &feed.engine.view()?)))
    }

    pub fn page(&self, after: Sequence, events_max: u64) -> Reading<Page> {
        self.spawn(move |feed, view| {
            let mut page = Page { last: after, ..Page::default() };
            let (mut bytes, mut profiles, mut failed) = (0, Vec::new(), None);
            view.visit_events(after, |event| {
                page.last = event.sequence;
                if let Some(outlet) = feed.outlet.as_ref().filter(|_| is_applied(event)) {
                    page.end = Some(event.sequence);
                    outlet.encode(event, &mut page.messages);
                    page.published += u64::from(page.messages.bytes() > bytes);
                    bytes = page.messages.bytes();
                } else if is_applied(event) || feed.file(event).is_some() {
                    page.end = Some(event.sequence);
                    if let Err(error) = feed.add(event, &mut page.items, &mut profiles) {
                        failed = Some(error);
                        return ControlFlow::Break(());
                    }
                    let added = page.items.last().filter(|item| item.sequence == event.sequence);
                    bytes += added.map_or(0, Item::bytes);
                }
                page.full = event.sequence.0 - after.0 >= events_max || bytes >= PAGE_BYTES_MAX;
                if page.full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            if page.full {
                page.end = Some(page.last);
            }
            feed.describe(&mut page.items, profiles)?;
            failed.map_or(Ok(page), Err)
        })
    }

    /// The items of events that were parked. One that no longer has any work is left out.
    pub async fn items(&self, sequences: Vec<Sequence>) -> Result<Vec<Item>> {
        let read = move |feed: &Self, view: &View| {
            let (mut items, mut profiles) = (Vec::new(), Vec::new());
            for sequence in sequences {
                view.read_event(sequence, |event| feed.add(event, &mut items, &mut profiles))??;
            }
            feed.describe(&mut items, profiles)?;
            Ok(items)
        };
        self.spawn(read).finish().await
    }

    /// The attachment that an event adds, if the database wants it.
    fn file(&self, event: &Event<'_>) -> Option<File> {
        let (Some(Command::Put(put)), None) = (&event.command, event.refusal) else { return None };
        self.files.as_ref()?(*put)
    }

    fn add(
        &self,
        event: &Event<'_>,
        items: &mut Vec<Item>,
        profiles: &mut Vec<(usize, Sequence, Profile)>,
    ) -> Result<()> {
        let (mut rows, mut calls, mut obstacle) = (Vec::new(), Vec::new(), None);
        let file = self.file(event).map(Box::new);
        match &self.rules {
            None if file.is_some() => {}
            None => {
                rows = mirror::rows(event);
                let changed = Profile::changed_by(event).into_iter();
                profiles.extend(changed.map(|profile| (items.len(), event.sequence, profile)));
            }
            Some(rules) => {
                let of =
                    event.reverses().map(|of| self.engine.operation(of)).transpose()?.flatten();
                match rules.calls(event, of.as_ref().map(|of| of.event.event()).as_ref()) {
                    Ok(none) if none.is_empty() => return Ok(()),
                    Ok(some) => calls = some,
                    Err(why) => obstacle = Some(Obstacle::Uncovered(why)),
                }
            }
        }
        let (id, op) = match &file {
            Some(file) => (Some(&*file.id), "attachment"),
            None => mirror::id_and_op(event),
        };
        let (sequence, id, accounts) = (event.sequence, id.map(Into::into), accounts(event));
        items.push(Item { sequence, id, op, accounts, rows, calls, file, obstacle });
        Ok(())
    }

    fn describe(&self, items: &mut [Item], mut all: Vec<(usize, Sequence, Profile)>) -> Result<()> {
        while !all.is_empty() {
            let some = all.split_off(all.len().saturating_sub(LOOKUPS_MAX));
            let rows = self.engine.read(move |ledger| {
                let rows =
                    some.iter().map(|(index, at, profile)| (*index, profile.row(ledger, *at)));
                rows.collect::<Vec<_>>()
            });
            for (index, row) in rows.wait()? {
                items[index].rows.extend(row);
            }
        }
        Ok(())
    }

    /// Those of the accounts that are channels.
    pub async fn channels(
        &self,
        accounts: impl Iterator<Item = &CompactString>,
    ) -> Result<HashSet<CompactString>> {
        let accounts: Vec<_> = accounts.collect::<HashSet<_>>().into_iter().collect();
        let mut channels = HashSet::default();
        for some in accounts.chunks(LOOKUPS_MAX) {
            let mut some: Vec<CompactString> = some.iter().copied().cloned().collect();
            let found = self.engine.read(move |ledger| {
                some.retain(|account| ledger.is_channel(account));
                some
            });
            channels.extend(found.await?);
        }
        Ok(channels)
    }

    /// Where a target that has no cursor begins.
    pub fn start_after(&self, start: u64) -> Result<Sequence> {
        let last = *self.engine.subscribe().borrow();
        let ahead = || format!("start_after is {start}, and the ledger is at {last}");
        if start > last.0 { Err(SinkError::Unfit(ahead())) } else { Ok(Sequence(start)) }
    }

    /// A cursor at `sequence`, with a new stamp.
    pub async fn cursor(&self, sink: &str, sequence: Sequence) -> Result<Cursor> {
        let chain = self.spawn(move |_, view| {
            view.chain(sequence)?.ok_or_else(|| {
                SinkError::Unfit(format!(
                    "the database is ahead of the ledger: it stands at sequence {sequence} and the \
                     ledger at {}; the ledger may have been restored from an older backup",
                    view.sequence()
                ))
            })
        });
        Ok(Cursor {
            sink: sink.into(),
            ledger: self.engine.ledger_id().to_string(),
            sequence,
            chain: chain.finish().await?.to_string(),
            stamp: Cursor::new_stamp(),
        })
    }

    /// Checks that this sink wrote the cursor, from this ledger's own history.
    pub async fn recognise(&self, sink: &str, found: &Cursor) -> Result<()> {
        let ours = self.engine.ledger_id().to_string();
        let why = if found.ledger != ours {
            format!("the database belongs to another ledger: {}, and this is {ours}", found.ledger)
        } else if found.sink != sink {
            format!(
                "the database is kept by the sink {:?}; if that was this sink's name, change the \
                 column `sink` in tallyhold_cursor",
                found.sink
            )
        } else if self.cursor(sink, found.sequence).await?.chain != found.chain {
            format!(
                "the database has diverged from the ledger: what it holds up to sequence {} is not \
                 this ledger's history; the ledger may have been restored from an older backup",
                found.sequence
            )
        } else {
            return Ok(());
        };
        Err(SinkError::Unfit(why))
    }
}

/// A read of the ledger that is under way.
pub(crate) struct Reading<T>(JoinHandle<Result<T>>);

impl<T> Reading<T> {
    pub async fn finish(self) -> Result<T> {
        self.0.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}

impl Item {
    fn bytes(&self) -> usize {
        let rows = self.rows.iter().map(|(_, row)| row);
        let values = rows.chain(self.calls.iter().map(|call| &call.values)).flatten();
        values.map(|value| size_of_val(value) + value.as_text().map_or(0, str::len)).sum()
    }
}

pub(crate) fn accounts(event: &Event<'_>) -> Vec<CompactString> {
    let positions = event.movements.iter().flat_map(|movement| [Some(movement.from), movement.to]);
    let named = event.operation().and_then(|operation| match operation.action {
        Action::OpenAccount { account, .. }
        | Action::UpdateAccount { account, .. }
        | Action::Record { account, .. } => Some(account),
        _ => None,
    });
    let names = positions.flatten().map(|position| position.account).chain(named);
    let mut accounts: Vec<CompactString> = names.map(Into::into).collect();
    accounts.sort_unstable();
    accounts.dedup();
    accounts
}
