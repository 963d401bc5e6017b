//! The operations that bring one balance into the ledger.
//!
//! A recent payment is booked as the very deposit or withdrawal that its bank would send, so that a
//! resend is a duplicate. The opening amount is the total less those payments.

use model::{Action, Deadline, Decimal, Details, LOAD_KIND, Operation, Time};
use serde::{Deserialize, Serialize};
use service::documents::digest;

pub struct Hold {
    pub id: String,
    pub amount: Decimal,
    pub expires_at: Option<Time>,
}

pub struct Payment {
    /// `channel:reference`.
    pub id: String,
    pub channel: String,
    /// Above zero for money in.
    pub amount: Decimal,
    pub at: Option<Time>,
}

/// A balance that adds up.
pub struct Balance {
    pub line: u64,
    pub account: String,
    pub asset: String,
    /// The total before the payments.
    pub opening: Decimal,
    pub available: Decimal,
    pub overdraft: Option<Decimal>,
    pub holds: Vec<Hold>,
    pub payments: Vec<Payment>,
}

/// The metadata of a balance's first operation, from which a later run knows what this one sent.
#[derive(Serialize, Deserialize)]
pub struct Mark {
    /// See [`Balance::figures`].
    pub figures: String,
    /// The overdraft that the balance is left with.
    pub overdraft: String,
}

impl Balance {
    /// The id of its first operation.
    pub fn id(&self) -> String {
        format!("load-{}", digest(&[&self.account, &self.asset]))
    }

    /// Stands for all that the tables say of its money, in whatever order they say it.
    pub fn figures(&self) -> String {
        let holds = self.holds.iter().map(|hold| format!("hold {} {}", hold.amount, hold.id));
        let payments = self.payments.iter().map(|it| format!("payment {} {}", it.amount, it.id));
        let mut parts: Vec<_> = holds.chain(payments).collect();
        parts.sort_unstable();
        parts.push(self.opening.to_string());
        parts.extend(self.overdraft.map(|limit| limit.to_string()));
        digest(&parts.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Visits its operations in the order in which they must be sent. All money comes in before
    /// any leaves or is frozen, so `available` is never lower on the way than it is at the end.
    pub fn each_operation<E>(
        &self,
        overdraft: Decimal,
        mut visit: impl FnMut(&Operation<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (account, asset, id) = (&*self.account, &*self.asset, self.id());
        let loaded = Details { kind: Some(LOAD_KIND), ..Details::default() };
        let pay = |amount: Decimal, channel| match amount.is_negative() {
            true => Action::Withdraw { account, asset, amount: -amount, channel, if_version: None },
            false => Action::Deposit { account, asset, amount, channel },
        };
        let set_limit = |limit| Action::SetOverdraft { account, asset, limit };

        // An atomic, because only a step may be zero, and a balance of zero needs its mark too.
        let mark = Mark { figures: self.figures(), overdraft: overdraft.to_string() };
        let mark = serde_json::to_string(&mark).expect("text is always JSON");
        let steps = vec![Operation::new("", pay(self.opening.max(Decimal::ZERO), None))];
        let details = Details { metadata: Some(&mark), ..loaded };
        visit(&Operation { id: &id, action: Action::Atomic { steps }, details })?;

        let needs_room = -self.available > overdraft;
        if needs_room || self.overdraft.is_some_and(|limit| !limit.is_zero()) {
            visit(&Operation::new(
                &format!("{id}-room"),
                set_limit(overdraft.max(-self.available)),
            ))?;
        }
        for is_out in [false, true] {
            for payment in self.payments.iter().filter(|it| it.amount.is_negative() == is_out) {
                let action = pay(payment.amount, Some(&payment.channel));
                visit(&Operation {
                    id: &payment.id,
                    action,
                    details: Details { at: payment.at, ..loaded },
                })?;
            }
        }
        if self.opening.is_negative() {
            let (id, action) = (&format!("{id}-debt"), pay(self.opening, None));
            visit(&Operation { id, action, details: loaded })?;
        }
        for &Hold { ref id, amount, expires_at } in &self.holds {
            let deadline = expires_at.map(Deadline::At);
            let action = Action::Freeze { account, asset, amount, deadline, if_version: None };
            visit(&Operation { id, action, details: loaded })?;
        }
        // A debt is no line of credit: once it has been paid back, it cannot be run up again.
        if needs_room || self.overdraft.is_some_and(Decimal::is_zero) {
            visit(&Operation::new(&format!("{id}-limit"), set_limit(overdraft)))?;
        }
        Ok(())
    }
}
