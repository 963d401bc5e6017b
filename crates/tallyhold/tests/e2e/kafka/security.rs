//! Messages in and out through TLS and SASL. All but plain SASL need the feature `kafka-tls`.

use std::sync::Arc;

use super::broker::Broker;
use super::front::{Front, PASSWORD, USER};
use super::{configure, deposit, published, read, start, status};
use crate::harness::Server;

/// A source and a sink, each with a front before its brokers. One deposit waits to be read.
struct Site {
    brokers: [Broker; 2],
    fronts: [Front; 2],
    server: Server,
}

impl Site {
    fn new(tls: Option<&Arc<rustls::ServerConfig>>, mechanism: Option<&'static str>) -> Self {
        let brokers = [Broker::mock(), Broker::mock()];
        brokers[0].send(1, [deposit("ada", 7)]);
        let fronts = brokers.each_ref().map(|broker| Front::new(broker, tls.cloned(), mechanism));
        Self { brokers, fronts, server: start("") }
    }

    fn connect(&mut self, properties: &str) {
        let sections = [self.brokers[0].source(), self.brokers[1].sink()];
        let behind = |at: usize| {
            let section = sections[at].replace(&self.brokers[at].address, &self.fronts[at].address);
            format!("{section}properties = {{ {properties} }}\n")
        };
        configure(&mut self.server, &(behind(0) + &behind(1)));
    }

    #[track_caller]
    fn fails(&mut self, properties: &str, cause: &str) {
        self.connect(properties);
        for list in ["sources", "sinks"] {
            let end = status(&self.server, list, |it| it["error"].to_string().contains(cause));
            assert_eq!(end["state"], "down");
        }
        assert_eq!(self.server.usd("ada"), "0.00 0.00 0.00");
    }

    #[track_caller]
    fn moves_messages(&mut self, properties: &str) {
        self.connect(properties);
        read(&self.server, 1);
        published(&self.server);
        self.brokers[0].committed(1);
        assert_eq!(self.brokers[1].check_versions("ada", 1)["total"], "7.00");
        assert!(!self.server.log().contains(PASSWORD));
    }

    #[track_caller]
    fn needs_the_password(&mut self, properties: &str) {
        let with = |password| {
            format!("{properties}, sasl.username = '{USER}', sasl.password = '{password}'")
        };
        self.fails(&with("guess"), "SASL authentication error: wrong password");
        self.moves_messages(&with(PASSWORD));
    }
}

#[test]
fn sasl_plain_needs_no_feature() {
    Site::new(None, Some("PLAIN"))
        .needs_the_password("security.protocol = 'sasl_plaintext', sasl.mechanism = 'PLAIN'");
}

#[cfg(feature = "kafka-tls")]
mod tls {
    use rustls::pki_types::PrivatePkcs8KeyDer;
    use rustls::server::WebPkiClientVerifier;

    use super::*;

    const TRUST: &str = "ssl.ca.location = 'broker.pem'";

    /// Its fronts have a certificate for `host`. The server's folder has that, and the certificates
    /// and keys of a `client` and a `stranger`.
    fn site(host: &str, wants_certificate: bool, mechanism: Option<&'static str>) -> Site {
        let made = [host, "client", "127.0.0.1"]
            .map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
        let [broker, client, _] = &made;
        #[expect(deprecated, reason = "ring is the one provider in the binary")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut clients = rustls::RootCertStore::empty();
        clients.add(client.cert.der().clone()).unwrap();
        let clients = match wants_certificate {
            true => WebPkiClientVerifier::builder_with_provider(clients.into(), provider.clone())
                .build()
                .unwrap(),
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let tls = rustls::ServerConfig::builder_with_provider(provider);
        let tls =
            tls.with_safe_default_protocol_versions().unwrap().with_client_cert_verifier(clients);
        let key = PrivatePkcs8KeyDer::from(broker.signing_key.serialize_der());
        let tls = tls.with_single_cert(vec![broker.cert.der().clone()], key.into()).unwrap();
        let site = Site::new(Some(&tls.into()), mechanism);
        for (name, made) in ["broker", "client", "stranger"].into_iter().zip(made) {
            let path = site.server.folder.path().join(name);
            std::fs::write(path.with_extension("pem"), made.cert.pem()).unwrap();
            std::fs::write(path.with_extension("key"), made.signing_key.serialize_pem()).unwrap();
        }
        site
    }

    fn log_in(mechanism: &'static str) {
        site("127.0.0.1", false, Some(mechanism)).needs_the_password(&format!(
            "security.protocol = 'sasl_ssl', {TRUST}, sasl.mechanism = '{mechanism}'"
        ));
    }

    #[test]
    fn plain_moves_messages_with_the_right_password_only() {
        log_in("PLAIN");
    }

    #[test]
    fn scram_sha_256_moves_messages_with_the_right_password_only() {
        log_in("SCRAM-SHA-256");
    }

    #[test]
    fn scram_sha_512_moves_messages_with_the_right_password_only() {
        log_in("SCRAM-SHA-512");
    }

    #[test]
    fn a_client_certificate_moves_messages() {
        let mut site = site("127.0.0.1", true, None);
        let tls = format!("security.protocol = 'ssl', {TRUST}");
        site.fails(&tls, "certificate required");
        let files = "ssl.certificate.location = 'client.pem', ssl.key.location = 'client.key'";
        site.moves_messages(&format!("{tls}, {files}"));
    }

    #[test]
    fn a_broker_of_another_authority_or_name_never_sees_the_password() {
        for (host, authority) in [("127.0.0.1", "stranger.pem"), ("other.example", "broker.pem")] {
            let mut site = site(host, false, Some("PLAIN"));
            let properties = format!(
                "security.protocol = 'sasl_ssl', ssl.ca.location = '{authority}', \
                 sasl.mechanism = 'PLAIN', sasl.username = '{USER}', sasl.password = '{PASSWORD}'"
            );
            site.fails(&properties, "certificate verify failed");
            assert_eq!(site.fronts.each_ref().map(Front::logins_tried), [0, 0]);
        }
    }

    #[test]
    fn nothing_is_read_or_sent_in_plain_text_instead() {
        Site::new(None, None).fails("security.protocol = 'ssl'", "SSL handshake");
    }
}
