//! What the ledger answers.

use serde::{Deserialize, Serialize};

use crate::{DecimalError, Sequence};

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// Why an operation was refused or invalid. Events store its position, so add at the end.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Code { $($variant,)* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

codes! {
    InsufficientFunds = "insufficient_funds",
    UnknownAccount = "unknown_account",
    UnknownAsset = "unknown_asset",
    UnknownHold = "unknown_hold",
    UnknownOperation = "unknown_operation",
    HoldClosed = "hold_closed",
    HoldExpired = "hold_expired",
    ExceedsHold = "exceeds_hold",
    AccountBlocked = "account_blocked",
    AccountClosed = "account_closed",
    AccountNotEmpty = "account_not_empty",
    NotAChannel = "not_a_channel",
    VersionMismatch = "version_mismatch",
    AlreadyReversed = "already_reversed",
    NotReversible = "not_reversible",
    IdConflict = "id_conflict",
    ReservedId = "reserved_id",
    TooPrecise = "too_precise",
    Overflow = "overflow",
    TooManyHolds = "too_many_holds",
    InvalidJson = "invalid_json",
    UnknownOp = "unknown_op",
    UnknownField = "unknown_field",
    MissingField = "missing_field",
    InvalidField = "invalid_field",
    InvalidAmount = "invalid_amount",
    InvalidTime = "invalid_time",
    TooLarge = "too_large",
    Forbidden = "forbidden",
    WrongLedger = "wrong_ledger",
}

/// A code for programs and a message for people.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub code: Code,
    pub message: Box<str>,
}

impl Problem {
    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into().into() }
    }

    pub(crate) fn missing(field: &str) -> Self {
        Self::new(Code::MissingField, format!("{field} is missing"))
    }

    /// What is wrong with `value`, which was given for the amount `field`.
    pub fn of_amount(field: &str, value: impl std::fmt::Display, error: DecimalError) -> Self {
        let code = match error {
            DecimalError::Malformed => Code::InvalidAmount,
            DecimalError::TooPrecise => Code::TooPrecise,
            DecimalError::Overflow => Code::Overflow,
        };
        Self::new(code, format!("{field} {value} {error}"))
    }

    /// The same problem, placed in an atomic's list of steps.
    pub fn in_step(self, index: usize) -> Self {
        Self::new(self.code, format!("steps[{index}]: {}", self.message))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Applied {
    pub sequence: Sequence,
    /// A cancel named a hold that the ledger had not seen. Its freeze will be refused.
    pub hold_unknown: bool,
}

/// The result of one valid command. It is handed out only once the command is on disk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub outcome: Result<Applied, Problem>,
    /// The operation had been sent before, and this is its first result.
    pub duplicate: bool,
    /// The id of the operation that has reversed it since.
    pub reversed_by: Option<Box<str>>,
}

impl From<Result<Applied, Problem>> for Receipt {
    #[inline]
    fn from(outcome: Result<Applied, Problem>) -> Self {
        Self { outcome, duplicate: false, reversed_by: None }
    }
}
