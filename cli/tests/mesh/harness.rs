//! A fresh mesh for one test, and shorthand for what most tests do with it.

use std::{
    fmt::Debug,
    fs,
    ops::{Deref, DerefMut},
    path::Path,
    process::Command,
    time::Instant,
};

use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};
use trustmesh::local::{self, Child, HostedWorld, LocalMesh, free_address};
use trustmesh_api::ledger::GetEntryRequest;
use trustmesh_protocol::{
    Did, Duration, Key, Reason, Result,
    documents::{IssuerApproval, Outcome, Policy, Receipt, ReceiptType, Stage},
    refusal,
};
use trustmesh_runtime::{Clock, Config, Service};
use trustmesh_sdk::{Client, Options};
use trustmesh_world_kit::{Turn, World};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_trustmesh");

pub struct Mesh {
    pub admin: Client,
    local: LocalMesh,
}

impl Mesh {
    pub async fn start() -> Self {
        Self::start_with(|_| {}).await
    }

    /// A mesh whose configuration or environment is changed before it starts.
    pub async fn start_with(change: impl FnOnce(&mut LocalMesh)) -> Self {
        trustmesh_runtime::tls::install_provider();
        let mut local = LocalMesh::prepare(Path::new(PROGRAM), None, None).await.unwrap();
        change(&mut local);
        Self { admin: local.start().await.unwrap(), local }
    }

    /// A client for a new key.
    pub fn stranger(&self) -> Client {
        self.admin.with_key(Key::generate())
    }

    /// A new, established issuer in one category.
    pub async fn issuer(&self, category: &str) -> Client {
        let issuer = self.stranger();
        let approval = IssuerApproval {
            key: issuer.did(),
            categories: [category.parse().unwrap()].into(),
            stage: Stage::Established,
        };
        self.admin.submit(approval).await.unwrap();
        issuer
    }

    /// A [`Counter`] world in category `trade`, under a policy in TOML.
    pub async fn world(&self, policy: &str) -> HostedWorld {
        self.host(
            &self.admin,
            Counter,
            "trade".parse().unwrap(),
            Policy::from_toml(policy.as_bytes()).unwrap(),
        )
        .await
        .unwrap()
    }

    /// Restarts every service with its clock this far ahead of the real one. Clients made before keep the old clock.
    pub async fn travel(&mut self, offset: Duration) {
        self.stop_services();
        self.deployment.set_clock(Clock(offset)).unwrap();
        self.start_services(&Service::ALL).await.unwrap();
        let seen = self.admin.log_size();
        self.admin = self.deployment.admin().await.unwrap();
        self.admin.observe(seen);
    }

    /// A connection to Postgres as its superuser.
    pub async fn sql(&self) -> PgConnection {
        PgConnection::connect(&local::superuser_url(&self.deployment).unwrap()).await.unwrap()
    }

    /// Runs the binary against this mesh, as a client's key and in the mesh's folder.
    pub fn cli(&self, client: &Client, args: &[&str]) -> Ran {
        let key = self.deployment.path(format!("{}.pem", client.did().to_string().replace(':', "-")));
        fs::write(&key, client.key().to_pem()).unwrap();
        let folder = self.deployment.path("");
        run(Command::new(PROGRAM)
            .args(args)
            .env("TRUSTMESH_DATA", &folder)
            .env("TRUSTMESH_KEY", key)
            .current_dir(folder))
    }
}

impl Deref for Mesh {
    type Target = LocalMesh;

    fn deref(&self) -> &LocalMesh {
        &self.local
    }
}

impl DerefMut for Mesh {
    fn deref_mut(&mut self) -> &mut LocalMesh {
        &mut self.local
    }
}

impl Drop for Mesh {
    fn drop(&mut self) {
        let logs = fs::read_dir(self.deployment.path("logs")).into_iter().flatten().flatten();
        for log in logs.filter(|_| std::thread::panicking()) {
            let text = fs::read_to_string(log.path()).unwrap_or_default();
            let trouble = text
                .lines()
                .filter(|line| !line.contains("\"INFO\"") && !line.contains(" LOG: "))
                .collect::<Vec<_>>();
            trouble[trouble.len().saturating_sub(5)..]
                .iter()
                .for_each(|line| eprintln!("{:?}: {line}", log.file_name()));
        }
    }
}

/// A world that counts each agent's actions and echoes their parameters, and refuses those that have `"refuse": true`.
pub struct Counter;

impl World for Counter {
    type Session = u32;

    fn join(&self, _: &mut Turn) -> Result<u32> {
        Ok(0)
    }

    async fn act(&self, count: &mut u32, _: &str, params: Value, _: &mut Turn) -> Result<Value> {
        if params["refuse"] == true {
            return Err(refusal!(InvalidParams, "it was asked to refuse"));
        }
        *count += 1;
        Ok(json!({ "count": count, "params": params }))
    }

    fn state(&self, count: &u32, _: &Turn) -> Value {
        json!({ "count": count })
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// The standard output of a command that said yes.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { status: output.status.code().unwrap(), stdout, stderr }
}

/// One more process of a service, from a changed copy of its folder; and its URL.
pub async fn replica(
    mesh: &Mesh,
    service: Service,
    change: impl FnOnce(&mut Config<toml::Table>),
) -> (Child, String) {
    let (mut config, listen) = (mesh.deployment.config(service).unwrap(), free_address());
    let folder = mesh.deployment.path(format!("{service}-{}", listen.port()));
    fs::create_dir(&folder).unwrap();
    for file in fs::read_dir(&config.folder).unwrap().flatten().filter(|file| file.path().is_file()) {
        fs::copy(file.path(), folder.join(file.file_name())).unwrap();
    }
    config.listen = listen;
    change(&mut config);
    fs::write(folder.join("config.toml"), toml::to_string(&config).unwrap()).unwrap();
    let mut child = mesh.spawn(service, &folder).unwrap();
    child.listening(listen).await.unwrap();
    (child, format!("https://{listen}"))
}

/// The key of `client`, on a connection of its own with changed options.
pub async fn reconnect(mesh: &Mesh, client: &Client, change: impl FnOnce(&mut Options)) -> Client {
    let mut options = mesh.deployment.client_options().unwrap();
    change(&mut options);
    let key = client.key().clone();
    let reconnected = Client::connect(options, key).await.unwrap();
    reconnected.observe(client.log_size());
    reconnected
}

/// The key of `client`, for a call that is expected to meet an outage.
pub async fn impatient(mesh: &Mesh, client: &Client) -> Client {
    reconnect(mesh, client, |options| options.patience = std::time::Duration::ZERO).await
}

/// Where each of these receipts stands.
pub async fn states<const N: usize>(mesh: &Mesh, indexes: [u64; N]) -> Vec<String> {
    let mut states = Vec::new();
    for index in indexes {
        let request = GetEntryRequest { index: Some(index), ..Default::default() };
        states.push(mesh.admin.rpc().get_entry(request).await.unwrap().state);
    }
    states
}

pub fn attestation(subject: Did, category: &str, score: f64) -> Receipt {
    let outcome = if score < 0.5 { Outcome::Failure } else { Outcome::Success };
    Receipt::new(ReceiptType::Attestation, subject, category.parse().unwrap(), outcome, score)
}

#[track_caller]
pub fn reason<T: Debug>(result: Result<T>) -> Reason {
    result.unwrap_err().reason
}

/// Waits for something that happens in the background. The deadline only keeps a broken test from hanging.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(started.elapsed().as_secs() < 90, "it never came about that {what}");
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}
