//! Where the server and its tools both look for the data folder and the token.

use std::env::{self, VarError};
use std::path::Path;

use anyhow::{Context, Result, bail};
use service::ADMIN_TOKEN_FILE;

pub const TOKEN_VARIABLE: &str = "TALLYHOLD_TOKEN";
pub const DEFAULT_DATA: &str = "./tallyhold-data";

/// The token in the environment. An empty one is not set.
pub fn token_variable() -> Result<Option<String>> {
    match env::var(TOKEN_VARIABLE) {
        Ok(text) => Ok(Some(text.trim().to_owned()).filter(|token| !token.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        // That error's own message would quote the token.
        Err(VarError::NotUnicode(_)) => bail!("{TOKEN_VARIABLE} is not text"),
    }
}

/// A token, and where it came from, which is all that a message may say of it.
pub struct Token {
    pub secret: String,
    pub source: String,
}

impl Token {
    /// The one in the environment, or else the admin's in the folder `data`.
    pub fn find(data: &Path) -> Result<Self> {
        if let Some(secret) = token_variable()? {
            return Ok(Self { secret, source: TOKEN_VARIABLE.into() });
        }
        let secret = service::read_admin_token(data).context(
            "no token. Set TALLYHOLD_TOKEN, name the server's folder with --data, or start a \
             server here with `tallyhold serve`",
        )?;
        Ok(Self { secret, source: data.join(ADMIN_TOKEN_FILE).display().to_string() })
    }
}
