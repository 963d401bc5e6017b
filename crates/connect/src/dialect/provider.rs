//! The cryptography of drivers that set up TLS by themselves.

use super::tls::{self, Trust};

/// Makes the provider of [`tls::client`] the one that rustls uses when it is given none. Left to
/// guess, rustls panics in a build that holds two.
pub(super) fn install() -> Result<(), String> {
    let provider = tls::client(Trust::Anyone)?.crypto_provider().as_ref().clone();
    // This fails only if there is one already.
    drop(provider.install_default());
    Ok(())
}
