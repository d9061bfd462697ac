//! A deployment's folder: one folder for each service with only its own secrets, and the admin's files beside them.

mod certificates;
mod provision;
mod world;

use std::{
    collections::BTreeMap,
    fs,
    net::SocketAddr,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use trustmesh_protocol::{
    Key, Reason,
    documents::{Genesis, Policy, Stage},
    note::VerifierKey,
    toml_file,
};
use trustmesh_runtime::{Clock, Config, NoSettings, Service, tls};
use trustmesh_sdk::{Client, Options};

pub use self::world::{NewWorld, load_world};
use crate::files;

/// The statements that create each service's role and schema.
pub const ROLES_SQL: &str = "roles.sql";
const CLIENT_FILE: &str = "client.toml";

/// Where everything will run.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The mesh's name, which is its log's origin.
    pub mesh: String,
    /// Postgres, as `host:port/database`.
    pub postgres: String,
    /// Where each service listens, and the `host:port` at which the others reach it.
    pub addresses: BTreeMap<Service, (SocketAddr, String)>,
    /// The `host:port` at which clients reach the gateway.
    pub public: String,
}

/// What a client needs to know of a mesh.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ClientFile {
    gateway: String,
    #[serde(default, skip_serializing_if = "Clock::is_system")]
    clock_offset: Clock,
}

/// A deployment's folder.
#[derive(Clone, Debug)]
pub struct Deployment(PathBuf);

impl Deployment {
    /// The deployment in a folder, whether or not it has been made.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// A path in the folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    /// Whether it has been made, to the last file.
    pub fn exists(&self) -> bool {
        self.path(CLIENT_FILE).exists()
    }

    /// Makes keys, certificates, passwords and configuration. The folder must be new or empty.
    pub fn create(&self, layout: &Layout) -> Result<()> {
        let log = Key::generate();
        let log_key = VerifierKey::new(&layout.mesh, log.did())?;
        create_empty(&self.0)?;
        let [admin, registry, admission, gateway, world] = std::array::from_fn(|_| Key::generate());
        let authority = certificates::Authority::create(&self.0, &layout.mesh)?;
        files::write_secret(&self.path("admin.pem"), admin.to_pem())?;
        files::write(&self.path("log.vkey"), format!("{log_key}\n"))?;

        let url = |service: Service| format!("https://{}", layout.addresses[&service].1);
        let mut roles = String::new();
        for service in Service::ALL {
            use Service::*;
            let (key, stores, peers): (_, _, &[Service]) = match service {
                Ledger => (Some(&log), true, &[]),
                Registry => (Some(&registry), false, &[Ledger]),
                ReputationScoring => (None, false, &[Ledger]),
                DisclosureVerifier => (None, false, &[]),
                Admission => (Some(&admission), true, &[Ledger, ReputationScoring, DisclosureVerifier]),
                Gateway => (
                    Some(&gateway),
                    true,
                    &[Ledger, Registry, ReputationScoring, DisclosureVerifier, Admission],
                ),
                BenchmarkWorld => (Some(&world), true, &[]),
            };
            let settings = match service {
                Ledger => {
                    let services =
                        [("registry".parse()?, registry.did()), ("admission".parse()?, admission.did())]
                            .into();
                    toml::Table::try_from(trustmesh_ledger::Settings {
                        genesis: Genesis { admin: admin.did(), services },
                    })
                }
                Registry => toml::Table::try_from(trustmesh_registry::Settings::default()),
                Gateway => toml::Table::try_from(trustmesh_gateway::Settings::default()),
                BenchmarkWorld => {
                    let record = trustmesh_benchmark_world::record(url(service), admin.did(), world.did());
                    toml::Table::try_from(trustmesh_benchmark_world::Settings {
                        gateway: url(Gateway),
                        record,
                    })
                }
                _ => toml::Table::try_from(NoSettings {}),
            };
            let role = stores.then(|| Role::new(&service.name().replace('-', "_")));
            roles.extend(role.as_ref().map(Role::sql));
            let (listen, reached_at) = &layout.addresses[&service];
            let config = Config {
                log_key: log_key.clone(),
                listen: *listen,
                database: role.map(|role| role.url(&layout.postgres)),
                clock_offset: Clock::default(),
                peers: peers.iter().map(|peer| (*peer, url(*peer))).collect(),
                settings: settings?,
                folder: self.path(service.name()),
            };
            write_folder(&config, key)?;
            authority.issue(&config.folder, service, &[reached_at, &layout.public])?;
        }
        files::write(&self.path("benchmark-world/policy.toml"), trustmesh_benchmark_world::POLICY)?;
        files::write_secret(&self.path(ROLES_SQL), roles)?;
        let gateway = format!("https://{}", layout.public);
        self.write_client_file(&ClientFile { gateway, clock_offset: Clock::default() })
    }

    /// A service's configuration, with its settings untyped.
    pub fn config(&self, service: Service) -> Result<Config<toml::Table>> {
        Config::load(&self.path(service.name()))
    }

    /// Changes a service's configuration, for its next start.
    pub fn configure(&self, service: Service, change: impl FnOnce(&mut Config<toml::Table>)) -> Result<()> {
        let mut config = self.config(service)?;
        change(&mut config);
        files::replace(&config.folder.join("config.toml"), toml::to_string(&config)?, 0o600)
    }

    /// Sets the clock of every service, from its next start, and of the clients that are made from this folder.
    pub fn set_clock(&self, clock_offset: Clock) -> Result<()> {
        Service::ALL
            .into_iter()
            .try_for_each(|service| self.configure(service, |config| config.clock_offset = clock_offset))?;
        self.write_client_file(&ClientFile { clock_offset, ..self.client_file()? })
    }

    fn write_client_file(&self, client: &ClientFile) -> Result<()> {
        files::replace(&self.path(CLIENT_FILE), toml::to_string(client)?, 0o644)
    }

    fn client_file(&self) -> Result<ClientFile> {
        files::parse(&self.path(CLIENT_FILE), toml_file::parse)
    }

    /// How a client reaches the gateway.
    pub fn client_options(&self) -> Result<Options> {
        let ClientFile { gateway, clock_offset } = self.client_file()?;
        Ok(Options {
            authority: Some(files::read(&self.path(tls::CA))?),
            log_key: Some(files::log_key(&self.path("log.vkey"))?),
            clock_offset: clock_offset.0,
            ..Options::new(gateway)
        })
    }

    /// A client for the first admin.
    pub async fn admin(&self) -> Result<Client> {
        Ok(Client::connect(self.client_options()?, files::key(&self.path("admin.pem"))?).await?)
    }

    /// Registers and approves the benchmark world and applies its policy, or whatever of that is left to do, and
    /// says whether any was. `client` may have any key. Once the policy is in, the world is the admins' to change
    /// or close, and the first admin's key is no longer read.
    pub async fn open_benchmark(&self, client: &Client) -> Result<bool> {
        let folder = self.path(Service::BenchmarkWorld.name());
        let (key, record) = load_world(&folder)?;
        let request =
            trustmesh_api::registry::GetWorldRequest { world: record.slug.to_string(), min_log_size: 0 };
        client.rpc().get_checkpoint(Default::default()).await?;
        let found = match client.rpc().get_world(request).await {
            Err(unknown) if unknown.reason == Reason::WorldUnknown => Default::default(),
            found => found?,
        };
        if !found.policy.is_empty() {
            return Ok(false);
        }
        let admin = client.with_key(files::key(&self.path("admin.pem"))?);
        if found.world.is_none() {
            admin.register_world(&key, record.clone()).await?;
        }
        if found.world.is_none_or(|world| world.stage.is_empty()) {
            admin.approve_world(&record, Stage::New).await?;
        }
        admin.submit(files::parse(&folder.join("policy.toml"), Policy::from_toml)?).await?;
        Ok(true)
    }
}

/// A database role with a fresh password, and a schema of the same name that no other role can read.
pub(crate) struct Role {
    name: String,
    password: String,
}

impl Role {
    /// `name` must need no quoting.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), password: random_hex::<24>() }
    }

    pub fn sql(&self) -> String {
        let Self { name, password } = self;
        format!("CREATE ROLE {name} LOGIN PASSWORD '{password}';\nCREATE SCHEMA AUTHORIZATION {name};\n")
    }

    pub fn url(&self, postgres: &str) -> String {
        format!("postgres://{}:{}@{postgres}", self.name, self.password)
    }
}

pub(crate) fn random_hex<const BYTES: usize>() -> String {
    hex::encode(rand::random::<[u8; BYTES]>())
}

fn create_private(folder: &Path) -> Result<()> {
    let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("cannot create {}", folder.display()))
}

fn create_empty(folder: &Path) -> Result<()> {
    create_private(folder)?;
    ensure!(
        fs::read_dir(folder)?.next().is_none(),
        "{} is not empty, and nothing in it is overwritten; name a new folder",
        folder.display()
    );
    Ok(())
}

fn write_folder(config: &Config<impl Serialize>, key: Option<&Key>) -> Result<()> {
    create_empty(&config.folder)?;
    files::write_secret(&config.folder.join("config.toml"), toml::to_string(config)?)?;
    key.map_or(Ok(()), |key| files::write_secret(&config.folder.join("key.pem"), key.to_pem()))
}
