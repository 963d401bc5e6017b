//! What ledgers ask of each other. Every call may be made twice, and its reply may be lost.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::audit::Cut;
use super::receive::Delivery;
use super::{Member, Split, SplitError};

/// The path of the one HTTP call that carries them all.
pub const CALLS_PATH: &str = "/v1/split/calls";
/// Rises with any change to the calls that an older ledger would misread.
const VERSION: u32 = 1;
const PATIENCE: Duration = Duration::from_secs(15);
/// An audit reads through whatever has not been delivered.
const AUDIT_PATIENCE: Duration = Duration::from_secs(240);

/// Carries a call to another ledger's [`Split::answer`], and blocks until the reply.
pub trait Wire: Send + Sync {
    /// Fails with [`SplitError::Down`] where waiting may help, else with [`SplitError::Unfit`].
    fn call(&self, ledger: &str, body: &[u8], patience: Duration) -> Result<Vec<u8>, SplitError>;
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Call {
    Cursor,
    Deliver(Box<Delivery>),
    Outcomes(Vec<String>),
    Position,
    Transit(Cut),
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    version: u32,
    from: String,
    to: String,
    layout: String,
    call: Call,
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("calls and replies encode")
}

impl Split {
    /// Asks any ledger, this one too.
    pub(super) fn ask<T: DeserializeOwned>(
        &self,
        whom: &Member,
        call: Call,
    ) -> Result<T, SplitError> {
        let (from, to) = (self.map().own().name.clone(), whom.name.clone());
        let patience = if matches!(call, Call::Transit(_)) { AUDIT_PATIENCE } else { PATIENCE };
        let (is_own, layout) = (from == to, self.map().layout().into());
        let body = encode(&Envelope { version: VERSION, from, to, layout, call });
        let reply = match is_own {
            true => self.answer(&body)?,
            false => self.0.wire.call(&whom.name, &body, patience)?,
        };
        serde_json::from_slice(&reply).map_err(|error| {
            SplitError::Unfit(format!("{} did not answer as a ledger does: {error}", whom.name))
        })
    }

    /// Answers another ledger's call. It blocks.
    pub fn answer(&self, body: &[u8]) -> Result<Vec<u8>, SplitError> {
        let own = &self.map().own().name;
        let unfit = |why: String| Err(SplitError::Unfit(why));
        let Envelope { from, call, .. } = match serde_json::from_slice::<Envelope>(body) {
            Err(error) => return unfit(format!("{own} cannot read the call: {error}")),
            Ok(it) if it.version != VERSION => {
                return unfit(format!("{own} speaks version {VERSION}, not {}", it.version));
            }
            Ok(it) if it.to != *own => {
                return unfit(format!("the address of {} leads to the ledger {own}", it.to));
            }
            Ok(it) if it.layout != self.map().layout() => {
                let rule = "give every ledger the same [split]";
                return unfit(format!(
                    "{} and {own} share out partitions differently; {rule}",
                    it.from
                ));
            }
            Ok(envelope) => envelope,
        };
        Ok(match call {
            Call::Cursor => encode(&self.inbox(self.link(&from)?.0)?.cursor),
            Call::Deliver(delivery) => encode(&self.receive(&from, &delivery)?),
            Call::Outcomes(keys) => encode(&self.outcomes(self.link(&from)?.0, &keys)?),
            Call::Position => encode(&self.position()?),
            Call::Transit(cut) => encode(&self.transit(&cut)?),
        })
    }
}
