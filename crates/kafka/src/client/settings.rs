//! librdkafka's settings: the user's, among those that the guarantees rest on.

use connect::Properties;
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;

const TOPIC_BYTES_MAX: usize = 249;

type Pairs = &'static [(&'static str, &'static str)];

pub(super) struct Role {
    /// The user may change these.
    defaults: Pairs,
    fixed: Pairs,
}

const COMMON: Pairs = &[
    ("client.id", "tallyhold"),
    ("reconnect.backoff.max.ms", "2000"),
    ("socket.keepalive.enable", "true"),
];

pub(super) const CONSUMER: Role = Role {
    defaults: &[
        ("check.crcs", "true"),
        ("fetch.wait.max.ms", "250"),
        // With the default of a second, the queue runs dry long before the next fetch.
        ("fetch.queue.backoff.ms", "10"),
        ("queued.max.messages.kbytes", "32768"),
        // No group is joined. This only limits how long a commit waits for its coordinator.
        ("session.timeout.ms", "6000"),
    ],
    fixed: &[
        ("enable.auto.commit", "false"),
        ("enable.auto.offset.store", "false"),
        // Any other value would pass over missing messages in silence.
        ("auto.offset.reset", "error"),
        ("isolation.level", "read_committed"),
        ("enable.partition.eof", "false"),
        ("statistics.interval.ms", "500"),
    ],
};

pub(super) const PRODUCER: Role = Role {
    defaults: &[("linger.ms", "2")],
    fixed: &[
        // Together these keep each partition's messages in order and without a gap.
        ("enable.idempotence", "true"),
        ("enable.gapless.guarantee", "true"),
        ("message.timeout.ms", "0"),
        ("delivery.report.only.error", "false"),
        // Java's partitioner, so that other programs can work out where an account's changes are.
        ("partitioner", "murmur2_random"),
    ],
};

/// For the client with which a sink reads back what it has published.
pub(super) const CHECKER: Role = Role {
    defaults: &[("fetch.wait.max.ms", "50"), ("fetch.queue.backoff.ms", "10")],
    fixed: &[
        ("enable.auto.commit", "false"),
        // The broker may have deleted what is asked for.
        ("auto.offset.reset", "earliest"),
        ("enable.partition.eof", "true"),
    ],
};

/// Other names for what is fixed, or is set elsewhere in the configuration.
const RESERVED: [&str; 5] = [
    "bootstrap.servers",
    "metadata.broker.list",
    "delivery.timeout.ms",
    "transactional.id",
    "auto.commit.enable",
];

impl Role {
    pub fn settings(&self, brokers: &str, properties: &Properties) -> Result<ClientConfig, String> {
        if brokers.split(',').any(|broker| broker.trim().is_empty()) {
            return Err("give each broker as host:port, with commas between".into());
        }
        let mut config = ClientConfig::new();
        // librdkafka has two names for this, and would take either.
        let lingers = properties.iter().any(|(name, _)| name == "queue.buffering.max.ms");
        for (name, value) in COMMON.iter().chain(self.defaults) {
            if !(lingers && *name == "linger.ms") {
                config.set(*name, *value);
            }
        }
        for (name, value) in properties.iter() {
            let bare = name.strip_prefix("topic.").unwrap_or(name);
            let differs = |(fixed, own): &(&str, &str)| *fixed == bare && *own != value;
            if RESERVED.contains(&bare) || self.fixed.iter().any(differs) {
                return Err(format!("the property {name} is Tallyhold's to set; leave it out"));
            }
            config.set(name, value);
        }
        for (name, value) in self.fixed {
            config.set(*name, *value);
        }
        config.set("bootstrap.servers", brokers);
        check_security(&config)?;
        config.create_native_config().map_err(describe)?;
        Ok(config)
    }
}

/// librdkafka ignores certificates and passwords that the protocol does not call for, and so
/// would talk in plain text to someone who believes otherwise.
fn check_security(config: &ClientConfig) -> Result<(), String> {
    let protocol = config.get("security.protocol").unwrap_or("plaintext").to_lowercase();
    let mechanism = config.get("sasl.mechanism").or(config.get("sasl.mechanisms"));
    let is_scram = mechanism.is_some_and(|name| name.to_uppercase().starts_with("SCRAM"));
    let has_tls_setting =
        config.config_map().keys().any(|name| name.split('.').any(|it| it == "ssl"));
    if !cfg!(feature = "tls") && (protocol.contains("ssl") || has_tls_setting || is_scram) {
        return Err(
            "this build has no TLS or SCRAM for Kafka; build it with `--features kafka-tls`".into(),
        );
    }
    for (layer, needed) in [("ssl", "ssl or sasl_ssl"), ("sasl", "sasl_ssl or sasl_plaintext")] {
        let mut names = config.config_map().into_keys();
        if let Some(name) = names.find(|name| name.split('.').next() == Some(layer))
            && !protocol.contains(layer)
        {
            return Err(format!("{name} does nothing unless security.protocol is {needed}"));
        }
    }
    if protocol.contains("sasl") && mechanism.is_none() {
        return Err("set sasl.mechanism to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512".into());
    }
    Ok(())
}

/// An error of the settings, without the value, which may be a password under a misspelt name.
pub(super) fn describe(error: KafkaError) -> String {
    match error {
        KafkaError::ClientConfig(_, why, ..) | KafkaError::ClientCreation(why) => why,
        other => other.to_string(),
    }
}

pub(super) fn check_topic(topic: &str) -> Result<(), String> {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if (1..=TOPIC_BYTES_MAX).contains(&topic.len()) && topic.bytes().all(is_legal) {
        return Ok(());
    }
    Err(format!("{topic:?} is no topic's name: those have letters, digits, `.`, `_` and `-`"))
}
