//! Runs in bundles, so that a query on ten years of a busy account reads few summaries.

use std::sync::{Arc, OnceLock};

use super::run::Place;
use super::{Run, Segment, Summary};
use crate::error::Result;

/// One run or several of one stream, under a summary of them all.
pub struct Span {
    pub summary: Summary,
    content: Content,
}

enum Content {
    One(Run),
    /// A value of a segment, which lists the runs.
    Bundle(Arc<Segment>, u32, OnceLock<Vec<Run>>),
}

impl From<Run> for Span {
    fn from(run: Run) -> Self {
        Self { summary: run.summary, content: Content::One(run) }
    }
}

impl Span {
    pub(super) fn bundle(summary: Summary, segment: Arc<Segment>, value: u32) -> Self {
        Self { summary, content: Content::Bundle(segment, value, OnceLock::new()) }
    }

    /// Its runs. The first call may read the disk.
    pub fn runs(&self) -> Result<&[Run]> {
        let (segment, value, runs) = match &self.content {
            Content::One(run) => return Ok(std::slice::from_ref(run)),
            Content::Bundle(segment, value, runs) => (segment, *value, runs),
        };
        if let Some(runs) = runs.get() {
            return Ok(runs);
        }
        let stored =
            |(summary, value)| Run { summary, place: Place::Stored(segment.clone(), value) };
        let listed = segment.bundle(value)?;
        Ok(runs.get_or_init(|| listed.into_iter().map(stored).collect()))
    }
}
