//! A certificate and its key, checked before they are shown to anyone.

use std::{fmt, sync::Arc};

use anyhow::{Context, Result, ensure};
use rustls::{
    RootCertStore,
    client::verify_server_cert_signed_by_trust_anchor,
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime},
    server::{ClientHello, ParsedCertificate, ResolvesServerCert},
    sign::CertifiedKey,
};
use trustmesh_link::tls::sections;
use x509_parser::{extensions::GeneralName, parse_x509_certificate};

use super::{Renewable, provider, renewable::File};
use crate::Service;

/// A certificate that is valid now, with its own key. During a renewal the key's file holds the old and the new.
pub fn pair(certificate: &File, key: &File) -> Result<CertifiedKey> {
    let (chain, path, key_path) =
        (certificate.certificates()?, certificate.path.display(), key.path.display());
    let (_, parsed) = parse_x509_certificate(&chain[0]).with_context(|| path.to_string())?;
    let validity = parsed.validity();
    ensure!(
        validity.is_valid(),
        "{path} is valid only from {} to {}; renew it",
        validity.not_before,
        validity.not_after
    );
    let keys = sections::<PrivateKeyDer>(&key.contents);
    let keys = keys.with_context(|| format!("{key_path} holds no private key in PEM"))?;
    let own = keys.into_iter().find_map(|key| CertifiedKey::from_der(chain.clone(), key, &provider()).ok());
    own.with_context(|| format!("{key_path} does not hold the key of {path}"))
}

/// Checks that peers with the same authorities will accept a certificate.
pub fn check_issuer(pair: &CertifiedKey, authorities: &RootCertStore) -> Result<(), rustls::Error> {
    let (own, algorithms) = (pair.end_entity_cert()?, provider().signature_verification_algorithms.all);
    let own = ParsedCertificate::try_from(own)?;
    verify_server_cert_signed_by_trust_anchor(&own, authorities, &pair.cert[1..], UnixTime::now(), algorithms)
}

/// The service that a verified certificate names first.
pub fn service_of(certificate: &CertificateDer<'_>) -> Option<Service> {
    let (_, certificate) = parse_x509_certificate(certificate).ok()?;
    match certificate.subject_alternative_name().ok()??.value.general_names.first()? {
        GeneralName::DNSName(name) => Service::named(name),
        _ => None,
    }
}

/// Shows the mesh's own certificate to a caller that asks for the gateway by its name inside the mesh.
pub struct ByName {
    pub inner: Renewable<CertifiedKey>,
    pub public: Arc<CertifiedKey>,
}

impl ResolvesServerCert for ByName {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let inside = hello.server_name() == Some(Service::Gateway.name());
        Some(if inside { self.inner.current() } else { self.public.clone() })
    }
}

impl fmt::Debug for ByName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ByName").finish_non_exhaustive()
    }
}
