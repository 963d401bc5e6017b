//! Which cases there are, by state and kind, in the order in which they were opened.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use model::Sequence;

use super::{Case, CaseId, Filter, State};

#[derive(Default)]
pub(super) struct Index {
    shelves: BTreeMap<(State, String), BTreeMap<Sequence, CaseId>>,
    /// Cases with an action that has no result yet.
    pub under_way: BTreeSet<CaseId>,
}

impl Index {
    pub fn note(&mut self, case: &Case) {
        for state in [State::Open, State::Resolved] {
            let shelf = self.shelves.entry((state, case.kind.clone())).or_default();
            if state == case.state {
                shelf.insert(case.sequence, case.id);
            } else {
                shelf.remove(&case.sequence);
            }
        }
        match case.under_way() {
            Some(_) => self.under_way.insert(case.id),
            None => self.under_way.remove(&case.id),
        };
    }

    /// The first `limit` cases that were opened after `after`.
    pub fn page(
        &self,
        filter: Filter<'_>,
        after: Sequence,
        limit: usize,
    ) -> Vec<(Sequence, CaseId)> {
        let first = self.matching(filter).flat_map(|shelf| {
            shelf.range((Excluded(after), Unbounded)).take(limit).map(|(&at, &id)| (at, id))
        });
        let mut first: Vec<_> = first.collect();
        first.sort_unstable();
        first.truncate(limit);
        first
    }

    pub fn count(&self, filter: Filter<'_>) -> usize {
        self.matching(filter).map(BTreeMap::len).sum()
    }

    fn matching(&self, filter: Filter<'_>) -> impl Iterator<Item = &BTreeMap<Sequence, CaseId>> {
        let shelves = self.shelves.iter();
        shelves
            .filter(move |((state, kind), _)| filter.admits(*state, kind))
            .map(|(_, shelf)| shelf)
    }
}
