//! One `[sinks.NAME]` section of the configuration file.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use crate::{Address, Properties};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SinkConfig {
    pub url: Address,
    /// How often a rejected operation is tried in all, before it needs a person.
    #[serde(default = "retries")]
    pub retries: NonZeroU32,
    #[serde(default = "retry_delay", with = "jiff::fmt::serde::unsigned_duration::required")]
    pub retry_delay: Duration,
    /// The sink pauses while this many operations are parked, those that wait included.
    #[serde(default = "parked_max")]
    pub parked_max: NonZeroUsize,
    /// With none, the sink is a mirror.
    #[serde(default)]
    pub rules: Vec<RuleConfig>,
    /// Operations that may change a total without a rule.
    #[serde(default, deserialize_with = "one_or_many")]
    pub ignore: Vec<String>,
    /// Where rules or a stream begin in a target that has no cursor yet.
    #[serde(default)]
    pub start_after: u64,
    /// Whether a MongoDB sink also keeps what a history server reads. It does unless told not to.
    pub history: Option<bool>,
    #[serde(default)]
    pub audit: AuditConfig,
    /// For the client library of a stream.
    #[serde(default)]
    pub properties: Properties,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleConfig {
    pub on: String,
    #[serde(deserialize_with = "one_or_many")]
    pub sql: Vec<String>,
    /// The rule fires only where each of these parameters has this value.
    #[serde(default)]
    pub when: BTreeMap<String, String>,
    #[serde(default)]
    pub allow_no_rows: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AuditConfig {
    /// The time of day at which the sink is audited, and differences become cases.
    pub daily: Option<jiff::civil::Time>,
    /// A query for account, asset, total and optionally frozen.
    pub balances: Option<String>,
    /// A query for the channel, reference, account and amount of one day's payments.
    pub payments: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("sink {sink}: {problem}")]
pub struct ConfigError {
    pub sink: String,
    /// The setting at fault within the sink's section, such as `rules.0.sql.1`. It is empty if the
    /// fault is with the section as a whole.
    pub key: String,
    pub problem: String,
}

/// The `key` and the `problem` of a [`ConfigError`].
pub(crate) type Mistake = (String, String);

fn retries() -> NonZeroU32 {
    const { NonZeroU32::new(10).unwrap() }
}

fn retry_delay() -> Duration {
    Duration::from_secs(30)
}

fn parked_max() -> NonZeroUsize {
    const { NonZeroUsize::new(10_000).unwrap() }
}

/// Reads a string, or a list of them.
pub fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Texts {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Texts::deserialize(deserializer)? {
        Texts::One(text) => vec![text],
        Texts::Many(texts) => texts,
    })
}
