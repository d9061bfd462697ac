//! A whole mesh on loopback: each service in a process of its own, as deployed, over a private Postgres.

mod child;
mod postgres;
mod worlds;

use std::{
    collections::BTreeMap,
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use sqlx::{Connection, PgConnection, postgres::PgConnectOptions};
use trustmesh_runtime::{Service, monitor};
use trustmesh_sdk::Client;

pub use self::{
    child::Child,
    postgres::Postgres,
    worlds::{HostedWorld, create_database},
};
use crate::{
    deployment::{Deployment, Layout, ROLES_SQL, random_hex},
    files,
};

/// The file that holds the URL of the private Postgres, as its superuser.
const SUPERUSER_URL: &str = "postgres.url";
/// How long the processes of a mesh that was killed may take to let go of their ports and files.
const HANDOVER: Duration = Duration::from_secs(20);

/// A mesh on loopback. Dropping it stops every process.
#[derive(Debug)]
pub struct LocalMesh {
    /// Its folder.
    pub deployment: Deployment,
    /// Its database server.
    pub postgres: Postgres,
    /// Added to the environment of each service that is started from now on.
    pub environment: Vec<(String, String)>,
    program: PathBuf,
    services: BTreeMap<Service, Child>,
    database: Option<Child>,
    _lock: File,
    /// Last, so that it is removed once nothing runs in it.
    scratch: Option<tempfile::TempDir>,
}

impl LocalMesh {
    /// The mesh in `folder`, made if it is new; or, with none, a fresh one that is gone when it is dropped.
    /// `program` is the `trustmesh` binary. Nothing runs until [`LocalMesh::start`].
    pub async fn prepare(program: &Path, folder: Option<&Path>, port: Option<u16>) -> Result<Self> {
        let scratch =
            folder.is_none().then(|| tempfile::Builder::new().prefix("trustmesh-").tempdir()).transpose()?;
        let deployment = Deployment::at(
            folder.or(scratch.as_ref().map(tempfile::TempDir::path)).context("there is no folder")?,
        );
        if !deployment.exists() {
            create(&deployment, port)?;
        }
        let lock = File::create(deployment.path("lock"))?;
        lock.try_lock()
            .map_err(|_| anyhow!("a mesh is already running from {}", deployment.path("").display()))?;
        fs::create_dir_all(deployment.path("logs"))?;

        let postgres = Postgres::find(deployment.path("postgres")).await?;
        let password = superuser_url(&deployment)?.split([':', '@']).nth(2).unwrap_or_default().to_owned();
        let roles = fs::read_to_string(deployment.path(ROLES_SQL))?;
        postgres
            .initialize(&format!("ALTER ROLE postgres PASSWORD '{password}';\n{roles}"), scratch.is_none())?;
        let (program, environment, services) = (program.to_owned(), Vec::new(), BTreeMap::new());
        Ok(Self {
            deployment,
            postgres,
            environment,
            program,
            services,
            database: None,
            _lock: lock,
            scratch,
        })
    }

    /// Starts whatever is not running, and returns a client for the admin once the benchmark world can be joined.
    pub async fn start(&mut self) -> Result<Client> {
        self.start_postgres().await?;
        self.start_services(&Service::ALL).await?;
        let admin = self.deployment.admin().await?;
        self.deployment.open_benchmark(&admin).await?;
        worlds::until_live(&admin, "benchmark").await?;
        Ok(admin)
    }

    /// Starts Postgres unless it is running, and waits until it takes connections.
    pub async fn start_postgres(&mut self) -> Result<()> {
        let options: PgConnectOptions = superuser_url(&self.deployment)?.parse()?;
        let (address, started) =
            (SocketAddr::from((Ipv4Addr::LOCALHOST, options.get_port())), Instant::now());
        loop {
            match self.database.as_mut().map(Child::check) {
                Some(Ok(())) if PgConnection::connect_with(&options).await.is_ok() => return Ok(()),
                Some(Ok(())) => ensure!(
                    started.elapsed() < 10 * HANDOVER,
                    "Postgres takes no connections; see logs/postgres.log"
                ),
                Some(Err(error)) if started.elapsed() > HANDOVER => {
                    return Err(error.context("cannot start Postgres"));
                }
                Some(Err(_)) | None => {
                    self.database = None;
                    until_free(address).await?;
                    self.database =
                        Some(self.postgres.start(address, &self.deployment.path("logs/postgres.log"))?);
                }
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }

    /// Starts those of these services that are not running, and waits until each listens.
    pub async fn start_services(&mut self, services: &[Service]) -> Result<()> {
        self.services.retain(|_, child| child.check().is_ok());
        let mut starting = Vec::new();
        for &service in services.iter().filter(|service| !self.services.contains_key(service)) {
            let config = self.deployment.config(service)?;
            until_free(config.listen).await?;
            starting.push((service, config.listen, self.spawn(service, &config.folder)?));
        }
        let addresses: Vec<_> = starting.iter().map(|(service, address, _)| (*service, *address)).collect();
        self.services.extend(starting.into_iter().map(|(service, _, child)| (service, child)));
        for (service, address) in addresses {
            let child = self.services.get_mut(&service).context("it was just started")?;
            child.listening(address).await.with_context(|| format!("cannot start {service}"))?;
        }
        Ok(())
    }

    /// Starts one more process of a service, from a folder such as a changed copy of its own.
    pub fn spawn(&self, service: Service, folder: &Path) -> Result<Child> {
        let mut command = Command::new(&self.program);
        command
            .args(["serve", service.name(), "--stop-with-stdin", "--dir"])
            .arg(folder)
            // They could not all listen at one address.
            .env_remove(monitor::VARIABLE)
            .stdout(Stdio::null());
        let log =
            self.deployment.path("logs").join(folder.file_name().unwrap_or_default()).with_extension("log");
        Child::spawn(command.envs(self.environment.iter().cloned()), &log)
    }

    /// Takes a service's process: dropping it stops it cleanly, and [`Child::kill`] does not.
    pub fn take(&mut self, service: Service) -> Option<Child> {
        self.services.remove(&service)
    }

    /// Takes the process of Postgres likewise.
    pub fn take_postgres(&mut self) -> Option<Child> {
        self.database.take()
    }

    /// The process id of each running service.
    pub fn service_ids(&self) -> BTreeMap<Service, u32> {
        self.services.iter().map(|(service, child)| (*service, child.id())).collect()
    }

    /// The process id of Postgres.
    pub fn postgres_id(&self) -> Option<u32> {
        self.database.as_ref().map(Child::id)
    }

    /// Fails if any process has stopped by itself.
    pub fn check(&mut self) -> Result<()> {
        self.database.as_mut().map_or(Ok(()), Child::check).context("Postgres")?;
        self.services
            .iter_mut()
            .try_for_each(|(service, child)| child.check().with_context(|| service.name()))
    }

    /// Stops every service, each before those that it needs.
    pub fn stop_services(&mut self) {
        while self.services.pop_last().is_some() {}
    }
}

impl Drop for LocalMesh {
    fn drop(&mut self) {
        if self.scratch.is_some() {
            // Nothing of theirs is kept, so there is nothing to drain.
            std::mem::take(&mut self.services).into_values().for_each(Child::kill);
        }
        self.stop_services();
    }
}

fn create(deployment: &Deployment, port: Option<u16>) -> Result<()> {
    let wanted = port
        .map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)))
        .filter(|address| TcpListener::bind(address).is_ok());
    let (gateway, postgres) = (wanted.unwrap_or_else(free_address), format!("{}/postgres", free_address()));
    let addresses = Service::ALL.map(|service| {
        let address = if service == Service::Gateway { gateway } else { free_address() };
        (service, (address, address.to_string()))
    });
    let mesh = format!("trustmesh.local/{}", random_hex::<4>());
    deployment.create(&Layout {
        mesh,
        postgres: postgres.clone(),
        addresses: addresses.into(),
        public: gateway.to_string(),
    })?;
    files::write_secret(
        &deployment.path(SUPERUSER_URL),
        format!("postgres://postgres:{}@{postgres}", random_hex::<24>()),
    )
}

/// The URL of a local mesh's Postgres, as its superuser.
pub fn superuser_url(deployment: &Deployment) -> Result<String> {
    let path = deployment.path(SUPERUSER_URL);
    fs::read_to_string(&path).with_context(|| {
        format!("{} is missing, so this folder is not one of `trustmesh dev`", path.display())
    })
}

/// A free port on loopback. It is below the range that the system hands to outgoing connections, so that it is
/// still free after a restart, and this process never gives the same one twice running.
pub fn free_address() -> SocketAddr {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(rand::random_range(0..20_000)));
    loop {
        let address = SocketAddr::from((
            Ipv4Addr::LOCALHOST,
            12_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % 20_000) as u16,
        ));
        if TcpListener::bind(address).is_ok() {
            return address;
        }
    }
}

async fn until_free(address: SocketAddr) -> Result<()> {
    let started = Instant::now();
    while let Err(error) = TcpListener::bind(address) {
        ensure!(started.elapsed() < HANDOVER, "this mesh needs {address}, which is taken: {error}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    Ok(())
}
