//! TLS, and refusing to go without it.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;

use rcgen::Certificate;
use tallyhold_server::{BindError, Listen, Tls};
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::client::Client;
use crate::harness::{Running, any_port, connect};

fn certify(folder: &Path, name: &str) -> (Tls, Certificate) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let path = |kind| folder.join(format!("{name}.{kind}"));
    let tls = Tls { certificate: path("crt"), key: path("key") };
    fs::write(&tls.certificate, made.cert.pem()).unwrap();
    fs::write(&tls.key, made.signing_key.serialize_pem()).unwrap();
    (tls, made.cert)
}

fn secure(address: SocketAddr, trusted: &Certificate) -> StreamOwned<ClientConnection, TcpStream> {
    let mut roots = RootCertStore::empty();
    roots.add(trusted.der().clone()).unwrap();
    #[expect(deprecated, reason = "it is the provider that the server uses")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_root_certificates(roots).with_no_client_auth();
    let session = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap());
    StreamOwned::new(session.unwrap(), connect(address))
}

#[test]
fn both_ports_speak_tls_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let (tls, certificate) = certify(folder.path(), "server");
    let server = Running::start(Listen { tls: Some(tls), ..any_port() }).unwrap();
    let _never_shakes_hands = connect(server.http);

    let stream = secure(server.http, &certificate);
    let mut client = Client { stream, token: server.admin_token.clone() };
    assert_eq!(client.get("/v1/whoami").ok()["role"], "admin");

    let mut redis = secure(server.resp, &certificate);
    redis.write_all(b"*2\r\n$4\r\nAUTH\r\n$5\r\nwrong\r\n").unwrap();
    let mut first = [0];
    redis.read_exact(&mut first).unwrap();
    assert_eq!(&first, b"-");

    let mut plain = server.admin();
    plain.send("GET", "/healthz", "");
    const TLS_ALERT: u8 = 21;
    plain.stream.read_exact(&mut first).unwrap();
    assert_eq!(first, [TLS_ALERT]);
}

#[test]
fn a_bad_certificate_or_key_is_named_and_never_quoted() {
    let folder = tempfile::tempdir().unwrap();
    let ((one, _), (other, _)) = (certify(folder.path(), "one"), certify(folder.path(), "other"));
    let cut = folder.path().join("cut.key");
    fs::write(&cut, "-----BEGIN SECRET WORDS\n").unwrap();
    for (tls, named) in [
        (Tls { key: folder.path().join("lost.key"), ..one.clone() }, "lost.key"),
        (Tls { certificate: one.key.clone(), ..one.clone() }, "one.key holds no certificate"),
        (Tls { key: cut, ..one.clone() }, "cut.key holds no unencrypted private key"),
        (Tls { key: other.key, ..one }, "cannot be used together"),
    ] {
        let error = Running::start(Listen { tls: Some(tls), ..any_port() }).err().unwrap();
        assert!(error.to_string().contains(named), "{error}");
        assert!(!format!("{error:?}").contains("SECRET"));
    }
}

#[test]
fn neither_port_goes_beyond_loopback_in_plain_text() {
    let all = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0));
    for listen in [Listen { http: all, ..any_port() }, Listen { resp: all, ..any_port() }] {
        assert!(matches!(Running::start(listen), Err(BindError::PlainText(at)) if at == all));
    }
}
