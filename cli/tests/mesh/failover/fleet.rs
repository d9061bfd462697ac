//! A mesh with two replicas of each service, and a load that passes through all of them.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use tokio::{sync::watch, task::JoinHandle};
use tokio_util::sync::CancellationToken;
use trustmesh::local::{Child, HostedWorld};
use trustmesh_api::disclosure::VerifyDocumentRequest;
use trustmesh_protocol::{Key, Result, documents::Policy};
use trustmesh_runtime::{Config, Service};
use trustmesh_sdk::{Client, Options};
use trustmesh_world_kit::{Turn, World};

use crate::harness::*;

/// All but the world, whose one endpoint would need a name with two addresses.
pub fn replicated() -> impl Iterator<Item = Service> {
    Service::ALL.into_iter().filter(|service| *service != Service::BenchmarkWorld)
}

pub struct Fleet {
    /// Before the mesh, which removes their folders.
    processes: BTreeMap<(Service, usize), Child>,
    folders: BTreeMap<(Service, usize), PathBuf>,
    pub gateways: String,
    pub mesh: Mesh,
}

impl Fleet {
    pub async fn start() -> Self {
        let (mut mesh, mut urls) = (Mesh::start().await, BTreeMap::<_, String>::new());
        let (mut processes, mut folders) = (BTreeMap::new(), BTreeMap::new());
        for service in replicated() {
            let list_both = |config: &mut Config<_>| {
                config.peers.iter_mut().for_each(|(peer, url)| url.clone_from(&urls[peer]));
            };
            mesh.deployment.configure(service, list_both).unwrap();
            let config = mesh.deployment.config(service).unwrap();
            if !config.peers.is_empty() {
                drop(mesh.take(service));
                mesh.start_services(&[service]).await.unwrap();
            }
            let (second, url) = replica(&mesh, service, |_| {}).await;
            let copy = mesh.deployment.path(format!("{service}-{}", url.rsplit(':').next().unwrap()));
            urls.insert(service, format!("https://{},{url}", config.listen));
            processes.extend([((service, 0), mesh.take(service).unwrap()), ((service, 1), second)]);
            folders.extend([((service, 0), config.folder), ((service, 1), copy)]);
        }
        Self { processes, folders, gateways: urls.remove(&Service::Gateway).unwrap(), mesh }
    }

    /// Sends a replica a signal, and if that ends it, waits until it is gone.
    pub fn signal(&mut self, replica: (Service, usize), signal: Signal) {
        kill(Pid::from_raw(self.processes[&replica].id() as i32), signal).unwrap();
        if matches!(signal, Signal::SIGTERM | Signal::SIGKILL) {
            self.processes.remove(&replica);
        }
    }

    pub async fn start_again(&mut self, replica: (Service, usize)) {
        let folder = &self.folders[&replica];
        let mut process = self.mesh.spawn(replica.0, folder).unwrap();
        process.listening(Config::<toml::Table>::load(folder).unwrap().listen).await.unwrap();
        self.processes.insert(replica, process);
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        std::mem::take(&mut self.processes).into_values().for_each(Child::kill);
    }
}

/// A world that counts each agent's actions, and tells it the count.
struct Tally;

impl World for Tally {
    type Session = u64;

    fn join(&self, _: &mut Turn) -> Result<u64> {
        Ok(0)
    }

    async fn act(&self, count: &mut u64, _: &str, _: Value, turn: &mut Turn) -> Result<Value> {
        *count += 1;
        turn.tell("counted", json!(count));
        Ok(json!(count))
    }

    fn state(&self, count: &u64, _: &Turn) -> Value {
        json!(count)
    }
}

/// Rounds of calls, one after another, each of which must succeed and see all that came before it exactly once.
pub struct Load {
    pub agent: Client,
    rounds: watch::Receiver<u64>,
    stop: CancellationToken,
    running: JoinHandle<()>,
    _world: HostedWorld,
}

impl Load {
    pub async fn start(mesh: &Mesh, gateways: &str, patience: Duration) -> Self {
        let (key, issuer) = (Key::generate(), mesh.issuer("craft").await);
        let policy = format!(
            "world = 'tally'\n[join]\nagents = ['{}']\n[actions.count]\nseverity = 'low'\n\
             [actions.ask]\nseverity = 'low'\napprovers = ['{}']",
            key.did(),
            mesh.admin.did()
        );
        let policy = Policy::from_toml(policy.as_bytes()).unwrap();
        let world = mesh.host(&mesh.admin, Tally, "trade".parse().unwrap(), policy).await.unwrap();
        mesh.admin.with_key(key.clone()).join("tally").await.unwrap();
        let options =
            Options { url: gateways.to_owned(), patience, ..mesh.deployment.client_options().unwrap() };
        let agent = Client::connect(options, key).await.unwrap();
        agent.observe(mesh.admin.log_size());

        let (done, rounds) = watch::channel(0);
        let (stop, issuer) = (CancellationToken::new(), agent.with_key(issuer.key().clone()));
        let (stopped, caller) = (stop.clone(), agent.clone());
        let running = tokio::spawn(async move {
            for number in (1..).take_while(|_| !stopped.is_cancelled()) {
                round(number, &caller, &issuer).await;
                done.send_replace(number);
            }
        });
        Self { agent, rounds, stop, running, _world: world }
    }

    /// Waits for a whole round that begins after now.
    pub async fn goes_on(&mut self, what: impl std::fmt::Debug) {
        let next = *self.rounds.borrow() + 2;
        assert!(self.rounds.wait_for(|done| *done >= next).await.is_ok(), "a call failed: {what:?}");
    }

    /// How many rounds there were.
    pub async fn finish(&mut self) -> u64 {
        self.stop.cancel();
        (&mut self.running).await.unwrap();
        *self.rounds.borrow()
    }
}

async fn round(number: u64, agent: &Client, issuer: &Client) {
    assert_eq!(agent.act("tally", "count", &json!({})).await.unwrap().result, number);
    let receipt = issuer.sign(attestation(agent.did(), "craft", 0.9)).unwrap().bytes().clone();
    issuer.append(vec![receipt.clone()]).await.unwrap().remove(0).unwrap();
    let scored = agent.reputation(&agent.did(), "craft").await.unwrap();
    assert_eq!(u64::from(scored.parts[0].receipts), number);
    agent.world("tally").await.unwrap();
    agent.token(agent.mesh()).await.unwrap();
    agent
        .rpc()
        .verify_document(VerifyDocumentRequest { document: receipt, ..Default::default() })
        .await
        .unwrap();
}
