//! Lines that compete for the same postings, of which not all may be booked.
//!
//! Each of them has a case that offers `book`, since any one may be a further payment. But the
//! postings stand for some of them, and booking those too would pay them twice.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use reconcile::plan::{Booked, Cause, Memory, PlanError, Standing};

use super::cases::Difference;
use super::channel::Channel;
use super::decisions::invalid;
use super::{Reconciler, Result, postings};

impl Reconciler {
    /// Refuses to book a line unless other open lines remain for the postings that it may be.
    pub(super) fn check_lines_remain(&self, channel: &Channel, booked: &Difference) -> Result<()> {
        if booked.found.contested().next().is_none() {
            return Ok(());
        }
        let memory = channel.memory()?;
        let mut unclaimed = BTreeMap::new();
        for posting in booked.found.contested() {
            if self.is_unclaimed(posting, booked, &memory)? {
                unclaimed.insert(posting.sequence, true);
            }
        }
        let Some(first) = booked.found.contested().find(|it| unclaimed.contains_key(&it.sequence))
        else {
            return Ok(());
        };

        // That leaves out this case, and any other that is being booked at the same time.
        let mut rivals = self.open_differences_if(&channel.name, |it| it.under_way().is_none())?;
        rivals.retain(|(_, it)| it.found.fitting().any(|it| unclaimed.contains_key(&it.sequence)));
        // A rival may be the only line for some other posting.
        for (_, rival) in &rivals {
            for posting in rival.found.fitting() {
                if let Entry::Vacant(unseen) = unclaimed.entry(posting.sequence) {
                    unseen.insert(self.is_unclaimed(posting, rival, &memory)?);
                }
            }
        }
        if rivals.len() >= unclaimed.values().filter(|it| **it).count() {
            return Ok(());
        }
        Err(invalid(format!(
            "no other line is left for {} or its like, so this one has been paid; match it",
            first.id
        )))
    }

    /// Whether a posting that a case shows is, as things stand now, still without its line.
    fn is_unclaimed(&self, shown: &Booked, case: &Difference, memory: &Memory) -> Result<bool> {
        if memory.line_matched_to(shown.sequence).is_some() || memory.is_kept(shown.sequence) {
            return Ok(false);
        }
        let past = self.0.engine.past(&shown.id).map_err(|it| PlanError::Ledger(it.into()))?;
        let Some(event) = past.owner().filter(|event| past.reversal_of(event).is_none()) else {
            return Ok(false);
        };
        let standing =
            postings::of_event(&event, &case.channel).next().map(|it| memory.standing(&it));
        let Some((Standing::OnStatement, Some(day))) = standing else { return Ok(true) };
        // A statement has the posting of a reference that its lines share. One that another
        // statement had too may well be listed again, if a line has its amount.
        Ok(case.found.cause == Cause::SharedReference
            && (case.days.contains(day) || case.found.fitting().any(|it| it == shown)))
    }
}
