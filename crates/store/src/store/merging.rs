//! Choosing merges, and taking in what they have made.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::Store;
use crate::error::Result;
use crate::merge::{Inputs, Output, of_like_size};
use crate::{Index, Merge, Merged};

impl Store {
    /// A merge that is worth doing, if there is one. Each index has one at a time, beside any flush.
    pub fn start_merge(&mut self, index: Index) -> Option<Merge> {
        let options = self.options;
        let inputs = match index {
            Index::Ids => {
                Inputs::Ids(of_like_size(self.ids.sealed(), options.merge_generations, |it| {
                    it.label.rows / options.generation_ids as u64
                })?)
            }
            Index::Postings => Inputs::Postings(of_like_size(
                self.segments.iter(),
                options.merge_segments,
                |it| it.label.rows / options.run_rows as u64,
            )?),
        };
        Some(Merge { shelves: self.shelves.clone(), options, inputs, number: self.take_number() })
    }

    /// Searches use what was merged from now on, and the next flush makes the change durable.
    pub fn finish_merge(&mut self, Merged { index, inputs, output }: Merged) {
        match output {
            Output::Ids(generation) => self.ids.add(generation, &inputs),
            Output::Postings(segment) => {
                let kept = self.segments.iter().filter(|other| !inputs.contains(&other.label));
                self.segments = kept.cloned().chain([Arc::new(segment)]).collect();
            }
        }
        self.retired.extend(inputs.into_iter().map(|label| index.shelf_name(label)));
    }

    /// Does every merge that is worth doing, on this thread.
    pub fn merge_all(&mut self) -> Result<()> {
        while let Some(merge) = Index::ALL.into_iter().find_map(|index| self.start_merge(index)) {
            let merged = merge.run(&AtomicBool::new(false))?;
            self.finish_merge(merged.expect("nothing gives the merge up"));
        }
        Ok(())
    }
}
