//! Ids are used once, for ever.

use model::wire::difference;
use model::{Action, Code, Event, Key, Operation, Problem, Receipt};

use super::{Stop, Transaction};
use crate::{Book, Past};

impl<B: Book> Transaction<'_, B> {
    /// The answer, if the operation's past already decides it. No event comes of that.
    #[inline]
    pub(super) fn seen(
        &mut self,
        operation: &Operation<'_>,
        retry: bool,
    ) -> Result<Option<Receipt>, B::Error> {
        let named = match operation.action {
            Action::Record { account, revision, .. } => {
                return self.seen_record(operation, account, revision);
            }
            Action::DefineAsset { asset, .. } => Key::Asset(asset),
            Action::OpenAccount { account, .. } => Key::Account(account),
            _ => return self.seen_id(operation, retry),
        };
        if !operation.id.is_empty()
            && let Some(receipt) = self.seen_id(operation, retry)?
        {
            return Ok(Some(receipt));
        }
        Ok(self.book.recall(named, 1)?.first().map(|first| {
            let first = first.event();
            repeat(&first, operation, || duplicate(&first))
        }))
    }

    #[inline]
    fn seen_id(
        &mut self,
        operation: &Operation<'_>,
        retry: bool,
    ) -> Result<Option<Receipt>, B::Error> {
        let past = Past::recall(self.book, operation.id)?;
        let is_payment = operation.payment().is_some();
        if !past.is_empty() {
            self.cancelled_early = past.is_cancelled();
            let first = if is_payment {
                past.owner_among(true)
            } else {
                past.owner_among(false).or_else(|| past.owner())
            };
            match first {
                Some(first)
                    if retry
                        && first.refusal.is_some()
                        && (is_payment || past.hold().is_none()) => {}
                Some(first) => return Ok(Some(repeat(&first, operation, || past.receipt(&first)))),
                None if !is_payment && past.hold().is_some() => {
                    return Ok(Some(Err(taken(operation.id)).into()));
                }
                None => {}
            }
        }
        let reserved = if is_payment { Ok(()) } else { self.check_not_reserved(operation.id) };
        Ok(reserved.err().map(|problem| Err(problem).into()))
    }

    fn seen_record(
        &mut self,
        operation: &Operation<'_>,
        account: &str,
        revision: u64,
    ) -> Result<Option<Receipt>, B::Error> {
        let Some(latest) = self.book.recall(Key::Record { account, id: operation.id }, 1)?.pop()
        else {
            return Ok(None);
        };
        let event = latest.event();
        let Some(&Action::Record { revision: standing, .. }) =
            event.operation().map(|first| &first.action)
        else {
            unreachable!("a record's key leads only to records");
        };
        let receipt = match revision.cmp(&standing) {
            std::cmp::Ordering::Less => Some(duplicate(&event)),
            std::cmp::Ordering::Equal => Some(repeat(&event, operation, || duplicate(&event))),
            std::cmp::Ordering::Greater => None,
        };
        drop(event);
        self.replaced = Some(latest);
        Ok(receipt)
    }

    /// Checks that a freeze step may name its hold `id`.
    pub(super) fn claim_for_step(
        &mut self,
        id: &str,
        atomic_id: &str,
    ) -> Result<(), Stop<B::Error>> {
        let past = Past::recall(self.book, id).map_err(Stop::Fault)?;
        let open = self.ledger.holds.find(id).is_some();
        if id == atomic_id || open || past.owner().is_some() || past.hold().is_some() {
            return Err(taken(id).into());
        }
        self.cancelled_early =
            past.is_cancelled() || self.unknown_holds.iter().any(|hold| hold == id);
        Ok(self.check_not_reserved(id)?)
    }

    /// An operation that took a payment's id would make that payment look like a conflict.
    #[inline]
    fn check_not_reserved(&self, id: &str) -> Result<(), Problem> {
        match id.bytes().position(|byte| byte == b':').map(|colon| &id[..colon]) {
            Some(channel) if self.ledger.is_channel(channel) => {
                let rule = "send channel and reference in place of id, or choose another id";
                let message = format!("id {id:?} is kept for a payment through {channel}: {rule}");
                Err(Problem::new(Code::ReservedId, message))
            }
            _ => Ok(()),
        }
    }
}

fn duplicate(first: &Event<'_>) -> Receipt {
    Receipt { duplicate: true, ..first.outcome().into() }
}

/// The first result again, or a conflict that names the field.
fn repeat(first: &Event<'_>, again: &Operation<'_>, same: impl FnOnce() -> Receipt) -> Receipt {
    let first = first.operation().expect("only operations are repeated");
    let Some(field) = difference(first, again) else { return same() };
    let subject = match again.action {
        Action::DefineAsset { asset, .. } if again.id.is_empty() => {
            format!("asset {asset:?} was defined")
        }
        Action::OpenAccount { account, .. } if again.id.is_empty() => {
            format!("account {account:?} was opened")
        }
        _ => format!("id {:?} was first used", again.id),
    };
    Err(Problem::new(Code::IdConflict, format!("{subject} with a different {field}"))).into()
}

fn taken(id: &str) -> Problem {
    Problem::new(Code::IdConflict, format!("id {id:?} already names another operation or hold"))
}
