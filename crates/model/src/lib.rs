//! Amounts, ids, operations and events: the vocabulary that every other crate shares.
//!
//! An [`Operation`] is what a caller asks for, and an [`Event`] is what came of it. Both borrow
//! their text from the bytes that they were read from, so the write path allocates nothing for
//! each operation. Their serde form is the *stored* form: changing the order of a field or variant
//! changes the data format. What outside programs send and see is kept apart, in [`wire`].

mod amount;
mod check;
mod command;
mod encode;
mod event;
pub mod metadata;
mod operation;
mod payment;
mod posting;
mod receipt;
mod time;
pub mod wire;

pub use amount::{Amount, Decimal, DecimalError, Money, SCALE_MAX};
pub use check::{
    CUSTOMERS_MAX, DOCUMENT_BYTES_MAX, MEMO_BYTES_MAX, METADATA_BYTES_MAX, METADATA_DEPTH_MAX,
    NAME_BYTES_MAX, STEPS_MAX, check_name,
};
pub use command::{Command, Commands, Put, decode_commands, decode_some};
pub use encode::encode;
pub use event::{
    Effect, Event, EventBytes, HoldRecord, HoldState, Key, Movement, NewEvent, Note, Position,
    Refusal, Sequence,
};
pub use operation::{
    Action, Deadline, Details, LEDGER_PREFIX, LOAD_KIND, Operation, Record, Release, Status, WORLD,
};
pub use payment::Payment;
pub use posting::{BalanceNumber, Lane, NameNumber, Posting, Stream};
pub use receipt::{Applied, Code, Problem, Receipt};
pub use time::Time;
