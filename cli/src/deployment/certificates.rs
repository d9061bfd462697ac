//! The mesh's own certificate authority.

use std::{path::Path, time::SystemTime};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use trustmesh_runtime::{Service, tls};

use crate::files;

const DAY: std::time::Duration = std::time::Duration::from_secs(24 * 60 * 60);
const AUTHORITY_DAYS: u32 = 3650;
/// The longest that Apple's platforms accept.
const CERTIFICATE_DAYS: u32 = 825;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// Makes one, and writes its certificate and its key. No service gets the key.
    pub fn create(folder: &Path, mesh: &str) -> Result<Self> {
        let mut params = params(Vec::new(), &format!("{mesh} authority"), AUTHORITY_DAYS)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        files::write(&folder.join(tls::CA), authority.pem())?;
        files::write_secret(&folder.join("ca.key"), authority.key().serialize_pem())?;
        Ok(Self(authority))
    }

    /// Writes a service's certificate. Its first name says which service it is; those that are dialled by
    /// address also name their hosts, the first of `addresses` and, for the gateway, all.
    pub fn issue(&self, folder: &Path, service: Service, addresses: &[&str]) -> Result<()> {
        let dialled = match service {
            Service::Gateway => addresses,
            Service::BenchmarkWorld => &addresses[..1],
            _ => &[],
        };
        let hosts = dialled.iter().map(|address| {
            address.rsplit_once(':').map_or(*address, |(host, _)| host).trim_matches(['[', ']'])
        });
        let loopback = ["localhost", "127.0.0.1"].into_iter().filter(|_| service == Service::Gateway);
        let mut names: Vec<_> = hosts
            .chain(loopback)
            .filter(|name| *name != service.name())
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect();
        names.insert(0, service.name());

        let mut params =
            params(names.into_iter().map(str::to_owned).collect(), service.name(), CERTIFICATE_DAYS)?;
        params.use_authority_key_identifier_extension = true;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // A world runs strangers' code, and has no business inside.
        if service != Service::BenchmarkWorld {
            params.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth);
        }
        let key = KeyPair::generate()?;
        files::write(&folder.join(tls::CA), self.0.pem())?;
        files::write(&folder.join(tls::CERTIFICATE), params.signed_by(&key, &self.0)?.pem())?;
        files::write_secret(&folder.join(tls::PRIVATE_KEY), key.serialize_pem())
    }
}

fn params(names: Vec<String>, common_name: &str, days: u32) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = params.not_before + DAY * days;
    Ok(params)
}
