//! Booking what another ledger delivers.

use engine::Engine;
use model::Commands;
use serde::{Deserialize, Serialize};

use super::cursor::{Cursor, Inbox};
use super::parcels::Parcel;
use super::{Member, Split, SplitError, cases, lock};

/// The parcels of all the sender's events between two cursors.
#[derive(Serialize, Deserialize)]
pub(super) struct Delivery {
    pub after: Option<Cursor>,
    pub upto: Cursor,
    /// How far the sender has booked the receiver's own events.
    pub seen: Option<Cursor>,
    pub parcels: Vec<Parcel>,
}

impl Split {
    pub(super) fn inbox(&self, other: &Member) -> Result<Inbox, SplitError> {
        let other = other.name.clone();
        self.0.engine.read(move |ledger| Inbox::read(ledger, &other)).wait()?
    }

    /// Books a delivery that follows on from the cursor, and returns the cursor in any case.
    pub(super) fn receive(
        &self,
        from: &str,
        delivery: &Delivery,
    ) -> Result<Option<Cursor>, SplitError> {
        let ((sender, link), own) = (self.link(from)?, &self.map().own().name);
        if *self.0.is_paused.borrow() {
            let why = format!("{own} is a restored copy, and waits for `tallyhold resume`");
            return Err(SplitError::Unfit(why));
        }
        // A ledger that has lost a refusal could take a payment that has gone back to its payer,
        // and a stranger would send back payments that the true ledger has taken.
        match delivery.seen {
            Some(seen) => drop(seen.place_in(&self.0.engine.view()?, own, from)?),
            None if delivery.parcels.is_empty() => {}
            None => return Err(SplitError::Down(format!("{from} has not yet heard from {own}"))),
        }
        let _turn = lock(&link.receiving);
        let inbox = self.inbox(sender)?;
        if inbox.cursor != delivery.after {
            return Ok(inbox.cursor);
        }
        let mut commands = Commands::new();
        for parcel in &delivery.parcels {
            parcel.book(sender, &mut commands, Commands::push)?;
        }
        Inbox { cursor: Some(delivery.upto), ..inbox }.write(from, &mut commands);
        if commands.as_bytes().len() > Engine::SUBMISSION_BYTES_MAX {
            return Err(SplitError::Unfit("the delivery is too large for one write".into()));
        }
        let receipts = self.0.engine.submit(&sender.channel.as_str().into(), commands)?.receipts;
        for (parcel, receipt) in delivery.parcels.iter().zip(receipts) {
            if let Err(problem) = receipt.outcome {
                cases::open_if_conflict(self, sender, parcel, &problem)?;
            }
        }
        Ok(Some(delivery.upto))
    }

    /// Accepts the history that `other` has now, and has it deliver everything again. What was
    /// booked before is a duplicate. It blocks.
    pub fn rewind(&self, by: &str, other: &str) -> Result<(), SplitError> {
        let _turn = lock(&self.link(other)?.1.receiving);
        let rewound_at = self.0.engine.read(|ledger| ledger.sequence()).wait()?;
        let mut commands = Commands::new();
        Inbox { cursor: None, rewound_at }.write(other, &mut commands);
        self.0.engine.submit(&by.into(), commands)?;
        tracing::warn!(by, ledger = other, "its payments will be delivered again from the start");
        Ok(())
    }
}
