//! Joining parts of an index that are of like size, so that a search has few to visit however long
//! the history grows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::Result;
use crate::ids::{self, Generation, Sealed};
use crate::mark::Label;
use crate::postings::Segment;
use crate::{Options, Shelves, StoreError};

/// Well above what a posting takes in a segment.
const POSTING_ROOM_BYTES: u64 = 32;
/// An id's entry, and its share of the filter.
const ID_ROOM_BYTES: u64 = ids::ENTRY_BYTES as u64 + 4;

/// An index that is kept in parts, each on a shelf of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// Writes gain by its merges.
    Ids,
    /// Only queries gain by its merges.
    Postings,
}

impl Index {
    pub const ALL: [Self; 2] = [Self::Ids, Self::Postings];

    pub(crate) fn shelf_prefix(self) -> &'static str {
        match self {
            Self::Ids => "ids-",
            Self::Postings => "postings-",
        }
    }

    pub(crate) fn shelf_name(self, label: Label) -> String {
        format!("{}{}", self.shelf_prefix(), label.number)
    }
}

/// Work for another thread. It changes nothing that readers or recovery can see.
pub struct Merge {
    pub(crate) shelves: Arc<dyn Shelves>,
    pub(crate) options: Options,
    pub(crate) inputs: Inputs,
    /// That of the shelf to make.
    pub(crate) number: u64,
}

pub(crate) enum Inputs {
    Ids(Vec<Arc<Sealed>>),
    Postings(Vec<Arc<Segment>>),
}

/// A finished [`Merge`], for [`Store::finish_merge`](crate::Store::finish_merge).
pub struct Merged {
    pub(crate) index: Index,
    pub(crate) inputs: Vec<Label>,
    pub(crate) output: Output,
}

pub(crate) enum Output {
    Ids(Generation),
    Postings(Segment),
}

/// Set by another thread to end a merge early.
#[derive(Clone, Copy)]
pub(crate) struct GiveUp<'a>(&'a AtomicBool);

impl GiveUp<'_> {
    pub fn check(self) -> Result<()> {
        // Any error abandons the load, and this one means that no harm was done.
        if self.0.load(Relaxed) { Err(StoreError::Full) } else { Ok(()) }
    }
}

/// The smallest parts of which there are `count` of like size, if there are any.
pub(crate) fn of_like_size<'a, T: Clone + 'a>(
    parts: impl Iterator<Item = &'a T>,
    count: usize,
    size: impl Fn(&T) -> u64,
) -> Option<Vec<T>> {
    let mut tiers: BTreeMap<u32, Vec<T>> = BTreeMap::new();
    for part in parts {
        tiers.entry(size(part).max(1).ilog(count as u64)).or_default().push(part.clone());
    }
    tiers.into_values().find(|tier| tier.len() >= count)
}

impl Merge {
    fn inputs(&self) -> (Index, Vec<Label>) {
        match &self.inputs {
            Inputs::Ids(inputs) => (Index::Ids, inputs.iter().map(|it| it.label).collect()),
            Inputs::Postings(inputs) => {
                (Index::Postings, inputs.iter().map(|it| it.label).collect())
            }
        }
    }

    fn label(&self) -> Label {
        Label { number: self.number, rows: self.inputs().1.iter().map(|input| input.rows).sum() }
    }

    /// How much of the disk it may need.
    pub fn room_bytes(&self) -> u64 {
        match self.inputs {
            Inputs::Ids(_) => self.label().rows * ID_ROOM_BYTES,
            Inputs::Postings(_) => self.label().rows * POSTING_ROOM_BYTES,
        }
    }

    /// `None` if `give_up` was set before it ended.
    pub fn run(&self, give_up: &AtomicBool) -> Result<Option<Merged>> {
        let (shelves, label, options) = (&*self.shelves, self.label(), &self.options);
        let output = match &self.inputs {
            Inputs::Ids(inputs) => {
                Generation::merge(shelves, label, options.filter_bytes_max, inputs, GiveUp(give_up))
                    .map(Output::Ids)
            }
            Inputs::Postings(inputs) => {
                Segment::merge(shelves, label, options, inputs, GiveUp(give_up))
                    .map(Output::Postings)
            }
        };
        let (index, inputs) = self.inputs();
        match output {
            Ok(output) => Ok(Some(Merged { index, inputs, output })),
            Err(error) => {
                shelves.remove(&index.shelf_name(label))?;
                if give_up.load(Relaxed) { Ok(None) } else { Err(error) }
            }
        }
    }
}
