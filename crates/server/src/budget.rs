//! A number of bytes that all connections draw on.
//!
//! Nobody ever waits for a budget: a claim is granted or refused at once. It is granted while the
//! budget is not yet spent, whatever its size, so that small claims cannot starve a large one. Small
//! claims may go on to twice the budget, so that large ones cannot crowd out a single operation.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) const SMALL_BYTES_MAX: usize = 16 << 10;

#[derive(Debug)]
pub(crate) struct Budget {
    limit: usize,
    used: AtomicUsize,
}

/// Bytes taken from a [`Budget`], until this is dropped.
#[derive(Debug)]
pub(crate) struct Claim {
    budget: Arc<Budget>,
    bytes: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Spent;

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicUsize::new(0) })
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn claim(self: &Arc<Self>, bytes: usize) -> Result<Claim, Spent> {
        let mut claim = self.charge(0);
        claim.grow(bytes).map(|()| claim)
    }

    /// Counts bytes that can no longer be refused, such as the results of applied operations.
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Claim {
        self.used.fetch_add(bytes, Relaxed);
        Claim { budget: self.clone(), bytes }
    }
}

impl Claim {
    pub fn grow(&mut self, bytes: usize) -> Result<(), Spent> {
        let Budget { limit, used } = &*self.budget;
        let is_small = self.bytes + bytes <= SMALL_BYTES_MAX;
        let limit = if is_small { limit.saturating_mul(2) } else { *limit };
        let room = |used: usize| (used - self.bytes < limit).then_some(used + bytes);
        used.try_update(Relaxed, Relaxed, room).map_err(|_| Spent)?;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 1 << 20;

    #[test]
    fn a_claim_larger_than_the_budget_gets_its_turn() {
        let budget = Budget::new(LIMIT);
        let _other = budget.claim(100).unwrap();
        let mut large = budget.claim(LIMIT).unwrap();
        assert_eq!(large.grow(LIMIT), Ok(()));
        drop(large);
        assert_eq!(budget.used(), 100);
    }

    #[test]
    fn a_spent_budget_still_takes_small_claims_up_to_twice_its_size() {
        let budget = Budget::new(LIMIT);
        let _large = budget.claim(LIMIT).unwrap();
        assert!(budget.claim(SMALL_BYTES_MAX + 1).is_err());
        let small: Vec<_> = std::iter::from_fn(|| budget.claim(1024).ok()).collect();
        assert_eq!((small.len(), budget.used()), (1024, 2 * LIMIT));
    }
}
