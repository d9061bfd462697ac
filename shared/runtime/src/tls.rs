//! TLS from the files in a service's folder. A certificate's DNS name is its service's name, so a service is
//! known for what it is at any address.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use rustls::{
    ConfigBuilder, RootCertStore, ServerConfig, WantsVerifier,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};
use x509_parser::{extensions::GeneralName, parse_x509_certificate};

use crate::{Service, config::read};

/// The mesh's certificate authority.
pub const CA: &str = "ca.pem";
/// The service's certificate chain.
pub const CERTIFICATE: &str = "tls.pem";
/// Its private key.
pub const PRIVATE_KEY: &str = "tls.key";

/// Chooses rustls's cryptography. Call it before any other use of TLS.
pub fn install_provider() {
    aws_lc_rs::default_provider().install_default().ok();
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

fn builder() -> Result<ConfigBuilder<ServerConfig, WantsVerifier>> {
    Ok(ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?)
}

/// A server that anyone may connect to.
pub fn public_server(certificate: &Path, private_key: &Path) -> Result<ServerConfig> {
    server(builder()?.with_no_client_auth(), certificate, private_key)
}

/// A server that takes only callers with a certificate from the mesh's authority.
pub fn inner_server(folder: &Path) -> Result<ServerConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(&folder.join(CA))?);
    let callers = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider()).build()?;
    server(
        builder()?.with_client_cert_verifier(callers),
        &folder.join(CERTIFICATE),
        &folder.join(PRIVATE_KEY),
    )
}

/// A client that shows this service's certificate, and accepts only that of `peer`.
pub fn inner_client(folder: &Path, peer: Service) -> Result<ClientTlsConfig> {
    let identity = Identity::from_pem(read(&folder.join(CERTIFICATE))?, read(&folder.join(PRIVATE_KEY))?);
    Ok(ClientTlsConfig::new().ca_certificate(authority(folder)?).identity(identity).domain_name(peer.name()))
}

/// The mesh's certificate authority.
pub fn authority(folder: &Path) -> Result<Certificate> {
    read(&folder.join(CA)).map(Certificate::from_pem)
}

/// The service that a verified certificate names first.
pub(crate) fn service_of(certificate: &CertificateDer<'_>) -> Option<Service> {
    let (_, certificate) = parse_x509_certificate(certificate).ok()?;
    match certificate.subject_alternative_name().ok()??.value.general_names.first()? {
        GeneralName::DNSName(name) => Service::named(name),
        _ => None,
    }
}

fn server(
    builder: ConfigBuilder<ServerConfig, rustls::server::WantsServerCert>,
    certificate: &Path,
    private_key: &Path,
) -> Result<ServerConfig> {
    let key = PrivateKeyDer::from_pem_slice(&read(private_key)?);
    let key = key.ok().with_context(|| format!("{} holds no private key in PEM", private_key.display()))?;
    let mut config = builder.with_single_cert(certificates(certificate)?, key)?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<_, _>>();
    certificates.with_context(|| format!("{} holds no certificates in PEM", path.display()))
}
