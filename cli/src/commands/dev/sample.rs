//! A small fleet that keeps a local mesh busy, so that there is something to look at.

use std::{collections::BTreeMap, env, fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::process::Command;
use trustmesh_api::ledger::ListDisputesRequest;
use trustmesh_protocol::{
    Key, Name, Reason, Score,
    documents::{
        IssuerApproval, Outcome, Policy, Receipt, ReceiptChange, ReceiptState, ReceiptType, Role, RoleChange,
        Stage,
    },
};
use trustmesh_sdk::{Client, new_id};

use super::fleet::{HABITS, Habit, Obliging, POLICIES, READINGS};
use crate::{
    commands::authority::mesh_file::MeshFile,
    deployment::Deployment,
    files,
    local::{HostedWorld, LocalMesh},
};

const CATEGORY: &str = "reliability";
const ISSUERS: [&str; 2] = ["monitor", "review"];
/// The seconds between two of an issuer's readings, and between two rounds of the witness and the mirror.
const ROUND: u64 = 40;

/// The fleet, while its worlds run.
pub struct Sample {
    pub mesh_file: PathBuf,
    deployment: Deployment,
    /// By name.
    cast: BTreeMap<String, Client>,
    _worlds: Vec<HostedWorld>,
}

impl Sample {
    /// Sets the fleet up, with the keys and worlds of an earlier run if there was one.
    pub async fn open(mesh: &LocalMesh, admin: Client) -> Result<Self> {
        let (folder, mesh_file) = (mesh.deployment.path("sample"), mesh.deployment.path("sample/mesh.toml"));
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        files::write(&mesh_file, include_str!("mesh.toml"))?;
        let (agents, mut cast) = (MeshFile::load(&mesh_file)?.agents, BTreeMap::new());
        for name in agents.keys().map(|it| &**it).chain(ISSUERS).chain(["approver", "witness", "mirror"]) {
            let file = folder.join(format!("{name}.pem"));
            if !file.exists() {
                files::write_secret(&file, Key::generate().to_pem())?;
            }
            cast.insert(name.to_owned(), admin.with_key(files::key(&file)?));
        }
        cast.insert("admin".to_owned(), admin.clone());

        let mut worlds = Vec::new();
        for policy in POLICIES {
            let with_key = |text: String, (name, client): (&String, &Client)| {
                text.replace(&format!("<{name}>"), &format!("'{}'", client.did()))
            };
            let policy = Policy::from_toml(cast.iter().fold(policy.to_owned(), with_key).as_bytes())?;
            worlds.push(mesh.host(&admin, Obliging, policy.world.clone(), policy).await?);
        }
        for issuer in ISSUERS {
            let (key, categories) = (cast[issuer].did(), [CATEGORY.parse()?].into());
            admin.submit(IssuerApproval { key, categories, stage: Stage::Established }).await?;
        }
        for (name, role) in [("witness", Role::Witness), ("mirror", Role::Mirror), ("mirror", Role::Auditor)]
        {
            admin.submit(RoleChange { key: cast[name].did(), role, granted: true }).await?;
        }

        let sample = Self { mesh_file, deployment: mesh.deployment.clone(), cast, _worlds: worlds };
        // Twice, for the three receipts that most actions need.
        sample.take_readings().await.and(sample.take_readings().await).ok();
        for (name, agent) in &agents {
            for world in &agent.worlds {
                sample.cast[&**name].join(world).await.ok();
            }
        }
        if admin.rpc().list_disputes(ListDisputesRequest::default()).await?.disputes.is_empty() {
            sample.start_a_dispute().await.ok();
        }
        Ok(sample)
    }

    /// Goes on for good. Refusals are part of the picture, and more come once the user suspends or revokes someone.
    pub async fn live(&self) {
        let habits = join_all(HABITS.map(|habit| repeat(habit.4, move || self.follow(habit))));
        let witness = || self.run_as("witness", &["witness", "sign", "seen"]);
        let mirror = || self.run_as("mirror", &["mirror", "copy"]);
        tokio::join!(
            habits,
            repeat(ROUND, || self.take_readings()),
            repeat(ROUND, witness),
            repeat(3 * ROUND, mirror)
        );
    }

    async fn follow(&self, (agent, world, action, params, _): Habit) -> Result<()> {
        let (agent, id, params) = (&self.cast[agent], new_id(), serde_json::from_str::<Value>(params)?);
        if action.is_empty() {
            return Ok(agent.join(world).await.map(drop)?);
        }
        if agent
            .act_as(&id, world, action, &params)
            .await
            .is_err_and(|it| it.reason == Reason::ApprovalPending)
        {
            agent.await_approval(&id, world).await?;
            agent.act_as(&id, world, action, &params).await?;
        }
        Ok(())
    }

    async fn take_readings(&self) -> Result<()> {
        for issuer in ISSUERS.map(|name| &self.cast[name]) {
            let mut documents = Vec::new();
            for (agent, usual) in READINGS {
                let score = Score::nearest(usual + (1.0 - usual) * rand::random_range(-0.12..0.12));
                documents.push(issuer.sign(self.reading(agent, score.into())?)?.bytes().clone());
            }
            issuer.append(documents).await?;
        }
        Ok(())
    }

    fn reading(&self, agent: &str, score: f64) -> Result<Receipt> {
        let (category, outcome): (Name, _) =
            (CATEGORY.parse()?, if score < 0.5 { Outcome::Failure } else { Outcome::Success });
        Ok(Receipt::new(ReceiptType::Attestation, self.cast[agent].did(), category, outcome, score))
    }

    async fn start_a_dispute(&self) -> Result<u64> {
        let (agent, mut receipt) = (&self.cast["negotiator"], self.reading("negotiator", 0.3)?);
        receipt
            .metadata
            .insert("finding".to_owned(), json!("Agreed to a discount of 40%, where 15% is the most."));
        let receipt = self.cast["review"].issue(receipt).await?;
        let note = "The discount was in the brief for this customer.".to_owned();
        Ok(agent
            .submit(ReceiptChange { receipt, subject: agent.did(), state: ReceiptState::Disputed, note })
            .await?)
    }

    /// Runs one of our own commands against this mesh, in the sample's folder and with one of its keys.
    async fn run_as(&self, name: &str, arguments: &[&str]) -> Result<()> {
        let mut command = Command::new(env::current_exe()?);
        command.args(arguments).args(["--data", "..", "--key", &format!("{name}.pem")]);
        command
            .env_remove("TRUSTMESH_GATEWAY")
            .env_remove("TRUSTMESH_CA")
            .env_remove("TRUSTMESH_LOG_KEY")
            .current_dir(self.deployment.path("sample"));
        Ok(command.kill_on_drop(true).output().await.map(drop)?)
    }
}

/// Takes a step at once, and again after each pause of about so many seconds.
async fn repeat<Step: Future>(seconds: u64, step: impl Fn() -> Step) {
    loop {
        step().await;
        tokio::time::sleep(Duration::from_secs(seconds).mul_f64(rand::random_range(0.3..1.7))).await;
    }
}
