//! What the destination has already, as far as a change event depends on it.

use std::collections::HashMap;

use connect::Fault;
use model::Action;

use super::drafts::{Stamp, Subject};
use crate::{RecordName, Standing};

/// What stands, together with what the messages read so far are about to change. It serves one
/// booking. The default stands for a destination that has nothing.
#[derive(Default)]
pub struct Memory<'s> {
    standing: Option<&'s dyn Standing>,
    details: HashMap<Subject, Option<Stamp>>,
    revisions: HashMap<RecordName, Option<u64>>,
    fault: Option<Fault>,
    /// Some change was left out, because a later one stands.
    pub(crate) gave_way: bool,
}

impl<'s> Memory<'s> {
    pub fn of(standing: &'s dyn Standing) -> Self {
        Self { standing: Some(standing), ..Self::default() }
    }

    /// Looks up, in one call, the records that were asked of `rehearsal`.
    pub fn prepare(&mut self, rehearsal: Memory<'_>) {
        self.look_up(rehearsal.revisions.into_keys().collect());
    }

    /// After a fault, nothing that was read with this memory may be booked.
    pub fn check(&mut self) -> Result<(), Fault> {
        self.fault.take().map_or(Ok(()), Err)
    }

    fn ask<T: Default>(&mut self, ask: impl FnOnce(&dyn Standing) -> Result<T, Fault>) -> T {
        let answer = self.standing.filter(|_| self.fault.is_none()).map(ask).transpose();
        answer.map_err(|fault| self.fault = Some(fault)).ok().flatten().unwrap_or_default()
    }

    fn look_up(&mut self, records: Vec<RecordName>) {
        if !records.is_empty() {
            let mut found = self.ask(|standing| standing.revisions(&records));
            found.resize(records.len(), None);
            self.revisions.extend(records.into_iter().zip(found));
        }
    }

    pub(super) fn revision(&mut self, record: RecordName) -> Option<u64> {
        if !self.revisions.contains_key(&record) {
            self.look_up(vec![record.clone()]);
        }
        self.revisions[&record]
    }

    /// `None` if no change event has set the details that stand.
    pub(super) fn stamp(&mut self, subject: &Subject) -> Option<Stamp> {
        if let Some(known) = self.details.get(subject) {
            return known.clone();
        }
        let update = match subject {
            Subject::Account(account) => {
                Action::UpdateAccount { account, status: None, customers: None }
            }
            Subject::Customer(customer) => Action::UpdateCustomer { customer },
            Subject::Record(_) => return None,
        };
        let stamp = self.ask(|standing| standing.details(&update)).as_deref().and_then(Stamp::read);
        self.details.insert(subject.clone(), stamp.clone());
        stamp
    }

    /// Takes note of what a message sets, once it is sure to be booked.
    pub(crate) fn note(&mut self, drafts: &mut super::Drafts) {
        self.details.extend(drafts.stamps.drain(..).map(|(subject, it)| (subject, Some(it))));
        self.revisions.extend(drafts.revisions.drain(..).map(|(record, it)| (record, Some(it))));
    }
}
