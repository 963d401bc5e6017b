//! What becomes of parked operations: further tries, people's decisions, and release.

use std::time::Duration;

use model::{Sequence, Time};

use super::parking::Entry;
use super::session::{Change, Session, Verdict};
use crate::bookmark::{Parked, Stage};
use crate::error::Result;
use crate::feed::Obstacle;
use crate::sink::Request;
use crate::{Decision, SinkError};

/// How many operations are tried again between two batches of new ones.
const RETRIES_PER_TURN: usize = 32;
/// A database's message may quote a whole row.
const ERROR_BYTES_MAX: usize = 2_000;

fn now() -> Time {
    jiff::Timestamp::now().into()
}

impl Session<'_> {
    pub fn count_failure(&self, parked: &mut Parked, obstacle: &Obstacle) {
        let (Obstacle::Rejected(why) | Obstacle::Uncovered(why)) = obstacle;
        let tried = matches!(obstacle, Obstacle::Rejected(_));
        parked.tries = parked.tries.saturating_add(tried.into());
        let again = tried
            && parked.stage != Stage::Manual
            && parked.tries < self.shared.config.retries.get();
        parked.stage = if again { Stage::Retrying } else { Stage::Manual };
        parked.error = Some(why[..why.floor_char_boundary(ERROR_BYTES_MAX)].into());
        parked.tried_at = Some(now());
    }

    /// How long until this operation is due.
    fn wait(&self, parked: &Parked, now: Time) -> Duration {
        // A try in the future means that the clock has been put back.
        let since = parked.tried_at.and_then(|at| u64::try_from(now.0 - at.0).ok());
        let since = since.map_or(Duration::MAX, Duration::from_micros);
        self.shared.config.retry_delay.saturating_sub(since)
    }

    pub fn next_try(&self) -> Option<Duration> {
        let (board, now) = (self.shared.board(), now());
        board.parking.in_stage(Stage::Retrying).map(|parked| self.wait(parked, now)).min()
    }

    /// Tries the operations that are due, each alone.
    pub async fn retry(&mut self) -> Result<()> {
        let due: Vec<_> = {
            let (board, now) = (self.shared.board(), now());
            let due =
                board.parking.in_stage(Stage::Retrying).filter(|it| self.wait(it, now).is_zero());
            due.map(|parked| parked.sequence).take(RETRIES_PER_TURN).collect()
        };
        for sequence in due {
            // A failure has been counted, and nobody is waiting to hear of it.
            drop(self.try_parked(vec![sequence]).await?);
        }
        Ok(())
    }

    /// Writes a batch of those that no longer wait for anything, and says whether there were any.
    pub async fn release(&mut self) -> Result<bool> {
        if self.unblocked {
            let free = self.shared.board().parking.free(self.limit);
            self.unblocked = !free.is_empty();
            if let Some(&last) = free.last()
                && self.try_parked(free).await?.is_ok()
            {
                self.widen(last);
            }
        }
        Ok(self.unblocked)
    }

    /// Writes and unparks. A failure counts against an operation only if it was tried alone.
    async fn try_parked(&mut self, mut unpark: Vec<Sequence>) -> Result<Verdict> {
        let mut items = self.feed.items(unpark.clone()).await?;
        if let Some(index) = items.iter().position(|item| item.obstacle.is_some()) {
            let uncovered = items.split_off(index).swap_remove(0);
            if let Some(obstacle) = uncovered.obstacle.filter(|_| uncovered.sequence == unpark[0]) {
                return self.fail(uncovered.sequence, obstacle).await;
            }
            unpark.retain(|sequence| *sequence < uncovered.sequence);
        }
        let (count, last) = (unpark.len(), unpark[unpark.len() - 1]);
        let (sequence, write) = (self.cursor.sequence, items.iter().collect());
        match self.commit(Change { sequence, write, park: Vec::new(), unpark }).await? {
            Err(why) if count == 1 => {
                self.suspect = None;
                self.fail(last, Obstacle::Rejected(why)).await
            }
            Err(why) => {
                self.narrow(count, last);
                Ok(Err(why))
            }
            Ok(()) => Ok(Ok(())),
        }
    }

    async fn fail(&mut self, sequence: Sequence, obstacle: Obstacle) -> Result<Verdict> {
        let mut entry = self.entry(sequence).expect("it is parked");
        self.count_failure(&mut entry.parked, &obstacle);
        let error = entry.parked.error.clone().unwrap_or_default();
        self.repark(entry).await?;
        Ok(Err(error))
    }

    fn entry(&self, sequence: Sequence) -> Option<Entry> {
        self.shared.board().parking.entry(sequence).cloned()
    }

    async fn repark(&mut self, entry: Entry) -> Result<()> {
        let (sequence, park) = (self.cursor.sequence, vec![entry]);
        let change = Change { sequence, write: Vec::new(), park, unpark: Vec::new() };
        self.commit(change).await?.expect("only a write is rejected");
        Ok(())
    }

    /// Carries out a person's decision and replies. Only a fault of the connection is returned.
    pub async fn answer(&mut self, Request { sequence, decision, reply }: Request) -> Result<()> {
        let (answer, outcome) = match self.decide(sequence, decision).await {
            Ok(answer) => (answer, Ok(())),
            Err(fault) => (Err(self.shared.public(&fault)), Err(fault)),
        };
        drop(reply.send(answer));
        outcome
    }

    async fn decide(&mut self, sequence: Sequence, decision: Decision) -> Result<Result<()>> {
        let stage = self.shared.board().parking.get(sequence).map(|parked| parked.stage);
        Ok(match (stage, decision) {
            (Some(Stage::Manual), Decision::Retry) => {
                let verdict = self.try_parked(vec![sequence]).await?;
                verdict.map_err(|error| SinkError::StillFails { sequence, error })
            }
            (Some(Stage::Manual), Decision::Skip(why)) => {
                let mut entry = self.entry(sequence).expect("it is parked");
                (entry.parked.stage, entry.parked.error) = (Stage::Skipped, Some(why));
                Ok(self.repark(entry).await?)
            }
            (None, Decision::Retry) if sequence <= self.cursor.sequence => Ok(()),
            (Some(Stage::Skipped), Decision::Skip(_)) => Ok(()),
            _ => Err(SinkError::NotManual(sequence)),
        })
    }
}
