//! The mesh's own certificate authority.

mod renewal;

use std::{
    collections::BTreeSet,
    fs::File,
    path::Path,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use trustmesh_runtime::{Service, tls};
use x509_parser::{certificate::X509Certificate, parse_x509_certificate, pem::parse_x509_pem};

use crate::files;

const AUTHORITY_KEY: &str = "ca.key";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const AUTHORITY_DAYS: u32 = 3650;
/// The longest that Apple's platforms accept.
const CERTIFICATE_DAYS: u32 = 825;
const PUBLIC: u32 = 0o644;
const SECRET: u32 = 0o600;

pub struct Authority {
    certificate: Certificate,
    key: KeyPair,
    /// Two writers at once could leave one's key beside the other's certificate.
    _lock: File,
}

impl Authority {
    /// Makes one, and writes its certificate and its key. No service gets the key.
    pub fn create(folder: &Path, mesh: &str) -> Result<Self> {
        let key = KeyPair::generate()?;
        files::write(&folder.join(tls::CA), self_signed(&format!("{mesh} authority"), &key)?.pem)?;
        files::write_secret(&folder.join(AUTHORITY_KEY), key.serialize_pem())?;
        Self::open(folder)
    }

    /// The authority of a deployment's folder.
    pub fn open(folder: &Path) -> Result<Self> {
        let (path, key_path) = (folder.join(tls::CA), folder.join(AUTHORITY_KEY));
        let lock = File::open(&key_path).with_context(|| format!("cannot read {}", key_path.display()))?;
        lock.lock()?;
        let key = keys(&key_path)?.pop();
        let key = key.with_context(|| format!("{} holds no private key in PEM", key_path.display()))?;
        let certificate = Certificate::all_in(&path)?.into_iter().find(|it| it.is_of(&key));
        let certificate = certificate
            .with_context(|| format!("{} holds no certificate of {}", path.display(), key_path.display()))?;
        Ok(Self { certificate, key, _lock: lock })
    }

    /// Writes or replaces a service's certificate. Its first name says which service it is; those that are dialled by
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
        let hosts: BTreeSet<_> = hosts.chain(loopback).filter(|name| *name != service.name()).collect();
        self.add_to(folder)?;
        self.certify(folder, service, hosts.into_iter().map(str::to_owned)).map(drop)
    }

    /// Gives a service a new key, and a certificate for its name and these hosts.
    fn certify(
        &self,
        folder: &Path,
        service: Service,
        hosts: impl IntoIterator<Item = String>,
    ) -> Result<Certificate> {
        let names = [service.name().to_owned()].into_iter().chain(hosts).collect();
        let mut params = params(names, service.name(), CERTIFICATE_DAYS)?;
        params.use_authority_key_identifier_extension = true;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // A world runs strangers' code, and has no business inside.
        if service != Service::BenchmarkWorld {
            params.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth);
        }
        let (key, issuer) =
            (KeyPair::generate()?, Issuer::from_ca_cert_pem(&self.certificate.pem, &self.key)?);
        let certificate = Certificate::from(params.signed_by(&key, &issuer)?);

        // Two files cannot be replaced at once. With both keys in between, the folder is whole wherever this stops.
        let key_path = folder.join(tls::PRIVATE_KEY);
        if let Some(old) = key_in_use(folder) {
            files::replace(&key_path, old.serialize_pem() + &key.serialize_pem(), SECRET)?;
        }
        files::replace(&folder.join(tls::CERTIFICATE), &certificate.pem, PUBLIC)?;
        files::replace(&key_path, key.serialize_pem(), SECRET)?;
        Ok(certificate)
    }

    /// Puts this authority's certificate in a folder's `ca.pem`, in place of an older one and beside any others.
    fn add_to(&self, folder: &Path) -> Result<()> {
        let path = folder.join(tls::CA);
        let trusted = if path.exists() { Certificate::all_in(&path)? } else { Vec::new() };
        if trusted.iter().any(|it| it.der == self.certificate.der) {
            return Ok(());
        }
        let others = trusted.iter().filter(|it| !it.is_of(&self.key));
        files::replace(
            &path,
            [&self.certificate].into_iter().chain(others).map(|it| &*it.pem).collect::<String>(),
            PUBLIC,
        )
    }
}

/// One that is known to parse.
struct Certificate {
    pem: String,
    der: Vec<u8>,
}

impl Certificate {
    fn all_in(path: &Path) -> Result<Vec<Self>> {
        let parse = |pem: String| {
            let der = parse_x509_pem(pem.as_bytes()).ok()?.1.contents;
            parse_x509_certificate(&der).is_ok().then_some(Self { pem, der })
        };
        Ok(sections(path, "CERTIFICATE")?.into_iter().filter_map(parse).collect())
    }

    fn parsed(&self) -> X509Certificate<'_> {
        parse_x509_certificate(&self.der).expect("it was parsed when it was read").1
    }

    fn is_of(&self, key: &KeyPair) -> bool {
        self.parsed().public_key().raw == key.subject_public_key_info()
    }
}

impl From<rcgen::Certificate> for Certificate {
    fn from(made: rcgen::Certificate) -> Self {
        Self { pem: made.pem(), der: made.der().to_vec() }
    }
}

/// The key of a folder's certificate, if the folder has both.
fn key_in_use(folder: &Path) -> Option<KeyPair> {
    let certificate = Certificate::all_in(&folder.join(tls::CERTIFICATE)).ok()?.into_iter().next()?;
    keys(&folder.join(tls::PRIVATE_KEY)).ok()?.into_iter().find(|key| certificate.is_of(key))
}

fn keys(path: &Path) -> Result<Vec<KeyPair>> {
    Ok(sections(path, "PRIVATE KEY")?.iter().filter_map(|pem| KeyPair::from_pem(pem).ok()).collect())
}

/// Each PEM section of one kind, as text.
fn sections(path: &Path, label: &str) -> Result<Vec<String>> {
    let (file, begin, end) =
        (files::read(path)?, format!("-----BEGIN {label}-----"), format!("-----END {label}-----"));
    let text = String::from_utf8_lossy(&file);
    let bodies = text.split(&begin).skip(1).filter_map(|rest| Some(rest.split_once(&end)?.0));
    Ok(bodies.map(|body| format!("{begin}{body}{end}\n")).collect())
}

fn self_signed(name: &str, key: &KeyPair) -> Result<Certificate> {
    let mut params = params(Vec::new(), name, AUTHORITY_DAYS)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    // By default it comes from the key, which an extended authority keeps.
    params.serial_number = Some(rand::random::<u64>().into());
    Ok(params.self_signed(key)?.into())
}

fn params(names: Vec<String>, common_name: &str, days: u32) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = params.not_before + DAY * days;
    Ok(params)
}
