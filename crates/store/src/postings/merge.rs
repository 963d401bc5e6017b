//! Making one segment of several.

use std::sync::Arc;

use super::Segment;
use super::segment::SegmentReader;
use crate::error::Result;
use crate::mark::Label;
use crate::merge::GiveUp;
use crate::{Options, Shelves};

impl Segment {
    pub fn merge(
        shelves: &dyn Shelves,
        label: Label,
        options: &Options,
        inputs: &[Arc<Self>],
        give_up: GiveUp<'_>,
    ) -> Result<Self> {
        Self::create(shelves, label, options, |writer| {
            let readers = inputs.iter().map(|input| SegmentReader::at_page(input, 0));
            let (mut readers, mut rows) = (readers.collect::<Result<Vec<_>>>()?, Vec::new());
            while let Some(stream) = readers.iter().filter_map(SegmentReader::stream).min() {
                give_up.check()?;
                rows.clear();
                for reader in readers.iter_mut().filter(|reader| reader.stream() == Some(stream)) {
                    let entry = reader.entry()?;
                    for (summary, value) in reader.segment.runs_of(&entry)? {
                        if summary.count as usize >= options.run_rows / 2 {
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
        })
    }
}
