//! From a command to its event.
//!
//! [`Ledger::apply`] first asks whether the operation has been seen (`ids`). If not, it runs it
//! (`money`, `holds`, `setup` or `record`) inside a [`Transaction`], which ends in an event or is undone.

mod holds;
mod ids;
mod money;
mod record;
mod refusals;
mod setup;
mod transaction;

use model::{Action, Applied, Code, Command, Operation, Problem, Put, Receipt, Time};
pub(crate) use transaction::Scratch;
use transaction::{Stop, Transaction};

use crate::{Book, Document, Ledger};

/// Rises whenever the same commands could give other events. Every logged batch carries it, so an
/// upgrade after a crash cannot change an answer that was already given.
pub const RULES_VERSION: u16 = 1;

/// Open holds live in memory, at about 160 bytes each.
pub const OPEN_HOLDS_MAX: usize = 50_000_000;

impl Ledger {
    /// Decides one command, booked at `now` and sent by `sender`, and appends its event, if it has
    /// one, to `book`. After an error the ledger must not be used again.
    #[inline]
    pub fn apply<B: Book>(
        &mut self,
        book: &mut B,
        now: Time,
        sender: &str,
        command: &Command<'_>,
    ) -> Result<Receipt, B::Error> {
        let mut transaction = Transaction::new(self, book, now);
        let (done, remembered) = match command {
            Command::Put(put) => (transaction.put(put).map_err(Stop::from), false),
            Command::Operation(operation) | Command::Retry(operation) => {
                let retry = matches!(command, Command::Retry(_));
                if let Some(receipt) = transaction.seen(operation, retry)? {
                    return Ok(receipt);
                }
                (transaction.run(operation), remembers_refusal(operation))
            }
        };
        let outcome = match done {
            Ok(()) => Ok(transaction.commit(sender, Some(command))),
            Err(Stop::Fault(error)) => return Err(error),
            Err(Stop::Refused(problem)) => {
                transaction.refuse(sender, remembered.then_some(command), &problem);
                Err(problem)
            }
        };
        Ok(outcome.into())
    }

    /// Releases up to `limit` holds whose deadline has come, soonest first, each as an event.
    pub fn expire<B: Book>(&mut self, book: &mut B, now: Time, limit: usize) {
        for _ in 0..limit {
            let Some((_, slot)) = self.holds.next_due().filter(|&(due, _)| due <= now) else {
                break;
            };
            let mut transaction = Transaction::new(self, book, now);
            transaction.release_rest(slot);
            let _: Applied = transaction.commit("", None);
        }
    }
}

/// A refusal is kept so that a delayed copy cannot succeed later. But money that has arrived must
/// stay bookable, and a row of history must be importable once its asset has been defined.
fn remembers_refusal(operation: &Operation<'_>) -> bool {
    !matches!(
        operation.action,
        Action::Deposit { .. }
            | Action::Record { .. }
            | Action::DefineAsset { .. }
            | Action::OpenAccount { .. }
    )
}

impl<B: Book> Transaction<'_, B> {
    #[inline]
    fn run(&mut self, operation: &Operation<'_>) -> Result<(), Stop<B::Error>> {
        match operation.action {
            Action::Atomic { ref steps } => self.atomic(operation.id, steps),
            Action::Reverse { of } => self.reverse(of),
            Action::Record { account, row, .. } => {
                Ok(self.record(account, row, &operation.details)?)
            }
            _ if operation.action.is_step() => self.step(operation),
            _ => Ok(self.set_up(operation)?),
        }
    }

    fn put(&mut self, put: &Put<'_>) -> Result<(), Problem> {
        let ledger = &mut *self.ledger;
        let version = ledger.documents.get(put.key).map_or(0, |document| document.version);
        if let Some(expected) = put.if_version.filter(|&expected| expected != version) {
            let message = format!("{} is at version {version}, not {expected}", put.key);
            return Err(Problem::new(Code::VersionMismatch, message));
        }
        match put.body {
            Some(body) => {
                let document = Document { version: self.sequence.0, body: body.into() };
                ledger.documents.insert(put.key.into(), document)
            }
            None => ledger.documents.remove(put.key),
        };
        ledger.documents_changed.insert(put.key.into());
        Ok(())
    }
}
