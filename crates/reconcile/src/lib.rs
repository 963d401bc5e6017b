//! Reads bank statements, and plans how the ledger comes to agree with them.
//!
//! [`read`](mod@read) turns a file in any known format into entries, and checks its totals.
//! [`plan`](mod@plan) compares them with a channel's postings. Neither touches a ledger, a clock
//! or the network; a [`Profile`] holds all that a user may say about either.
//!
//! ```
//! use tallyhold_reconcile::{Listing, Profile, Source};
//!
//! let source = Source::bytes("reference,account,amount,date\nT1,ada,25.50,2026-03-02\n");
//! let profile = Profile::default();
//! let json = serde_json::to_value(Listing::new(&source, &profile)?)?;
//! assert_eq!(json["entries"][0]["amount"], "25.50");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod listing;
pub mod plan;
mod preview;
mod profile;
pub mod read;
mod sum;

pub use listing::Listing;
pub use preview::Preview;
pub use profile::Profile;
pub use tables::{OutputFormat, Source, WriteError};
