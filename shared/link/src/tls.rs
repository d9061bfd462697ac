//! The calling side of TLS.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::{
    ClientConfig, ConfigBuilder, RootCertStore,
    client::WantsClientCert,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, pem::PemObject},
};

/// Whom a channel trusts, and what it shows.
#[derive(Clone)]
pub struct Tls {
    /// Asked again for each connection, so that it can follow renewed certificates.
    pub config: Arc<dyn Fn() -> Arc<ClientConfig> + Send + Sync>,
    /// The name that the server's certificate must have, in place of the URL's host.
    pub name: Option<&'static str>,
}

impl Tls {
    /// Shows no certificate, and trusts the authorities in this PEM; or, with none, the system's.
    pub fn trusting(authorities: Option<&[u8]>) -> Result<Self> {
        let authorities = authorities.map_or_else(|| Ok(system_authorities()), certificates);
        let config = Arc::new(builder(authorities.context("the authority")?)?.with_no_client_auth());
        Ok(Self { config: Arc::new(move || config.clone()), name: None })
    }
}

/// The start of a configuration that trusts these authorities.
pub fn builder(authorities: Vec<CertificateDer<'_>>) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let builder = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    Ok(builder.with_safe_default_protocol_versions()?.with_root_certificates(roots(authorities)?))
}

/// These authorities, of which at least one must be usable.
pub fn roots(authorities: Vec<CertificateDer<'_>>) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities);
    ensure!(!roots.is_empty(), "there is no certificate authority to trust");
    Ok(roots)
}

/// The authorities that the system trusts.
pub fn system_authorities() -> Vec<CertificateDer<'static>> {
    rustls_native_certs::load_native_certs().certs
}

/// The certificates in a PEM file: one or more.
pub fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    sections(pem).context("it does not hold whole certificates in PEM")
}

/// The sections of one kind in a PEM file, if it is whole and has any.
pub fn sections<T: PemObject>(pem: &[u8]) -> Option<Vec<T>> {
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
    T::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|found| !found.is_empty())
}
