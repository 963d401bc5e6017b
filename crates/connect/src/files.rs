//! Attachments, for a database that keeps files.
//!
//! A file is too large for a transaction, so it is stored first, in a way that does no harm if it
//! is repeated, and the cursor passes its event afterwards.

use std::io::{self, Read};
use std::sync::Arc;

use model::{Put, Time};

/// Tells which of the ledger's documents stand for files. Their form is the service's business.
pub type Files = Arc<dyn Fn(Put<'_>) -> Option<File> + Send + Sync>;

/// Opens a file's content. If that is damaged, an error must come before the end.
pub type Content = Box<dyn Fn() -> io::Result<Box<dyn Read>> + Send + Sync>;

pub struct File {
    /// One id never stands for two contents.
    pub id: String,
    pub name: String,
    pub attached_at: Time,
    /// What it belongs to, and the like.
    pub labels: Vec<(&'static str, String)>,
    pub content: Content,
}
