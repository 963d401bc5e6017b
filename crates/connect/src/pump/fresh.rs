//! Moving the cursor over new events.

use std::collections::VecDeque;

use compact_str::CompactString;
use foldhash::HashSet;
use model::Sequence;

use super::parking::Entry;
use super::session::{Change, Session, patiently};
use crate::Follower;
use crate::bookmark::{Parked, Stage};
use crate::error::Result;
use crate::feed::{Item, Obstacle};

impl Session<'_> {
    /// Makes at most one transaction, and says whether there is more to do at once.
    pub async fn advance(&mut self) -> Result<bool> {
        if self.backlog_end.is_none() {
            self.refill().await?;
            lead(&mut self.follower, self.read).await?;
        }
        if self.backlog_end.is_some() {
            let mut backlog = std::mem::take(&mut self.backlog);
            // The companion has this page already, and takes the next one meanwhile.
            let (mut follower, next) = (self.follower.take(), self.next_page_end());
            let (written, led) =
                tokio::join!(self.work_off(&mut backlog), lead(&mut follower, next));
            (self.backlog, self.follower) = (backlog, follower);
            written.and(led)?;
        }
        if self.backlog_end.is_none() {
            let mut board = self.shared.board();
            board.sequence = Some(self.read);
            if self.ahead.is_none() {
                board.caught_up_at = std::time::Instant::now();
            }
        }
        Ok(self.backlog_end.is_some() || self.ahead.is_some())
    }

    /// About where the page that is being read ahead ends, if there is one.
    fn next_page_end(&self) -> Sequence {
        let events = if self.ahead.is_some() { super::batch_max(self.shared.mode()) } else { 0 };
        Sequence(self.read.0 + events as u64).min(*self.feed.engine.subscribe().borrow())
    }

    async fn refill(&mut self) -> Result<()> {
        let events_max = super::batch_max(self.shared.mode()) as u64;
        let reading = match self.ahead.take() {
            Some(reading) => reading,
            None if *self.feed.engine.subscribe().borrow() <= self.read => return Ok(()),
            None => self.feed.page(self.read, events_max),
        };
        let page = reading.finish().await?;
        self.ahead = page.full.then(|| self.feed.page(page.last, events_max));
        (self.read, self.backlog, self.backlog_end) = (page.last, page.items.into(), page.end);
        Ok(())
    }

    async fn work_off(&mut self, backlog: &mut VecDeque<Item>) -> Result<()> {
        let (write, park) = self.sort(backlog, &HashSet::default());
        // Only now is it worth asking which accounts are channels.
        let (write, park) = if park.is_empty() {
            (write, park)
        } else {
            let channels = self.feed.channels(backlog.iter().flat_map(|it| &it.accounts)).await?;
            self.sort(backlog, &channels)
        };
        let taken = write.len() + park.len();
        let sequence = match self.backlog_end {
            Some(end) if taken == backlog.len() => end,
            _ => backlog[taken - 1].sequence,
        };
        let (count, first) = (write.len(), write.first().map(|item| item.sequence));
        match self.commit(Change { sequence, write, park, unpark: Vec::new() }).await? {
            Ok(()) => {
                backlog.drain(..taken);
                self.backlog_end = self.backlog_end.filter(|end| sequence < *end);
                self.widen(sequence);
            }
            Err(_) if count > 1 => self.narrow(count, sequence),
            Err(why) => {
                let culprit = backlog.iter_mut().find(|item| Some(item.sequence) == first);
                culprit.expect("only a write is rejected").obstacle = Some(Obstacle::Rejected(why));
                self.suspect = None;
            }
        }
        Ok(())
    }

    /// Splits the front of the backlog into what to write and what to park.
    fn sort<'b>(
        &self,
        backlog: &'b VecDeque<Item>,
        channels: &HashSet<CompactString>,
    ) -> (Vec<&'b Item>, Vec<Entry>) {
        let board = self.shared.board();
        let room = self.shared.config.parked_max.get().saturating_sub(board.parking.len());
        let (mut write, mut park) = (Vec::new(), Vec::new());
        let mut held_up = HashSet::<&CompactString>::default();
        for item in backlog {
            if write.len() >= self.limit || park.len() >= room {
                break;
            }
            let waits = board.parking.len() + park.len() > 0
                && item
                    .accounts
                    .iter()
                    .any(|it| board.parking.holds_up(it) || held_up.contains(it));
            if !waits && item.obstacle.is_none() {
                write.push(item);
                continue;
            }
            let mut parked = Parked {
                sequence: item.sequence,
                id: item.id.as_deref().map(Into::into),
                op: item.op.into(),
                stage: Stage::Waiting,
                tries: 0,
                tried_at: None,
                error: None,
            };
            if let Some(obstacle) = item.obstacle.as_ref().filter(|_| !waits) {
                self.count_failure(&mut parked, obstacle);
            }
            let accounts = item.accounts.iter().filter(|account| !channels.contains(*account));
            held_up.extend(accounts.clone());
            park.push(Entry { parked, accounts: accounts.cloned().collect() });
        }
        (write, park)
    }
}

/// Brings the companion, if there is one, as far as `end`.
async fn lead(follower: &mut Option<Box<dyn Follower>>, end: Sequence) -> Result<()> {
    if let Some(follower) = follower {
        while !patiently(follower.follow(end)).await? {}
    }
    Ok(())
}
