//! `[split]` in the configuration file.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;

/// The same on every ledger, but for `ledger`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SplitConfig {
    /// Which of `ledgers` this is.
    pub ledger: String,
    /// How many partitions accounts are hashed into.
    pub partitions: u32,
    /// The accounts and channels of which every ledger has its own.
    #[serde(default)]
    pub local: Vec<String>,
    pub ledgers: BTreeMap<String, LedgerConfig>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LedgerConfig {
    pub partitions: Partitions,
    /// Its HTTP address, or one for each node of its cluster.
    #[serde(deserialize_with = "connect::one_or_many")]
    pub url: Vec<String>,
    /// Its address for the Redis protocol, which refusals then give too.
    pub resp: Option<String>,
    /// What the other ledgers show to it.
    pub token: String,
    /// A PEM file of certificates to trust in place of the public authorities.
    pub ca_cert: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected partitions such as \"0-5\", \"0-2, 8\" or [0, 1, 2]")]
pub enum Partitions {
    One(u32),
    List(Vec<u32>),
    Ranges(String),
}

/// What is wrong, and with which setting below `split`.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct ConfigError {
    pub path: Vec<String>,
    pub problem: String,
}

impl ConfigError {
    pub fn new(path: &[&str], problem: impl Into<String>) -> Self {
        Self { path: path.iter().map(|&key| key.into()).collect(), problem: problem.into() }
    }
}

impl Partitions {
    /// The first and last of each range.
    pub(super) fn ranges(&self) -> Result<Vec<(u32, u32)>, String> {
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let ends = first.trim().parse().ok().zip(last.trim().parse().ok());
            ends.filter(|(first, last)| first <= last)
                .ok_or_else(|| format!("{text:?} is neither a partition nor a range such as 0-5"))
        };
        match self {
            Self::One(only) => Ok(vec![(*only, *only)]),
            Self::List(list) => Ok(list.iter().map(|&it| (it, it)).collect()),
            Self::Ranges(text) => text.split(',').map(range).collect(),
        }
    }
}

/// Leaves out the token.
impl fmt::Debug for LedgerConfig {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("LedgerConfig").field("url", &self.url).finish_non_exhaustive()
    }
}
