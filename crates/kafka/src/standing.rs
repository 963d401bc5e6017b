//! Reading what has been booked, as far as a change event depends on it.

use connect::Fault;
use engine::Engine;
use model::{Action, Key};

/// An account, and the id of one of its records.
pub type RecordName = (String, String);

/// Every call may block.
pub trait Standing {
    /// The metadata of the account or customer that `of` updates, if it updates one.
    fn details(&self, of: &Action<'_>) -> Result<Option<Box<str>>, Fault>;

    /// The highest revision of each record, deleted or not.
    fn revisions(&self, records: &[RecordName]) -> Result<Vec<Option<u64>>, Fault>;
}

impl Standing for Engine {
    fn details(&self, of: &Action<'_>) -> Result<Option<Box<str>>, Fault> {
        let standing = match *of {
            Action::UpdateAccount { account, .. } => {
                let account = account.to_owned();
                self.read(move |ledger| ledger.account(&account)?.metadata)
            }
            Action::UpdateCustomer { customer } => {
                let customer = customer.to_owned();
                self.read(move |ledger| ledger.customer(&customer)?.metadata)
            }
            _ => return Ok(None),
        };
        standing.wait().map_err(|error| Fault::outage(&error))
    }

    fn revisions(&self, records: &[RecordName]) -> Result<Vec<Option<u64>>, Fault> {
        fn key((account, id): &RecordName) -> Key<'_> {
            Key::Record { account, id }
        }
        let owned = records.to_vec();
        let search = self.inspect(move |machine| {
            let store = machine.store();
            (store.view([]), Vec::from_iter(owned.iter().map(|record| store.lookup(key(record)))))
        });
        let (view, lookups) = search.wait().map_err(|error| Fault::outage(&error))?;
        let highest = |(record, lookup)| {
            let events = view.recall(lookup, key(record)).map_err(|error| Fault::outage(&error))?;
            let revisions = events.iter().filter_map(|it| match it.event().operation()?.action {
                Action::Record { revision, .. } => Some(revision),
                _ => None,
            });
            Ok(revisions.max())
        };
        records.iter().zip(lookups).map(highest).collect()
    }
}
