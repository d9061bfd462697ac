//! The mixed load: its cast, its pace, and the steps that its rounds are made of.

mod rounds;

use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, MissedTickBehavior};
use trustmesh_api::{
    gateway::{LeaveRequest, ListWorldsRequest},
    registry::SubmitRequest,
};
use trustmesh_protocol::{
    Body, Did, Key, Name, Reason, Result,
    documents::{Decision, Identity, Policy},
    wallet::{Claim, WalletKey},
};
use trustmesh_sdk::{Client, new_id};

use self::rounds::{ROUNDS, Round};
use super::{
    calls::Calls,
    impatient,
    promises::{Promise::*, Promises, Verdict},
    receipt,
};
use crate::commands::bench::{
    fleet::Fleet,
    world::{ACTION, WORLD},
};

const WALLET_LIMIT: usize = 2;
const MOST_AMOUNT: u32 = 5000;
/// An action for which only the admin has the authority.
const RESERVED: &str = "vault.open";
const WORKERS_PER_ROUND: usize = 2;

pub struct Load {
    pub calls: Calls,
    promises: Promises,
    done: Mutex<BTreeMap<&'static str, u64>>,
    /// The size of the log before the first round.
    start: u64,
    /// These two share a connection that no agent uses, so an agent never waits for their writes by itself.
    admin: Client,
    issuer: Client,
    world: Client,
    /// Seated, and in good standing.
    agents: Vec<Client>,
    /// Seated, and asks for what it may not have.
    rogue: Client,
    /// Neither seated nor approved.
    outsider: Client,
    has_benchmark: bool,
}

impl Load {
    /// Puts the fleet's world under a policy with something of every kind to deny.
    pub async fn new(fleet: &Fleet) -> anyhow::Result<Self> {
        let policy = format!(
            "world = '{WORLD}'\njoin.max_agents_per_wallet = {WALLET_LIMIT}\n\
             [actions.'{ACTION}']\nseverity = 'medium'\nlimits.amount.max = {MOST_AMOUNT}\n\
             [actions.'{RESERVED}']\nseverity = 'low'\nagents = ['{}']",
            fleet.admin.did()
        );
        let start = fleet.admin.submit(Policy::from_toml(policy.as_bytes())?).await?;
        let live = ListWorldsRequest { liveness: "live".to_owned(), ..Default::default() };
        let live = fleet.admin.rpc().list_worlds(live).await?;
        let (staff, outsider) = (impatient(fleet).await?, impatient(fleet).await?);
        let mut agents = fleet.agents.iter().map(|agent| outsider.with_key(agent.key().clone()));
        Ok(Self {
            calls: Calls::default(),
            promises: Promises::default(),
            done: Mutex::new(ROUNDS.map(|(name, _)| (name, 0)).into()),
            start,
            has_benchmark: live.worlds.iter().any(|world| world.slug == *Name::BENCHMARK),
            admin: staff.with_key(fleet.admin.key().clone()),
            issuer: staff.with_key(fleet.issuers[0].key().clone()),
            world: outsider.with_key(fleet.world.client.key().clone()),
            rogue: agents.next().expect("the fleet has agents"),
            agents: agents.collect(),
            outsider,
        })
    }

    /// Starts `rate` rounds a second, or as many as the mesh lets through, and ends each that it has started.
    pub async fn keep_up(&self, rate: NonZeroU32, spell: Duration) {
        let (workers, ends) = (ROUNDS.repeat(WORKERS_PER_ROUND), Instant::now() + spell);
        let period = Duration::from_secs(workers.len() as u64) / rate.get();
        let work = async |(name, round): (&'static str, Round)| {
            let mut turns = tokio::time::interval(period);
            turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
            while turns.tick().await < ends {
                let ended = round(self).await;
                self.promises.expect(RefusalsRight, ended.is_ok(), || format!("{name}: {ended:?}"));
                *self.done.lock().entry(name).or_default() += 1;
            }
        };
        join_all(workers.into_iter().map(work)).await;
    }

    /// How many of each have been played to their end.
    pub fn rounds(&self) -> BTreeMap<&'static str, u64> {
        self.done.lock().clone()
    }

    pub async fn check(&self) -> Result<Verdict> {
        self.admin.observe(self.outsider.log_size());
        self.promises.check(&self.admin, &self.world, self.start).await
    }

    fn agent(&self) -> &Client {
        &self.agents[rand::random_range(0..self.agents.len())]
    }

    async fn newcomer(&self, wallet: &WalletKey) -> Result<Client> {
        let agent = self.outsider.with_key(Key::generate());
        let claim = Claim::Account { chain: 1, wallet: wallet.wallet() };
        self.submit(&agent, Identity { claim, wallet_signature: wallet.sign(&agent.wallet_message()) })
            .await?;
        Ok(agent)
    }

    /// It is signed once, so that every try sends the same document.
    async fn submit(&self, signer: &Client, change: impl Body) -> Result<()> {
        let request = SubmitRequest { document: signer.sign(change)?.bytes().clone() };
        let logged = self.calls.make("Submit", async || signer.rpc().submit(request.clone()).await).await?;
        self.promises.acknowledged(logged.index, &request.document);
        Ok(())
    }

    async fn issue(&self, subject: Did, scores: &[f64]) -> Result<()> {
        let documents: Vec<_> =
            scores.iter().map(|score| receipt(&self.issuer, subject, *score)).collect::<Result<_>>()?;
        let results = self.calls.make("Append", async || self.issuer.append(documents.clone()).await).await?;
        for (index, document) in results.into_iter().zip(&documents) {
            self.promises.acknowledged(index?, document);
        }
        Ok(())
    }

    async fn join(&self, agent: &Client, world: &str) -> Result<()> {
        let decision = self.calls.make("Join", async || agent.join(world).await).await?.decision;
        self.promises.acknowledged(decision.index, &decision.document);
        Ok(())
    }

    async fn leave(&self, agent: &Client, world: &str) -> Result<()> {
        let leave = async || agent.rpc().leave(LeaveRequest { world: world.to_owned() }).await;
        let refusal = self.calls.make("Leave", leave).await.err();
        // A try whose answer was lost may have done it.
        refusal.filter(|it| it.reason != Reason::NotJoined).map_or(Ok(()), Err)
    }

    /// The id of a new grant.
    async fn granted(&self, agent: &Client) -> Result<String> {
        let id = new_id();
        let decision =
            self.calls.make("Decide", async || agent.grant(&id, WORLD, ACTION, &amount(1)).await).await?;
        self.promises.acknowledged(decision.index, &decision.document);
        Ok(decision.id)
    }

    /// Asks, for a grant or to be carried, for what must be denied.
    async fn denied(&self, agent: &Client, action: &str, how_much: u32, reason: Reason) -> Result<()> {
        let (id, params) = (new_id(), amount(how_much));
        let decision_id = Decision::id_for(&agent.did(), &WORLD.parse()?, &id);
        self.promises.never_allowed(&decision_id, false);
        let answer = if rand::random() {
            self.calls
                .make("Act", async || Ok(agent.act_as(&id, WORLD, action, &params).await?.decision))
                .await
        } else {
            self.calls.make("Decide", async || agent.grant(&id, WORLD, action, &params).await).await
        };
        self.refused(answer.map(|decision| decision.index), reason)?;
        self.promises.never_allowed(&decision_id, true);
        Ok(())
    }

    /// Fails on a refusal for another reason. A yes, which gives an entry's index, is a wrong allow.
    fn refused(&self, answer: Result<u64>, reason: Reason) -> Result<()> {
        self.promises.expect(AllowsRight, answer.is_err(), || format!("{answer:?} in place of {reason}"));
        answer.err().filter(|refusal| refusal.reason != reason).map_or(Ok(()), Err)
    }
}

fn amount(amount: u32) -> Value {
    json!({ "amount": amount })
}
