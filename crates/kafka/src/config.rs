//! One `[sources.NAME]` section of the configuration file.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use connect::{Properties, one_or_many};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceConfig {
    /// Each is `host:port`, or several with commas between.
    #[serde(deserialize_with = "one_or_many")]
    pub brokers: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub topics: Vec<String>,
    /// Where offsets are committed for lag tools. `tallyhold-NAME` by default.
    pub group: Option<String>,
    #[serde(default)]
    pub format: Format,
    /// With none, each message is an operation or a list of them.
    #[serde(default)]
    pub rules: Vec<RuleConfig>,
    /// The zone of dates and times that have no offset. The server's by default.
    pub timezone: Option<String>,
    /// Messages with an earlier timestamp are passed over.
    pub start_at: Option<jiff::Timestamp>,
    /// Ranks a Debezium snapshot's rows by their place in the log, and not below every change.
    #[serde(default)]
    pub snapshots_replace: bool,
    /// On a split ledger, reads every partition and not only the ledger's own.
    #[serde(default)]
    pub all_partitions: bool,
    /// The source pauses while this many cases of messages are open.
    #[serde(default = "cases_max")]
    pub cases_max: NonZeroUsize,
    /// For librdkafka, such as those of TLS and SASL.
    #[serde(default)]
    pub properties: Properties,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Json,
    Debezium,
}

/// What becomes of the messages that match. The first rule that matches is the only one used.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleConfig {
    pub topic: Option<String>,
    /// The table of a Debezium event.
    pub table: Option<String>,
    /// A table of fields and their values, or an expression.
    pub when: Option<Value>,
    /// How fields are encoded, where no schema says.
    #[serde(default)]
    pub types: BTreeMap<String, String>,
    /// Names for expressions.
    #[serde(default, rename = "let")]
    pub names: BTreeMap<String, String>,
    /// An expression that rises with each change of a row, in place of Debezium's log position.
    pub revision: Option<String>,
    /// The template of one operation, or a list of them.
    pub operation: Option<Value>,
    #[serde(default)]
    pub ignore: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("source {name}: {problem}")]
pub struct ConfigError {
    pub name: String,
    /// The setting at fault within the source's section, or empty.
    pub key: String,
    pub problem: String,
}

/// The `key` and the `problem` of a [`ConfigError`].
pub type Mistake = (String, String);

fn cases_max() -> NonZeroUsize {
    const { NonZeroUsize::new(100_000).unwrap() }
}

impl SourceConfig {
    pub(crate) fn group_of(&self, source: &str) -> String {
        self.group.clone().unwrap_or_else(|| format!("tallyhold-{source}"))
    }
}
