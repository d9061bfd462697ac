//! A long random history, after which every decision must replay. `TRUSTMESH_HISTORY_OPS` sets its length.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;
use trustmesh_api::{
    admission::DelegateRequest,
    ledger::{AppendRequest, ListEntriesRequest},
};
use trustmesh_protocol::{
    Did, Duration, Entry, Logged, Result, Signed,
    documents::{
        DelegationEnd, IssuerApproval, Policy, Receipt, ReceiptChange, ReceiptState, Revocation, Stage,
        Suspension,
    },
    wallet::WalletKey,
};
use trustmesh_rules::replay::Replayer;
use trustmesh_runtime::Service;
use trustmesh_sdk::{Client, new_id};

use crate::harness::{Mesh, attestation};

const WORLDS: [&str; 2] = ["north", "south"];
const ACTIONS: [&str; 7] = ["read", "read", "write", "write", "pay", "wire", "unnamed"];
/// Operations run side by side, so that decisions race with what overtakes them.
const AT_ONCE: usize = 8;

struct Cast {
    admin: Client,
    agents: Vec<Client>,
    issuers: Vec<Client>,
    wallets: [WalletKey; 2],
    receipts: Mutex<Vec<(u64, Did)>>,
    delegations: Mutex<Vec<u64>>,
}

impl Cast {
    fn policy(&self, world: &str, random: &mut StdRng) -> String {
        let named: Vec<_> = self.agents.iter().step_by(2).map(|agent| agent.did().to_string()).collect();
        let mut pick = |choices: &[&'static str]| *choices.choose(random).unwrap();
        format!(
            "world = '{world}'\nmode = '{}'\n[join]\n{}\n\
             [actions.read]\nseverity = 'low'\n\
             [actions.write]\nseverity = 'medium'\nwindow = '{}'\n\
             [actions.pay]\nseverity = 'high'\nagents = {named:?}\nmin_trust = {}\nfloor = 0.1\nlimits.amount.max = 95\n\
             [actions.wire]\nseverity = 'critical'\nagents = {named:?}\nmin_trust = 0.6\nfloor = 0\napprovers = ['{}']",
            pick(&["enforce", "enforce", "enforce", "shadow"]),
            pick(&["", "min_reputation.trade = 0.55", "max_agents = 7", "max_agents_per_wallet = 2"]),
            pick(&["2s", "10m", "24h"]),
            pick(&["0.4", "0.6", "0.75"]),
            self.admin.did(),
        )
    }

    /// One operation, all of which follows from its seed. Refusals are part of the history.
    async fn operate(&self, seed: u64) -> Result<()> {
        let (random, admin) = (&mut StdRng::seed_from_u64(seed), &self.admin);
        let (agent, issuer) = (self.agents.choose(random).unwrap(), self.issuers.choose(random).unwrap());
        let (world, note) = (*WORLDS.choose(random).unwrap(), String::new());
        match random.random_range(0..200) {
            0..90 => {
                let params =
                    json!({ "amount": random.random_range(0..100), "refuse": random.random_bool(0.1) });
                agent.act(world, ACTIONS.choose(random).unwrap(), &params).await.map(drop)
            }
            90..136 => self.attest(issuer, agent.did(), random).await,
            136..154 => agent.join(world).await.map(drop),
            154..156 => agent.leave(world).await.map(drop),
            156..168 => self.delegate(agent, world, random).await,
            168..170 => {
                let Some(delegation) = self.delegations.lock().choose(random).copied() else { return Ok(()) };
                admin.submit(DelegationEnd { delegation }).await.map(drop)
            }
            170..178 => {
                let Some((receipt, subject)) = self.receipts.lock().choose(random).copied() else {
                    return Ok(());
                };
                append(
                    admin,
                    admin.sign(ReceiptChange { receipt, subject, state: ReceiptState::Voided, note })?,
                )
                .await
                .map(drop)
            }
            178..181 => {
                let since = admin.log_size().saturating_sub(random.random_range(0..200));
                admin.submit(Revocation { key: issuer.did(), since }).await.map(drop)
            }
            181..188 => {
                let stage = *[Stage::New, Stage::Provisional, Stage::Established].choose(random).unwrap();
                admin
                    .submit(IssuerApproval {
                        key: issuer.did(),
                        categories: ["trade".parse()?].into(),
                        stage,
                    })
                    .await
                    .map(drop)
            }
            188..193 => {
                admin.submit(Policy::from_toml(self.policy(world, random).as_bytes())?).await.map(drop)
            }
            193..198 => {
                let (key, suspended) = (Some(agent.did()), random.random_bool(0.2));
                admin.submit(Suspension { key, wallet: None, suspended, note }).await.map(drop)
            }
            _ => agent.bind_wallet(1, self.wallets.choose(random).unwrap()).await.map(drop),
        }
    }

    async fn attest(&self, issuer: &Client, subject: Did, random: &mut StdRng) -> Result<()> {
        let score = if random.random_bool(0.1) { random.random() } else { random.random_range(0.8..=1.0) };
        let receipt = Receipt {
            observations: Some(random.random_range(1..4)),
            value: random.random_bool(0.3).then(|| random.random_range(0.0..5000.0)),
            expires_at: random.random_bool(0.2).then(|| issuer.now() + Duration::seconds(3)),
            ..attestation(subject, "trade", score)
        };
        let age = Duration::seconds(*[0, 0, 0, 290, 890, 86_400, 2_000_000].choose(random).unwrap());
        let index =
            append(issuer, Signed::sign(issuer.key(), issuer.now() - age, &new_id(), "", receipt)?).await?;
        self.receipts.lock().push((index, subject));
        Ok(())
    }

    async fn delegate(&self, agent: &Client, world: &str, random: &mut StdRng) -> Result<()> {
        let request = DelegateRequest {
            world: world.to_owned(),
            actions: vec!["pay".to_owned()],
            to: self.agents.choose(random).unwrap().did().to_string(),
            until: (agent.now() + Duration::seconds(*[2, 3600].choose(random).unwrap())).to_string(),
            request_id: new_id(),
            min_log_size: 0,
        };
        let decisions = agent.rpc().delegate(request).await?.decisions;
        self.delegations.lock().extend(decisions.iter().map(|decision| decision.index));
        Ok(())
    }
}

pub async fn append<T>(client: &Client, document: Signed<T>) -> Result<u64> {
    let request = AppendRequest { documents: vec![document.bytes().clone()], with_proofs: false };
    client.rpc().append(request).await?.results[0].result()
}

async fn entries(admin: &Client, subject: String) -> Vec<Logged> {
    let (mut entries, mut next) = (Vec::new(), Some(0));
    while let Some(start) = next {
        let request = ListEntriesRequest { start, subject: subject.clone(), min_log_size: 0 };
        let page = admin.rpc().list_entries(request).await.unwrap();
        entries.extend(page.entries.iter().map(|entry| entry.parse().unwrap()));
        next = page.next;
    }
    entries
}

#[track_caller]
fn assert_all_replay<'a>(decisions: &[&Logged], log: impl Iterator<Item = &'a Logged>) {
    let mut replayer = Replayer::default();
    decisions.iter().for_each(|decision| replayer.expect(decision, None));
    let replayed: Vec<_> = log.flat_map(|entry| replayer.push(entry)).collect();
    assert_eq!(replayed.len(), decisions.len());
    let differing: Vec<_> = replayed.iter().filter(|it| !it.differences.is_empty()).take(5).collect();
    assert!(differing.is_empty(), "{differing:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_decision_of_a_random_history_replays() {
    let length: u64 = std::env::var("TRUSTMESH_HISTORY_OPS").map_or(400, |ops| ops.parse().unwrap());
    let mut mesh = Mesh::start().await;
    let cast = Cast {
        admin: mesh.admin.clone(),
        agents: (0..8 + length / 250).map(|_| mesh.stranger()).collect(),
        issuers: vec![mesh.issuer("trade").await, mesh.issuer("trade").await, mesh.issuer("trade").await],
        wallets: [WalletKey::generate(), WalletKey::generate()],
        receipts: Mutex::default(),
        delegations: Mutex::default(),
    };
    let (mut worlds, random) = (Vec::new(), &mut StdRng::seed_from_u64(u64::MAX));
    for world in WORLDS {
        worlds.push(mesh.world(&format!("world = '{world}'")).await);
        for agent in &cast.agents {
            agent.join(world).await.unwrap();
        }
        cast.admin.submit(Policy::from_toml(cast.policy(world, random).as_bytes()).unwrap()).await.unwrap();
    }

    let restarts =
        [&[Service::ReputationScoring][..], &[Service::Ledger, Service::Admission], &Service::ALL, &[]];
    for (part, services) in (0..).zip(restarts) {
        let seeds = stream::iter(part * length / 4..(part + 1) * length / 4);
        seeds.for_each_concurrent(AT_ONCE, async |seed| drop(cast.operate(seed).await)).await;
        services.iter().for_each(|service| drop(mesh.take(*service)));
        mesh.start_services(services).await.unwrap();
    }

    let log = entries(&cast.admin, String::new()).await;
    let mut seen = BTreeMap::<_, u64>::new();
    let mut see = |what: &str, times: bool| *seen.entry(what.to_owned()).or_default() += u64::from(times);
    for entry in &log {
        see(entry.header().schema, true);
        if let Entry::Decision(decision) = entry.entry() {
            see(decision.why.as_ref().map_or("allow", |why| why.reason.as_str()), true);
            see("with trust", decision.facts.trust.is_some());
            see("with a reputation", decision.facts.reputation.values().any(Option::is_some));
            see("with a route", !decision.facts.route.is_empty());
            see("logged after other entries", decision.facts.log_size < entry.index);
        }
    }
    println!("{length} operations, {} entries: {seen:#?}", log.len());
    let varied = [
        "allow",
        "TRUST_UNPROVEN",
        "with trust",
        "with a reputation",
        "trustmesh.receipt-change.v1",
        "trustmesh.revocation.v1",
    ];
    assert!(
        varied.iter().all(|what| seen.get(*what) > Some(&0)),
        "the history is too plain to show anything"
    );

    let decisions: Vec<_> = log.iter().filter(|entry| matches!(entry.entry(), Entry::Decision(_))).collect();
    assert!(decisions.len() as u64 > length / 3);
    assert_all_replay(&decisions, log.iter());
    for agent in cast.agents.iter().take(8) {
        let own: Vec<_> =
            decisions.iter().copied().filter(|it| it.entry().subject() == Some(agent.did())).collect();
        let (history, last) = (entries(&cast.admin, agent.did().to_string()).await, *own.last().unwrap());
        assert_all_replay(&own, history.iter().filter(|entry| entry.index < last.index).chain([last]));
    }
    mesh.cli(&cast.admin, &["replay", &decisions.last().unwrap().index.to_string()]).ok();
}
