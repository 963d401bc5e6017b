//! Configurations that must be refused, and connections that must not be made.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::Value;

use super::broker::Broker;
use super::{deposit, start, status};
use crate::harness::{run, tallyhold};

const SOURCE: &str = "[sources.in]\nbrokers = '127.0.0.1:1'\ntopics = 'a'\n";
const SINK: &str = "[sinks.out]\nurl = 'kafka://127.0.0.1:1/a'\n";

#[test]
fn a_mistake_stops_the_start_and_shows_no_password() {
    let folder = tempfile::TempDir::new().unwrap();
    let sasl = "properties.security.protocol = 'sasl_ssl'\nproperties.sasl.mechanism = 'PLAIN'\n";
    let tls = "properties.security.protocol = 'ssl'\n";
    for (config, cause) in [
        (SOURCE.replace("'a'", "'a b'"), "source in: \"a b\" is no topic's name"),
        (SOURCE.replace("'a'", "[]"), "topics is empty"),
        (SOURCE.replace("127.0.0.1:1", ""), "host:port"),
        (format!("{SOURCE}properties.auto.offset.reset = 'latest'"), "is Tallyhold's to set"),
        (format!("{SOURCE}properties.sasl.password = 'hunter2'"), "does nothing unless"),
        (format!("{SOURCE}{sasl}properties.sasl.pasword = 'hunter2'"), "sasl.pasword"),
        (format!("{SOURCE}{sasl}"), "sasl.username and sasl.password must be set"),
        (format!("{SINK}{tls}properties.ssl.ca.location = 'none.pem'"), "ssl.ca.location"),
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
        std::fs::write(folder.path().join("t.toml"), config).unwrap();
        let mut serve = tallyhold();
        serve.args([
            "serve",
            "--config",
            "t.toml",
            "--listen",
            "127.0.0.1:0",
            "--resp",
            "127.0.0.1:0",
        ]);
        let ran = run(serve.current_dir(&folder), "");
        ran.failure(cause);
        assert!(!ran.stderr.contains("hunter2"), "{ran:?}");
    }
}

#[test]
fn a_source_that_asks_for_tls_reads_nothing_in_plain_text() {
    let broker = Broker::mock();
    broker.send(0, [deposit("ada", 1)]);
    let server = start(&(broker.source() + "properties.security.protocol = 'ssl'"));
    assert_eq!(status(&server, "sources", |source| source["state"] == "down")["messages"], 0);
}

/// The mock cluster has neither TLS nor SASL, so this stands in for a broker as far as the password.
/// It answers ApiVersions and SaslHandshake, and returns the first other request.
fn take_login(listener: &TcpListener, tls: &Arc<rustls::ServerConfig>) -> std::io::Result<Vec<u8>> {
    let connection = rustls::ServerConnection::new(tls.clone()).unwrap();
    let mut stream = rustls::StreamOwned::new(connection, listener.accept()?.0);
    loop {
        let mut length = [0; 4];
        stream.read_exact(&mut length)?;
        let mut request = vec![0; u32::from_be_bytes(length) as usize];
        stream.read_exact(&mut request)?;
        let body: &[u8] = match request[1] {
            // Version 3: no error; SaslHandshake and SaslAuthenticate, versions 0 to 1; no throttle.
            18 => &[0, 0, 3, 0, 17, 0, 0, 0, 1, 0, 0, 36, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0],
            17 => b"\0\0\0\0\0\x01\0\x05PLAIN",
            _ => return Ok(request),
        };
        stream
            .write_all(&[&(4 + body.len() as u32).to_be_bytes(), &request[4..8], body].concat())?;
    }
}

#[test]
fn the_password_goes_over_tls_and_only_to_a_broker_that_is_trusted() {
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(certified.signing_key.serialize_der());
    #[expect(deprecated, reason = "ring is the one provider in the binary")]
    let tls = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    );
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls =
        Arc::new(tls.with_single_cert(vec![certified.cert.der().clone()], key.into()).unwrap());
    let config = |listener: &TcpListener| {
        SOURCE.replace("127.0.0.1:1", &listener.local_addr().unwrap().to_string())
            + "[sources.in.properties]\n'security.protocol' = 'sasl_ssl'\n'sasl.mechanism' = 'PLAIN'\n\
               'sasl.username' = 'app'\n'sasl.password' = 'hunter2'\n"
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut server = start(&config(&listener));
    take_login(&listener, &tls).unwrap_err();
    let is_down = |source: &Value| source["state"] == "down";
    status(&server, "sources", is_down);

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    std::fs::write(server.folder.path().join("ca.pem"), certified.cert.pem()).unwrap();
    super::configure(&mut server, &(config(&listener) + "'ssl.ca.location' = 'ca.pem'"));
    assert!(take_login(&listener, &tls).unwrap().ends_with(b"\0app\0hunter2"));
    assert!(!server.log().contains("hunter2"));
}
