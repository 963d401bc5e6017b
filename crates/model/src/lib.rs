//! Amounts, ids, operations and events: the vocabulary that every other crate shares.

mod amount;
mod time;

pub use amount::{Amount, Decimal, DecimalError, Money, SCALE_MAX};
pub use time::Time;
