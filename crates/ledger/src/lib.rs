//! The rules of the ledger.
//!
//! A [`Ledger`] holds what is current: accounts, balances, open holds and documents. It is a pure
//! state machine. The time is an argument, and the one thing that it asks of the outside is the
//! past of an id, through a [`Book`], which is also where its events go. The same commands at the
//! same times always give the same events.

mod checkpoint;
mod past;
mod postings;
mod read;
mod rules;
mod state;
mod warm;

pub use checkpoint::{Change, Restore};
pub use past::{Book, Past};
pub use read::{AccountView, BalanceView, Books, CustomerView, HoldView, HoldsPage, Listed};
pub use rules::{OPEN_HOLDS_MAX, RULES_VERSION};
pub use state::{Document, Ledger};
pub use warm::WARM_COMMANDS;
