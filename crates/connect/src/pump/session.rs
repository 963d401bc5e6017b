//! One connection's worth of the loop, and the one transaction that it ever makes.

use std::collections::VecDeque;
use std::time::Duration;

use model::Sequence;

use super::parking::{Entry, Parking};
use crate::bookmark::{Cursor, Parked, Stage};
use crate::error::Result;
use crate::feed::{Feed, Item, Page, Reading};
use crate::sink::{End, Shared};
use crate::{CURSOR, Fault, Follower, Mode, PARKED, Phase, SinkError, Target, mirror, rules};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);
/// A mirror with no cursor must have no operations up to this sequence.
const ORPHANS_SOUGHT: i64 = 100_000;

pub(super) struct Session<'s> {
    pub shared: &'s Shared,
    pub feed: Feed,
    target: Box<dyn Target>,
    pub follower: Option<Box<dyn Follower>>,
    pub cursor: Cursor,
    /// The last event taken from the feed, and what of it is still to be dealt with.
    pub read: Sequence,
    pub backlog: VecDeque<Item>,
    pub backlog_end: Option<Sequence>,
    /// The next page, read while this one is written.
    pub ahead: Option<Reading<Page>>,
    /// How many operations the next transaction may write.
    pub limit: usize,
    /// The end of a rejected batch whose culprit is still being sought.
    pub suspect: Option<Sequence>,
    /// Whether some waiting operations may have become free.
    pub unblocked: bool,
    /// Whether the connection has done any work.
    pub proven: bool,
}

/// What one transaction does.
pub(super) struct Change<'c> {
    pub sequence: Sequence,
    pub write: Vec<&'c Item>,
    pub park: Vec<Entry>,
    pub unpark: Vec<Sequence>,
}

/// Whether the database took a change, and if not, what it said.
pub(super) type Verdict = std::result::Result<(), String>;

pub(crate) async fn connect(shared: &Shared) -> Result<Box<dyn Target>> {
    let End::Database(connector) = &shared.end else {
        return Err(SinkError::Unfit("a topic has no tables to compare with the ledger".into()));
    };
    let connecting = async { Ok(connector.connect(shared.mode()).await?) };
    within(CONNECT_TIMEOUT, connecting).await
}

/// Gives up on a database that has gone silent.
pub(crate) async fn patiently<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    within(ANSWER_TIMEOUT, work).await
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = || Fault::Outage(format!("no answer from the database in {limit:?}"));
    tokio::time::timeout(limit, work).await.map_err(|_| silent())?
}

impl<'s> Session<'s> {
    pub async fn open(shared: &'s Shared, feed: Feed, limit: usize) -> Result<Self> {
        let mut target = connect(shared).await?;
        let (cursor, parked) = patiently(prepare(shared, &feed, &mut *target)).await?;
        let follower = match shared.companion.get() {
            Some(companion) => Some(patiently(companion.connect(&feed.engine)).await?),
            None => None,
        };
        let parking = load(&feed, parked).await?;
        let mut board = shared.board();
        (board.sequence, board.parking) = (Some(cursor.sequence), parking);
        drop(board);
        shared.stuck_changed.send_replace(());
        Ok(Self {
            shared,
            feed,
            target,
            follower,
            read: cursor.sequence,
            cursor,
            backlog: VecDeque::new(),
            backlog_end: None,
            ahead: None,
            limit,
            suspect: None,
            unblocked: true,
            proven: false,
        })
    }

    /// Tells the handle whether the sink runs or is paused, and returns whether it is paused.
    pub fn show_phase(&self) -> bool {
        let (mut board, sink) = (self.shared.board(), &self.shared.name);
        let parked = board.parking.len();
        let paused = parked >= self.shared.config.parked_max.get();
        let phase = if paused { Phase::Paused } else { Phase::Running };
        if board.phase != phase {
            tracing::info!(sink, state = phase.name(), sequence = self.cursor.sequence.0);
        }
        board.phase = phase;
        if paused {
            board.error = Some(format!(
                "paused with {parked} operations parked, which is parked_max; retry or skip its cases"
            ));
        } else if parked == 0 && self.proven {
            board.error = None;
        }
        paused
    }

    pub async fn look_at_cursor(&mut self) -> Result<()> {
        let (target, mode) = (&mut *self.target, self.shared.mode());
        let found = patiently(async {
            target.snapshot().await?;
            let found = Cursor::read(target, mode).await?;
            target.rollback().await?;
            Ok(found)
        });
        if found.await?.as_ref() != Some(&self.cursor) {
            return Err(SinkError::CursorMoved);
        }
        self.proven = true;
        Ok(())
    }

    /// Commits a change, or nothing of it.
    pub async fn commit(&mut self, change: Change<'_>) -> Result<Verdict> {
        let cursor = self.feed.cursor(&self.shared.name, change.sequence).await?;
        self.shared.board().writing = change.sequence;
        let outcome = patiently(self.transact(&change, &cursor)).await;
        let rejection = match outcome {
            Ok(()) => None,
            Err(SinkError::Database(Fault::Rejected(why))) if !change.write.is_empty() => {
                patiently(async { Ok(self.target.rollback().await?) }).await?;
                Some(self.shared.config.url.scrub(&why))
            }
            Err(other) => return Err(other),
        };
        let mut board = self.shared.board();
        board.writing = Sequence(0);
        if let Some(why) = rejection {
            return Ok(Err(why));
        }
        (self.cursor, self.proven) = (cursor, true);
        board.sequence = board.sequence.max(Some(change.sequence));
        board.written += change.write.len() as u64;
        let mut stuck_changed = false;
        for sequence in change.unpark {
            stuck_changed |=
                board.parking.get(sequence).is_some_and(|it| it.stage == Stage::Manual);
            board.parking.remove(sequence);
            self.unblocked = true;
        }
        for entry in change.park {
            let Parked { sequence, stage, error, .. } = &entry.parked;
            stuck_changed |= matches!(stage, Stage::Manual | Stage::Skipped);
            self.unblocked |= *stage == Stage::Skipped;
            if let (Stage::Retrying | Stage::Manual, Some(error)) = (stage, error) {
                board.error = Some(format!("operation {sequence}: {error}"));
            }
            board.parking.put(entry);
        }
        if stuck_changed {
            self.shared.stuck_changed.send_replace(());
        }
        Ok(Ok(()))
    }

    async fn transact(&mut self, change: &Change<'_>, cursor: &Cursor) -> Result<()> {
        let (target, mode) = (&mut *self.target, self.shared.mode());
        let own = |fault: Fault| fault.into_outage();
        for file in change.write.iter().filter_map(|item| item.file.as_deref()) {
            target.store(file).await?;
        }
        target.begin().await.map_err(own)?;
        // First, so that a second server waits here and then fails before it has written anything.
        if !target.swap(&CURSOR, &cursor.row(mode), self.cursor.stamp).await.map_err(own)? {
            return Err(SinkError::CursorMoved);
        }
        let parked: Vec<_> = change.park.iter().map(|entry| entry.parked.row(mode)).collect();
        if !parked.is_empty() {
            target.upsert(&PARKED, &parked.iter().collect::<Vec<_>>()).await.map_err(own)?;
        }
        let unparked: Vec<_> = {
            let board = self.shared.board();
            change.unpark.iter().filter_map(|it| Some(board.parking.get(*it)?.row(mode))).collect()
        };
        if !unparked.is_empty() {
            target.delete(&PARKED, &unparked.iter().collect::<Vec<_>>()).await.map_err(own)?;
        }
        mirror::write(target, change.write.iter().flat_map(|item| &item.rows)).await?;
        let calls: Vec<_> = change.write.iter().flat_map(|item| &item.calls).collect();
        rules::run(target, &calls).await?;
        // The cursor commits with the rows; apart, a crash between them would write the rows twice.
        Ok(target.commit().await?)
    }

    /// Narrows the search for the culprit among `count` operations, which end at `last`.
    pub fn narrow(&mut self, count: usize, last: Sequence) {
        (self.limit, self.suspect) = (count / 2, Some(last));
    }

    /// Lets batches grow again, once everything up to `done` has gone well.
    pub fn widen(&mut self, done: Sequence) {
        if self.suspect.is_none_or(|suspect| suspect <= done) {
            self.suspect = None;
            self.limit = (self.limit * 2).min(super::batch_max(self.shared.mode()));
        }
    }
}

/// Makes the database ready, and reads where it stands.
async fn prepare(
    shared: &Shared,
    feed: &Feed,
    target: &mut dyn Target,
) -> Result<(Cursor, Vec<Parked>)> {
    let unfit = |fault| match fault {
        Fault::Rejected(why) => SinkError::Unfit(why),
        outage => outage.into(),
    };
    let mut tables = vec![&CURSOR, &PARKED];
    match &shared.rules {
        Some(rules) => rules.check(target).await.map_err(unfit)?,
        None => tables.extend(mirror::TABLES),
    }
    for table in tables {
        target.create(table).await.map_err(|fault| unfit(fault.within(table.name)))?;
    }
    let mode = shared.mode();
    target.snapshot().await?;
    let found = Cursor::read(target, mode).await?;
    let parked = Parked::read(target, mode).await?;
    let mut orphans = false;
    if found.is_none() && mode == Mode::Mirror {
        target.select(&mirror::OPERATIONS, 0..=ORPHANS_SOUGHT, &mut |_| orphans = true).await?;
    }
    target.rollback().await?;
    if let Some(cursor) = found {
        feed.recognise(&shared.name, &cursor).await?;
        if parked.last().is_some_and(|last| last.sequence > cursor.sequence) {
            return Err(SinkError::Unfit("tallyhold_parked has rows past the cursor".into()));
        }
        return Ok((cursor, parked));
    }
    if orphans {
        let why = "tallyhold_operations has rows, and tallyhold_cursor does not say whose they are; \
                   drop the mirror's tables to fill them afresh";
        return Err(SinkError::Unfit(why.into()));
    }
    let start = feed.start_after(shared.config.start_after)?;
    let cursor = feed.cursor(&shared.name, start).await?;
    target.begin().await?;
    target.insert(&CURSOR, &[&cursor.row(mode)]).await?;
    // Left over from a cursor that a person removed, in order to start again.
    let stale: Vec<_> = parked.iter().map(|parked| parked.row(mode)).collect();
    if !stale.is_empty() {
        target.delete(&PARKED, &stale.iter().collect::<Vec<_>>()).await?;
    }
    target.commit().await?;
    Ok((cursor, Vec::new()))
}

/// The database lists only sequences. Their accounts come from the ledger.
async fn load(feed: &Feed, parked: Vec<Parked>) -> Result<Parking> {
    let entries = feed.spawn(|_, view| {
        let entry = |parked: Parked| {
            Ok(Entry { accounts: view.read_event(parked.sequence, crate::feed::accounts)?, parked })
        };
        parked.into_iter().map(entry).collect::<Result<Vec<_>>>()
    });
    let entries = entries.finish().await?;
    let channels = feed.channels(entries.iter().flat_map(|entry| &entry.accounts)).await?;
    let mut parking = Parking::default();
    for mut entry in entries {
        entry.accounts.retain(|account| !channels.contains(account));
        parking.put(entry);
    }
    Ok(parking)
}
