//! Operations as outside programs write and read them.
//!
//! Every source, whether JSON, a Redis command or a row of a file, fills in [`Fields`], so there is
//! one place where text becomes an [`Operation`](crate::Operation). [`OperationJson`] goes back.

mod compare;
mod fields;
mod json;
mod parse;
mod show;

pub use bumpalo::Bump as Arena;
pub use compare::difference;
pub use fields::{Field, Fields};
pub use json::{Shape, read_json, read_object};
pub use show::{OperationJson, Value, visit_fields};
