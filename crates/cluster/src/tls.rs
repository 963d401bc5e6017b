//! How nodes know each other: TLS 1.3 in both directions, with one key that the secret yields.

use std::sync::Arc;

use rcgen::{CertificateParams, KeyPair};
use tokio_rustls::rustls::pki_types::{PrivateKeyDer, PrivatePkcs8KeyDer, ServerName};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig, crypto, version};
use tokio_rustls::{TlsAcceptor, TlsConnector};

const NAME: &str = "node.tallyhold.invalid";
/// What stands before the seed in the PKCS #8 form of an Ed25519 key (RFC 8410, section 7).
const KEY_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

pub(crate) struct Tls {
    pub acceptor: TlsAcceptor,
    pub connector: TlsConnector,
    pub name: ServerName<'static>,
}

impl Tls {
    pub fn new(secret: &str) -> Self {
        Self::build(secret).expect("any 32 bytes are an Ed25519 key")
    }

    fn build(secret: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let seed = blake3::derive_key("tallyhold 2027-01-02 cluster key", secret.as_bytes());
        let key = PrivateKeyDer::from(PrivatePkcs8KeyDer::from([KEY_PREFIX, &seed].concat()));
        let certificate =
            CertificateParams::new([NAME.into()])?.self_signed(&KeyPair::try_from(&key)?)?;
        // The certificate is its own authority, and the only one that is trusted.
        let (chain, mut roots) = (vec![certificate.der().clone()], RootCertStore::empty());
        roots.add(chain[0].clone())?;
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, as the manual says")]
        let (roots, provider) = (Arc::new(roots), Arc::new(crypto::ring::default_provider()));
        let clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone());
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&version::TLS13])?
            .with_client_cert_verifier(clients.build()?)
            .with_single_cert(chain.clone(), key.clone_key())?;
        let client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&version::TLS13])?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key)?;
        let (acceptor, connector) = (Arc::new(server).into(), Arc::new(client).into());
        Ok(Self { acceptor, connector, name: NAME.try_into()? })
    }
}
