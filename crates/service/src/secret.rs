//! Making the secret text of a token, and keeping the admin's.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The admin token's file in the data folder.
pub const ADMIN_TOKEN_FILE: &str = "admin.token";

/// No message here may quote the token.
#[derive(Debug, thiserror::Error)]
pub enum AdminTokenError {
    #[error("cannot use the admin token in {}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("the admin token in {place} must be one line of printable ASCII, and not empty")]
    Unusable { place: String },
}

/// 256 random bits. The prefix lets a scanner recognise a token that has leaked.
pub(crate) fn generate() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the operating system supplies random bytes");
    format!("tally_{}", blake3::Hash::from_bytes(bytes))
}

/// The admin token that a server keeps in `data_dir`.
pub fn read_admin_token(data_dir: &Path) -> Result<String, AdminTokenError> {
    let path = data_dir.join(ADMIN_TOKEN_FILE);
    match fs::read_to_string(&path) {
        // Some editors begin a file with a byte order mark.
        Ok(text) => usable(text.trim_start_matches('\u{feff}'), &path.display().to_string()),
        Err(source) => Err(AdminTokenError::File { path, source }),
    }
}

/// Where a server finds the admin token. Not `Debug`, so that the token cannot reach a log.
#[derive(Clone)]
pub struct AdminToken {
    pub given: Option<String>,
    pub data_dir: PathBuf,
}

impl AdminToken {
    /// Whether there is one yet. A cluster's node has none until it has joined.
    pub fn exists(&self) -> bool {
        self.given.is_some() || self.data_dir.join(ADMIN_TOKEN_FILE).exists()
    }

    /// The token that was given, or else the one in the folder, which is made if there is none.
    pub fn get(&self) -> Result<String, AdminTokenError> {
        if let Some(token) = &self.given {
            return usable(token, "TALLYHOLD_TOKEN");
        }
        if !self.exists() {
            self.keep(&generate())?;
        }
        read_admin_token(&self.data_dir)
    }

    /// Writes `token` to the folder, unless one was given.
    pub fn keep(&self, token: &str) -> Result<(), AdminTokenError> {
        let path = self.data_dir.join(ADMIN_TOKEN_FILE);
        let write = || {
            // Only its owner can read a temporary file, and the rename leaves no half a token in a crash.
            let mut file = tempfile::NamedTempFile::new_in(&self.data_dir)?;
            writeln!(file, "{token}")?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            File::open(&self.data_dir)?.sync_all()
        };
        let written = if self.given.is_none() { write() } else { Ok(()) };
        written.map_err(|source| AdminTokenError::File { path, source })
    }
}

/// A token has to fit in an HTTP header.
pub(crate) fn usable(text: &str, place: &str) -> Result<String, AdminTokenError> {
    let token = text.trim();
    if token.is_empty() || !token.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return Err(AdminTokenError::Unusable { place: place.into() });
    }
    Ok(token.into())
}
