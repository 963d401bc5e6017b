//! TLS, the same on both ports.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, ServerConfig};

/// Two PEM files, which may be the same one.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// The server's certificate first, then the rest of its chain.
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read {}", path.display())]
    File { path: PathBuf, source: std::io::Error },
    #[error("{} holds no {wanted} in PEM form", path.display())]
    Pem { path: PathBuf, wanted: &'static str },
    #[error("the TLS certificate and key cannot be used together")]
    Unusable(#[from] rustls::Error),
}

impl Tls {
    /// Reads both files, as a server that starts would.
    pub fn check(&self) -> Result<(), TlsError> {
        self.acceptor().map(drop)
    }

    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor, TlsError> {
        let chain = CertificateDer::pem_file_iter(&self.certificate)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .and_then(|chain| (!chain.is_empty()).then_some(chain).ok_or(pem::Error::NoItemsFound))
            .map_err(unreadable(&self.certificate, "certificate"))?;
        let key = PrivateKeyDer::from_pem_file(&self.key)
            .map_err(unreadable(&self.key, "unencrypted private key"))?;
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, as the manual says")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)?;
        Ok(Arc::new(config).into())
    }
}

/// Drops the parser's own message, which can quote a line of the key.
fn unreadable(path: &Path, wanted: &'static str) -> impl FnOnce(pem::Error) -> TlsError {
    move |error| match error {
        pem::Error::Io(source) => TlsError::File { path: path.into(), source },
        _ => TlsError::Pem { path: path.into(), wanted },
    }
}
