//! Joining segments of like size, so that a query has few to visit however long the history grows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::segment::SegmentReader;
use super::{Segment, SegmentLabel};
use crate::error::Result;
use crate::{Options, Shelves, StoreError};

/// Work for another thread. It changes nothing that readers or recovery can see.
pub struct Merge {
    shelves: Arc<dyn Shelves>,
    options: Options,
    inputs: Vec<Arc<Segment>>,
    label: SegmentLabel,
}

/// A finished [`Merge`], for [`Store::finish_merge`](crate::Store::finish_merge).
pub struct Merged {
    pub(crate) inputs: Vec<SegmentLabel>,
    pub(crate) output: Segment,
}

impl Merge {
    /// The merge of the smallest segments that have enough others of their size, if there are any.
    pub(crate) fn choose(
        shelves: &Arc<dyn Shelves>,
        options: &Options,
        segments: &[Arc<Segment>],
        number: u64,
    ) -> Option<Self> {
        let mut tiers: BTreeMap<u32, Vec<Arc<Segment>>> = BTreeMap::new();
        for segment in segments {
            let runs = segment.label.rows / options.run_rows as u64;
            let tier = runs.max(1).ilog(options.merge_segments as u64);
            tiers.entry(tier).or_default().push(segment.clone());
        }
        let inputs = tiers.into_values().find(|tier| tier.len() >= options.merge_segments)?;
        let label =
            SegmentLabel { number, rows: inputs.iter().map(|input| input.label.rows).sum() };
        Some(Self { shelves: shelves.clone(), options: *options, inputs, label })
    }

    /// How many postings it will write.
    pub fn rows(&self) -> u64 {
        self.label.rows
    }

    /// `None` if `give_up` was set before it ended.
    pub fn run(&self, give_up: &AtomicBool) -> Result<Option<Merged>> {
        let output = Segment::create(&*self.shelves, self.label, &self.options, |writer| {
            let readers = self.inputs.iter().map(|input| SegmentReader::at_page(input, 0));
            let (mut readers, mut rows) = (readers.collect::<Result<Vec<_>>>()?, Vec::new());
            while let Some(stream) = readers.iter().filter_map(SegmentReader::stream).min() {
                if give_up.load(Ordering::Relaxed) {
                    // Any error abandons the load, and this one means that no harm was done.
                    return Err(StoreError::Full);
                }
                rows.clear();
                for reader in readers.iter_mut().filter(|reader| reader.stream() == Some(stream)) {
                    let entry = reader.entry()?;
                    for (summary, value) in reader.segment.runs_of(&entry)? {
                        if summary.count as usize >= self.options.run_rows / 2 {
                            writer.add_packed(summary, reader.segment.value(value)?)?;
                        } else {
                            rows.extend(reader.segment.rows(value)?.iter());
                        }
                    }
                    if let Some(few) = &entry.few {
                        rows.extend(few.iter());
                    }
                    reader.advance()?;
                }
                writer.add(stream, &mut rows)?;
            }
            Ok(())
        });
        match output {
            Ok(output) => Ok(Some(Merged {
                inputs: self.inputs.iter().map(|input| input.label).collect(),
                output,
            })),
            Err(error) => {
                self.shelves.remove(&self.label.shelf_name())?;
                if give_up.load(Ordering::Relaxed) { Ok(None) } else { Err(error) }
            }
        }
    }
}
