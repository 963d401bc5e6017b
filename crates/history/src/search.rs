//! Finds the rows that pass a filter on text. No index has memos or metadata, so it reads those of
//! every row that passes the other filters, in the order of the store.

use model::{Details, Sequence};
use store::Texts;

use crate::TextFilter;
use crate::entry::Facts;
use crate::error::Result;
use crate::scope::{Scope, take_wanted};
use crate::walk::{Opened, Opener};

/// How many rows are gathered before their texts are read. Runs that overlap share blocks of
/// events, which a large batch reads once. A row takes 16 bytes meanwhile.
const BATCH_ROWS: usize = 1 << 19;
/// An open run takes some hundreds of bytes, however few of its rows are picked.
const BATCH_RUNS: usize = 1 << 14;

impl<'a> Scope<'a> {
    /// Visits each run that has such rows, with only those picked, in no order.
    pub fn search(
        self,
        filter: &TextFilter,
        mut visit: impl FnMut(&Opened<'a>) -> Result<()>,
    ) -> Result<()> {
        let ((mut opener, spans), mut runs) = (Opener::new(self), Vec::new());
        for (book, lane, span) in spans {
            runs.extend(self.runs_of(book, span)?.map(|run| (book, lane, run)));
        }
        runs.sort_unstable_by_key(|(_, _, run)| run.summary.sequence_min);
        let mut runs = runs.into_iter().peekable();
        while runs.peek().is_some() {
            let (mut batch, mut rows) = (Vec::new(), 0);
            while rows < BATCH_ROWS
                && batch.len() < BATCH_RUNS
                && let Some((book, lane, run)) = runs.next()
            {
                let opened = opener.open(book, lane, run)?;
                rows += opened.picks.len();
                batch.extend((!opened.picks.is_empty()).then_some(opened));
            }
            self.narrow(filter, &mut batch, rows)?;
            batch.iter().filter(|opened| !opened.picks.is_empty()).try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// Leaves each run those of its picks that pass. They have `rows` picks in all.
    fn narrow(self, filter: &TextFilter, batch: &mut [Opened<'a>], rows: usize) -> Result<()> {
        let mut wanted: Vec<(Sequence, (u32, u32))> = Vec::with_capacity(rows);
        for (run, Opened { rows, picks, .. }) in (0..).zip(batch.iter_mut()) {
            wanted.extend(picks.drain(..).map(|pick| (rows.sequence(pick as usize), (run, pick))));
        }
        wanted.sort_unstable_by_key(|&(sequence, _)| sequence);
        let mut rest = &wanted[..];
        let Some(&(first, _)) = rest.first() else { return Ok(()) };
        self.view.visit_chosen_texts(first, |sequence, texts| {
            take_wanted(&mut rest, sequence, |(run, pick)| {
                let opened = &mut batch[run as usize];
                let details = match *texts {
                    Texts::OfRecord { memo, metadata } => {
                        Details { memo, metadata, ..Details::default() }
                    }
                    Texts::Within(event) => Facts::of(event, opened.row(pick).posting.leg).details,
                };
                if filter.accepts(&details) {
                    opened.picks.push(pick);
                }
            })
        })?;
        assert!(rest.is_empty(), "a view has the event of each of its postings");
        batch.iter_mut().for_each(|opened| opened.picks.sort_unstable());
        Ok(())
    }
}
