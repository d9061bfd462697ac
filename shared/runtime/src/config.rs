//! A service's folder: `config.toml`, its keys and certificates beside it, and `state/`.

use std::{
    collections::BTreeMap,
    fmt,
    fs::{self, File, TryLockError},
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use trustmesh_protocol::{Key, note::VerifierKey, toml_file};

use crate::{Clock, Link};

/// The services of a mesh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Service {
    /// The log.
    Ledger,
    /// Who is who.
    Registry,
    /// Scores.
    ReputationScoring,
    /// Checks of disclosures.
    DisclosureVerifier,
    /// Seats, decisions and grants.
    Admission,
    /// The public door.
    Gateway,
    /// The world where an agent earns its first receipt.
    BenchmarkWorld,
}

impl Service {
    /// All of them, each after those that it needs.
    pub const ALL: [Self; 7] = [
        Self::Ledger,
        Self::Registry,
        Self::ReputationScoring,
        Self::DisclosureVerifier,
        Self::Admission,
        Self::Gateway,
        Self::BenchmarkWorld,
    ];

    /// The name of its folder, of its certificate and of its spans' service.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ledger => "ledger",
            Self::Registry => "registry",
            Self::ReputationScoring => "reputation-scoring",
            Self::DisclosureVerifier => "disclosure-verifier",
            Self::Admission => "admission",
            Self::Gateway => "gateway",
            Self::BenchmarkWorld => "benchmark-world",
        }
    }

    /// The service of a name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|service| service.name() == name)
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// For a service with no settings of its own.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

/// `config.toml`. It has no `Debug`, since `database` holds a password.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config<Settings> {
    /// The log's verifier key, whose name is the mesh's.
    pub log_key: VerifierKey,
    /// Where to listen.
    pub listen: SocketAddr,
    /// The URL of Postgres, with this service's own role, if it stores anything there.
    pub database: Option<String>,
    /// Added to the system's clock, for rehearsals. Every service of a mesh needs the same.
    #[serde(default, skip_serializing_if = "Clock::is_system")]
    pub clock_offset: Clock,
    /// The URL of each service that this one calls.
    #[serde(default)]
    pub peers: BTreeMap<Service, String>,
    /// This service's own.
    pub settings: Settings,
    /// The folder that this was read from.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl<Settings: DeserializeOwned> Config<Settings> {
    /// Reads the `config.toml` of a folder.
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join("config.toml");
        let config = toml_file::parse(&read(&path)?).map_err(|refusal| refusal.about(path.display()))?;
        Ok(Self { folder: folder.to_owned(), ..config })
    }
}

impl<Settings> Config<Settings> {
    /// The mesh's name.
    pub fn mesh(&self) -> &str {
        self.log_key.name()
    }

    /// The key that this service signs with.
    pub fn key(&self) -> Result<Key> {
        let path = self.folder.join("key.pem");
        Ok(Key::from_pem(&read(&path)?).map_err(|refusal| refusal.about(path.display()))?)
    }

    /// The URL of Postgres.
    pub fn database(&self) -> Result<&str> {
        self.database.as_deref().context("config.toml has no `database`")
    }

    /// A link to another service, over mutual TLS.
    pub fn link(&self, peer: Service) -> Result<Link> {
        let url =
            self.peers.get(&peer).with_context(|| format!("config.toml has no `{peer}` under [peers]"))?;
        Link::inner(url, &self.folder, peer).with_context(|| format!("cannot link to {peer}"))
    }

    /// Claims a file outside Postgres, for as long as this process lives. Replicas that share a folder get
    /// `NAME`, `NAME-2` and so on, and one that starts takes over the first that no other holds.
    pub fn state_file(&self, name: &str) -> Result<PathBuf> {
        let state = self.folder.join("state");
        let unwritable = || format!("cannot write in {}", state.display());
        fs::create_dir_all(&state).with_context(unwritable)?;
        let (mut path, mut replica) = (state.join(name), 1);
        loop {
            let lock = File::create(path.with_extension("lock")).with_context(unwritable)?;
            match lock.try_lock() {
                Ok(()) => {
                    std::mem::forget(lock);
                    return Ok(path);
                }
                Err(TryLockError::WouldBlock) => replica += 1,
                Err(TryLockError::Error(error)) => return Err(error).with_context(unwritable),
            }
            path = state.join(format!("{name}-{replica}"));
        }
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
