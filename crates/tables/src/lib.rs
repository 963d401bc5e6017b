//! Reads users' tables, as people really save them, and writes tables.
//!
//! The caller lists the [`Role`]s that it wants, the user adds [`TableOptions`], and a [`Table`]
//! yields every line of the file as a [`Row`], a bad row or a note. A role is named by its
//! position in the caller's list.
//!
//! ```
//! use tallyhold_tables::{Item, Role, Source, Table, TableOptions};
//!
//! const ROLES: &[Role] =
//!     &[Role::text("account", &["账号"]).required(), Role::amount("amount", &["金额"]).required()];
//! let source = Source::bytes("Balances\nAccount;Amount\nada;1.234,50 €\nTotal;1.234,50 €\n");
//! let mut table = Table::open(&source, ROLES, &TableOptions::default())?;
//! while let Some(item) = table.next_item()? {
//!     match item {
//!         Item::Row(row) => assert_eq!(row.required_amount(1)?.to_string(), "1234.5"),
//!         Item::Bad(error) => eprintln!("{error}"),
//!         Item::Note(line) => assert_eq!(line.cells[0], "Total"),
//!     }
//! }
//! # Ok::<(), tallyhold_tables::TableError>(())
//! ```
//!
//! Reading has four steps. `format` turns bytes into records of clean cells. `layout` finds the
//! header among the first records. `scan` tells rows from the lines around them. `value` reads a
//! cell in every way that it could be meant, and `convention` picks the way that its column uses.

mod convention;
mod error;
mod format;
mod guard;
mod header;
mod layout;
pub mod limits;
mod loose;
mod open;
mod options;
mod record;
mod role;
mod row;
mod scan;
mod signing;
mod source;
mod table;
mod value;
mod writer;

pub use error::{RowError, TableError};
pub use format::Format;
pub use loose::{TextReader, amounts_in, date_in};
pub use options::{DecimalMark, TableOptions};
pub use record::Line;
pub use role::{Kind, Role};
pub use row::Row;
pub use signing::{Signing, SigningRoles};
pub use source::{Source, SourceReader};
pub use table::{Item, Progress, Table};
pub use value::Stamp;
pub use writer::{Cell, OutputFormat, TableWriter, WriteError};
