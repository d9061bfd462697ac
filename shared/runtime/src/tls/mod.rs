//! TLS from the files in a service's folder, which may be replaced while it runs. A certificate's DNS name is its
//! service's name, so a service is known for what it is at any address.

mod identity;
mod renewable;

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, ensure};
use rustls::{
    ServerConfig,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::CertificateDer,
    server::{ResolvesServerCert, WebPkiClientVerifier, danger::ClientCertVerifier},
    sign::{CertifiedKey, SingleCertAndKey},
};
pub use trustmesh_link::Tls as Client;
use trustmesh_link::tls::{builder, roots, system_authorities};

pub(crate) use self::identity::service_of;
use self::identity::{ByName, pair};
pub use self::renewable::Renewable;
use crate::Service;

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

/// A server that anyone may connect to.
pub fn public_server(certificate: &Path, private_key: &Path) -> Result<Renewable<ServerConfig>> {
    Renewable::new(vec![certificate.into(), private_key.into()], |files| {
        server(WebPkiClientVerifier::no_client_auth(), SingleCertAndKey::from(pair(&files[0], &files[1])?))
    })
}

/// The gateway's server. The files are relative to its folder. A caller that dials the name `gateway` is inside the
/// mesh and trusts only its authority, so it is shown the folder's own certificate instead.
pub fn gateway_server(
    folder: &Path,
    certificate: &Path,
    private_key: &Path,
) -> Result<Renewable<ServerConfig>> {
    let own = vec![folder.join(CERTIFICATE), folder.join(PRIVATE_KEY)];
    let inner = Renewable::new(own, |files| pair(&files[0], &files[1]))?;
    Renewable::new(vec![folder.join(certificate), folder.join(private_key)], move |files| {
        let certificates = ByName { inner: inner.clone(), public: Arc::new(pair(&files[0], &files[1])?) };
        server(WebPkiClientVerifier::no_client_auth(), certificates)
    })
}

/// A server that takes only callers with a certificate from the mesh's authority.
pub fn inner_server(folder: &Path) -> Result<Renewable<ServerConfig>> {
    mutual(folder, |authorities, own| {
        let callers = WebPkiClientVerifier::builder_with_provider(Arc::new(roots(authorities)?), provider());
        server(callers.build()?, own)
    })
}

/// A client that shows this service's certificate, and accepts only that of `peer`.
pub fn inner_client(folder: &Path, peer: Service) -> Result<Client> {
    let config =
        mutual(
            folder,
            |authorities, own| Ok(builder(authorities)?.with_client_cert_resolver(Arc::new(own))),
        )?;
    Ok(Client { config: Arc::new(move || config.current()), name: Some(peer.name()) })
}

/// A client that shows no certificate, and trusts the mesh's authority as well as the system's.
pub fn authority(folder: &Path) -> Result<Client> {
    let config = Renewable::new(vec![folder.join(CA)], |files| {
        Ok(builder([files[0].certificates()?, system_authorities()].concat())?.with_no_client_auth())
    })?;
    Ok(Client { config: Arc::new(move || config.current()), name: None })
}

/// One side of mutual TLS. A certificate that would shut the service out of the mesh is never taken up.
fn mutual<T: Send + Sync + 'static>(
    folder: &Path,
    make: fn(Vec<CertificateDer<'static>>, SingleCertAndKey) -> Result<T>,
) -> Result<Renewable<T>> {
    let first_named = OnceLock::new();
    Renewable::new([CA, CERTIFICATE, PRIVATE_KEY].map(|name| folder.join(name)).into(), move |files| {
        let (authorities, path) = (files[0].certificates()?, files[1].path.display());
        let own: CertifiedKey = pair(&files[1], &files[2])?;
        identity::check_issuer(&own, &roots(authorities.clone())?)
            .with_context(|| format!("{path} is not from an authority in {CA}"))?;
        let named = service_of(own.end_entity_cert()?);
        ensure!(*first_named.get_or_init(|| named) == named, "{path} is now another service's");
        make(authorities, own.into())
    })
}

fn server(
    callers: Arc<dyn ClientCertVerifier>,
    own: impl ResolvesServerCert + 'static,
) -> Result<ServerConfig> {
    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let mut config = builder.with_client_cert_verifier(callers).with_cert_resolver(Arc::new(own));
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}
