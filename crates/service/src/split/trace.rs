//! Where one operation's payments to other ledgers have got to.

use model::{Code, Problem};
use serde::{Deserialize, Serialize};

use super::calls::Call;
use super::parcels::{self, Found, Parcel};
use super::{Member, Split, SplitError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PaymentState {
    OnItsWay,
    Arrived,
    /// The payee's ledger has refused it, for good.
    Returning,
    Returned,
    /// It has come back, and the payer's account did not take it. It has a case.
    Stranded,
    /// The payee's ledger cannot be asked.
    Unknown,
}

impl PaymentState {
    /// For people.
    pub fn name(self) -> &'static str {
        match self {
            Self::OnItsWay => "on its way",
            Self::Arrived => "arrived",
            Self::Returning => "returning",
            Self::Returned => "returned",
            Self::Stranded => "stranded",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Payment {
    pub state: PaymentState,
    pub from: String,
    pub to: String,
    /// The payee's.
    pub ledger: String,
    pub asset: String,
    pub amount: String,
    /// Why it was refused, or why its state is unknown.
    pub reason: Option<String>,
}

/// What a receiver has done with a parcel: nothing yet, taken it, or refused it for a reason.
type Outcome = Option<Result<(), String>>;

impl Split {
    /// The payments to other ledgers that the operation `id` made. It blocks.
    pub fn trace(&self, id: &str) -> Result<Vec<Payment>, SplitError> {
        let unknown =
            || Problem::new(Code::UnknownOperation, format!("there is no operation {id}"));
        let (found, mut payments) = (self.0.engine.operation(id)?.ok_or_else(unknown)?, Vec::new());
        for other in self.map().others() {
            let owed = parcels::read(&found.event.event(), other).into_iter();
            let sent = owed.filter_map(|found| match found {
                Found::Owed(parcel) if !parcel.is_return() => Some(parcel),
                _ => None,
            });
            payments.extend(self.follow(other, sent.collect())?);
        }
        Ok(payments)
    }

    fn follow(&self, other: &Member, sent: Vec<Parcel>) -> Result<Vec<Payment>, SplitError> {
        if sent.is_empty() {
            return Ok(Vec::new());
        }
        let keys = sent.iter().map(|parcel| parcel.key.clone()).collect();
        let there: Result<Vec<Outcome>, _> = self.ask(other, Call::Outcomes(keys));
        let mut payments = Vec::new();
        for (index, parcel) in sent.into_iter().enumerate() {
            let back = self.0.engine.operation(&other.id_of(&parcel.key_of_return()))?;
            let (state, reason) = match (back, there.as_ref().map(|all| all.get(index))) {
                (Some(back), _) => {
                    let event = back.event.event();
                    let reason = event.operation().and_then(|it| it.details.memo).map(Into::into);
                    match back.receipt.outcome {
                        Ok(_) => (PaymentState::Returned, reason),
                        Err(_) => (PaymentState::Stranded, reason),
                    }
                }
                (None, Ok(Some(Some(Ok(()))))) => (PaymentState::Arrived, None),
                (None, Ok(Some(Some(Err(why))))) => (PaymentState::Returning, Some(why.clone())),
                (None, Ok(_)) => (PaymentState::OnItsWay, None),
                (None, Err(error)) => (PaymentState::Unknown, Some(error.to_string())),
            };
            let (Parcel { from, to, asset, amount, .. }, ledger) = (parcel, other.name.clone());
            payments.push(Payment { state, from, to, ledger, asset, amount, reason });
        }
        Ok(payments)
    }

    pub(super) fn outcomes(
        &self,
        sender: &Member,
        keys: &[String],
    ) -> Result<Vec<Outcome>, SplitError> {
        let tell = |Problem { code, message }| format!("{}: {message}", code.name());
        let outcome = |key: &String| {
            let found = self.0.engine.operation(&sender.id_of(key))?;
            Ok(found.map(|found| found.receipt.outcome.map(drop).map_err(tell)))
        };
        keys.iter().map(outcome).collect()
    }
}
