//! Work on all the blocks at once, for checks and copies.

use std::ops::ControlFlow;

use model::Sequence;

use super::{Block, ChainHash, Events};
use crate::error::Result;

impl Events {
    /// Checks that each block begins with the hash of the one before, and the first with `origin`.
    pub fn check_chain(&self, origin: ChainHash, block_bytes: usize) -> Result<()> {
        let mut expected = origin;
        let broken = |sequence| {
            self.shelf.damaged(format!("the hash chain is broken before event {sequence}"))
        };
        self.walk_hashed(Sequence(1), |sequence, through| {
            if Block::parse(through).is_none_or(|block| block.before != expected) {
                return Err(broken(sequence));
            }
            if through.len() >= block_bytes {
                expected = ChainHash::of(through);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if self.open_block().before == expected { Ok(()) } else { Err(broken(self.last.next())) }
    }

    pub fn discard_unmarked(&self) -> Result<()> {
        let mut keys = Vec::new();
        self.shelf.scan(&self.shelved_before.0.to_be_bytes(), &mut |key, _| {
            keys.push(key.to_vec());
            Ok(ControlFlow::Continue(()))
        })?;
        self.shelf.load(&mut |fill| keys.iter().try_for_each(|key| fill(key, None)))
    }
}
