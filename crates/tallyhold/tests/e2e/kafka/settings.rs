//! Configurations that must be refused.

use crate::harness::{run, tallyhold};

const SOURCE: &str = "[sources.in]\nbrokers = '127.0.0.1:1'\ntopics = 'a'\n";
const SINK: &str = "[sinks.out]\nurl = 'kafka://127.0.0.1:1/a'\n";

/// Checks that neither `serve` nor `check-config` takes `config`, or shows its password.
#[track_caller]
fn refuses(config: &str, cause: &str) {
    let folder = tempfile::TempDir::new().unwrap();
    std::fs::write(folder.path().join("t.toml"), config).unwrap();
    let serve = "serve --config t.toml --listen 127.0.0.1:0 --resp 127.0.0.1:0";
    for command in [serve, "check-config t.toml"] {
        let ran = run(tallyhold().args(command.split(' ')).current_dir(&folder), "");
        ran.failure(cause);
        assert!(!ran.stderr.contains("hunter2"), "{ran:?}");
    }
}

#[test]
fn a_mistake_stops_the_start_and_shows_no_password() {
    let sasl =
        "properties.security.protocol = 'sasl_plaintext'\nproperties.sasl.mechanism = 'PLAIN'\n";
    for (config, cause) in [
        (SOURCE.replace("'a'", "'a b'"), "source in: \"a b\" is no topic's name"),
        (SOURCE.replace("'a'", "[]"), "topics is empty"),
        (SOURCE.replace("127.0.0.1:1", ""), "host:port"),
        (format!("{SOURCE}properties.auto.offset.reset = 'latest'"), "is Tallyhold's to set"),
        (format!("{SOURCE}properties.sasl.password = 'hunter2'"), "does nothing unless"),
        (format!("{SOURCE}{sasl}properties.sasl.pasword = 'hunter2'"), "sasl.pasword"),
        (format!("{SOURCE}{sasl}"), "sasl.username and sasl.password must be set"),
        (format!("{SINK}properties.partitioner = 'random'"), "is Tallyhold's to set"),
        (format!("{SINK}properties.acks = 1"), "`acks` must be set to `all`"),
        (format!("{SINK}audit.daily = '03:00'"), "Kafka takes no rules"),
        (
            format!("{SOURCE}[[sources.in.rules]]\nwhen = '1 +'\nignore = true"),
            "line 4: source in: rule 1: when",
        ),
        (SINK.replace("/a", ""), "kafka://HOST:PORT/TOPIC"),
        (SINK.replace("//", "//app:hunter2@"), "SASL go in its properties"),
    ] {
        refuses(&config, cause);
    }
}

#[test]
#[cfg(not(feature = "kafka-tls"))]
fn a_build_without_tls_says_which_feature_it_lacks() {
    for properties in [
        "security.protocol = 'SSL'",
        "security.protocol = 'sasl_ssl', sasl.mechanism = 'PLAIN', sasl.password = 'hunter2'",
        "security.protocol = 'sasl_plaintext', sasl.mechanism = 'SCRAM-SHA-512'",
        "security.protocol = 'sasl_plaintext', sasl.mechanisms = 'SCRAM-SHA-256'",
        "ssl.ca.location = 'ca.pem'",
        "enable.ssl.certificate.verification = true",
    ] {
        for section in [SOURCE, SINK] {
            refuses(&format!("{section}properties = {{ {properties} }}"), "--features kafka-tls");
        }
    }
}

#[test]
#[cfg(feature = "kafka-tls")]
fn tls_settings_that_cannot_work_stop_the_start() {
    let authority = format!("{SINK}properties.ssl.ca.location = 'none.pem'\n");
    refuses(&authority, "does nothing unless");
    refuses(&format!("{authority}properties.security.protocol = 'ssl'"), "ssl.ca.location failed");
}
