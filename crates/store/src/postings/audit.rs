//! Reading a whole segment.

use model::{Posting, Stream};

use super::segment::SegmentReader;
use super::{Rows, Segment, Summary};
use crate::error::Result;

impl Segment {
    /// Visits every posting, and checks what queries take on trust.
    pub fn audit(&self, visit: &mut impl FnMut(Stream, Posting)) -> Result<()> {
        let (mut reader, mut before) = (SegmentReader::at_page(self, 0)?, None);
        while let Some(stream) = reader.stream() {
            let wrong = |what| self.shelf.damaged(format!("stream {} {what}", stream.0));
            if before.replace(stream) >= Some(stream) || self.page_of(stream) != reader.page_index {
                return Err(wrong("is out of place"));
            }
            let mut take = |rows: &Rows| {
                rows.iter().for_each(|row| visit(stream, row));
                let is_sorted = rows.iter().is_sorted_by_key(|row| (row.at, row.sequence, row.leg));
                if is_sorted { Ok(()) } else { Err(wrong("has a run that is out of order")) }
            };
            let entry = reader.entry()?;
            for &(whole, value) in &entry.bundles {
                let mut parts = self.bundle(value)?.into_iter().map(|(summary, _)| summary);
                if parts.next().and_then(|first| parts.try_fold(first, Summary::join))
                    != Some(whole)
                {
                    return Err(wrong("has a bundle that does not match its summary"));
                }
            }
            for (summary, value) in self.runs_of(&entry)? {
                let rows = self.rows(value)?;
                take(&rows)?;
                if Summary::of(rows.iter()) != summary {
                    return Err(wrong("has a run that does not match its summary"));
                }
            }
            entry.few.iter().try_for_each(take)?;
            reader.advance()?;
        }
        Ok(())
    }
}
