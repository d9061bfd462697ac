//! The time of each RPC, one call after another, for a new agent with a few receipts.

use anyhow::{Result, ensure};
use bytes::Bytes;
use serde_json::{json, value::RawValue};
use trustmesh_api::{admission::*, disclosure::*, gateway::*, ledger::*, registry::*, scoring::*};
use trustmesh_protocol::{
    Digest, Duration, Key, Signed,
    cosignature::Cosigner,
    disclosure::Disclosure,
    documents::{self, Announcement, Policy},
    note::Note,
    token,
    wallet::WalletKey,
};
use trustmesh_sdk::{Client, new_id};

use super::{
    crowd::{self, CLUB, Crowd},
    fleet::Fleet,
    wide::Timings,
    world::{ACTION, WORLD},
};

const RUNS: usize = 11;
/// The agent of the fleet whose record is long: it gets about one receipt in 650.
const BUSY: usize = 100;
const PARAMS: Bytes = Bytes::from_static(br#"{"amount":1}"#);

pub async fn time(fleet: &Fleet, crowd: &Crowd) -> Result<Timings> {
    let (mut timings, agents) = (Timings::of(RUNS), fleet.recruit(RUNS + 1, 0.95).await?);
    let (agent, others) = (&agents[0], &agents[1..]);
    seats(&mut timings, fleet, others).await?;
    actions(&mut timings, fleet, agent).await?;
    approvals(&mut timings, crowd, agent).await?;
    directory(&mut timings, fleet, others).await?;
    club(&mut timings, fleet, others).await?;
    log(&mut timings, fleet, agent).await?;
    decisions(&mut timings, fleet, agent).await?;
    cosigners(&mut timings, fleet, &crowd.witness).await?;
    evidence(&mut timings, fleet, agent).await?;
    Ok(timings)
}

async fn seats(timings: &mut Timings, fleet: &Fleet, agents: &[Client]) -> Result<()> {
    let (admin, world) = (fleet.admin.rpc(), || WORLD.to_owned());
    let connect = async |_| Client::connect(fleet.options.clone(), Key::generate()).await;
    timings.time("GetMesh (new connection)", connect).await?;
    timings.time("Login", async |nth| agents[nth].token(agents[nth].mesh()).await).await?;
    timings.time("Leave", async |nth| agents[nth].rpc().leave(LeaveRequest { world: world() }).await).await?;
    timings.time("Join", async |nth| agents[nth].join(WORLD).await).await?;
    timings.time("State", async |nth| agents[nth].state(WORLD).await).await?;
    let events = || EventsRequest { world: world(), after: 0 };
    timings.time("Events", async |nth| agents[nth].rpc().events(events()).await).await?;
    let list = || ListSeatsRequest { world: world(), ..Default::default() };
    timings.time("ListSeats", async |_| admin.list_seats(list()).await).await?;
    let evict =
        |nth: usize| EvictRequest { world: world(), agent: agents[nth].did().to_string(), joined: None };
    timings.time("Evict", async |nth| admin.evict(evict(nth)).await).await
}

async fn actions(timings: &mut Timings, fleet: &Fleet, agent: &Client) -> Result<()> {
    let (params, world) = (&json!({ "amount": 1 }), fleet.world.client.rpc());
    timings.time("Check", async |_| agent.check(WORLD, ACTION, params).await).await?;
    timings.time("Act", async |_| agent.act(WORLD, ACTION, params).await).await?;
    let grants = parking_lot::Mutex::new(Vec::new());
    let decide =
        async |_| agent.grant(&new_id(), WORLD, ACTION, params).await.map(|it| grants.lock().push(it.id));
    timings.time("Decide", decide).await?;
    let grants = grants.into_inner();
    let redeem = |nth: usize| RedeemRequest {
        decision_id: grants[nth].clone(),
        agent: agent.did().to_string(),
        action: ACTION.to_owned(),
        params: PARAMS,
        idempotency_key: new_id(),
    };
    timings.time("Redeem", async |nth| world.redeem(redeem(nth)).await).await?;
    let report = |nth: usize| ReportRequest {
        decision_id: grants[nth].clone(),
        outcome: Outcome::Done.into(),
        result: PARAMS,
    };
    timings.time("Report", async |nth| world.report(report(nth)).await).await?;
    let token = agent.token(&token::world_audience(agent.mesh(), &fleet.world.record.slug)).await?;
    let admit = async |_| {
        let request = AdmitRequest {
            world: WORLD.to_owned(),
            token: token.clone(),
            action: ACTION.to_owned(),
            params: PARAMS,
            request_id: new_id(),
            attempt: new_id(),
            ..Default::default()
        };
        let refusal = world.admit(request).await?.decided.and_then(|it| it.refusal);
        ensure!(refusal.is_none(), "it was refused: {refusal:?}");
        anyhow::Ok(())
    };
    timings.time("Admit", admit).await?;
    let until = agent.now() + Duration::minutes(1);
    timings
        .time("Delegate", async |_| agent.delegate(WORLD, &[ACTION], Key::generate().did(), until).await)
        .await
}

async fn approvals(timings: &mut Timings, crowd: &Crowd, agent: &Client) -> Result<()> {
    for (name, caller) in [("ListApprovals (approver)", &crowd.approver), ("ListApprovals (other)", agent)] {
        timings.time(name, async |_| caller.rpc().list_approvals(Default::default()).await).await?;
    }
    let (request_id, params_digest) = (new_id(), Digest::of(["{}"]));
    let decision = crowd.file(agent, &request_id).await?;
    let yes = documents::Approval { decision, agent: agent.did(), params_digest, approved: true };
    crowd.approver.submit(yes).await?;
    timings.time("AwaitApproval", async |_| agent.await_approval(&request_id, WORLD).await).await
}

/// The agents have wallets.
async fn club(timings: &mut Timings, fleet: &Fleet, agents: &[Client]) -> Result<()> {
    timings.time("Join (wallet limit)", async |nth| agents[nth].join(CLUB).await).await?;
    // A package is kept only if it has a receipt that counts and is not in this log.
    let agent = &agents[0];
    let receipt = fleet.issuers[0].sign(crowd::attestation(agent.did())?)?;
    let package = agent.sign(Disclosure {
        audience: token::world_audience(agent.mesh(), &CLUB.parse()?),
        expires_at: agent.now() + Duration::minutes(1),
        receipts: vec![serde_json::from_slice::<Box<RawValue>>(receipt.bytes())?],
        proofs: Vec::new(),
        checkpoint: None,
        statement: None,
    })?;
    timings.time("Join (disclosure)", async |_| agent.join_with(CLUB, package.bytes().clone()).await).await?;
    let kept = || GetPackageRequest { digest: Digest::of([package.bytes()]).to_string() };
    timings.time("GetPackage", async |_| fleet.admin.rpc().get_package(kept()).await).await
}

async fn directory(timings: &mut Timings, fleet: &Fleet, agents: &[Client]) -> Result<()> {
    let (admin, world) = (fleet.admin.rpc(), &fleet.world);
    let policy = Policy::from_toml(b"world = 'world-0'")?;
    timings.time("Submit (policy)", async |_| fleet.admin.submit(policy.clone()).await).await?;
    timings
        .time("Submit (wallet)", async |nth| agents[nth].bind_wallet(1, &WalletKey::generate()).await)
        .await?;
    let binding = || GetBindingRequest { agent: agents[0].did().to_string(), min_log_size: 0 };
    timings.time("GetBinding", async |_| agents[0].rpc().get_binding(binding()).await).await?;
    timings.time("GetWorld", async |_| fleet.admin.world(WORLD).await).await?;
    timings.time("ListRecords", async |_| admin.list_records(Default::default()).await).await?;
    timings.time("GetDirectory", async |_| admin.get_directory(Default::default()).await).await?;
    // Each must be dated later than the one before, and several may fall in one millisecond.
    let announce = async |nth| {
        let (key, at) = (world.client.key(), world.client.now() + Duration::from_millis(nth as i64));
        let body = Announcement { world: world.record.clone() };
        let announcement = Signed::sign(key, at, &new_id(), world.client.mesh(), body)?.bytes().clone();
        world.client.rpc().announce(AnnounceRequest { announcement, min_log_size: 0 }).await
    };
    timings.time("Announce", announce).await?;
    timings.time("ListWorlds", async |_| admin.list_worlds(Default::default()).await).await
}

async fn log(timings: &mut Timings, fleet: &Fleet, agent: &Client) -> Result<()> {
    let (admin, own, size) = (fleet.admin.rpc(), agent.rpc(), fleet.admin.log_size());
    timings.time("Append", async |_| fleet.send(fleet.sign(vec![(agent.did(), 0.9)], 1)?).await).await?;
    timings.time("GetCheckpoint", async |_| own.get_checkpoint(Default::default()).await).await?;
    let entry = || GetEntryRequest { index: Some(rand::random_range(0..size)), ..Default::default() };
    timings.time("GetEntry", async |_| admin.get_entry(entry()).await).await?;
    let proof = || GetConsistencyProofRequest { old_size: rand::random_range(1..size), new_size: size };
    timings.time("GetConsistencyProof", async |_| own.get_consistency_proof(proof()).await).await?;
    let tile = |nth| GetTileRequest { path: format!("tile/entries/{nth:03}") };
    timings.time("GetTile", async |nth| admin.get_tile(tile(nth)).await).await?;
    let entries = || ListEntriesRequest { start: size / 2, ..Default::default() };
    timings.time("ListEntries", async |_| admin.list_entries(entries()).await).await?;
    let busy = &fleet.agents[BUSY];
    for (name, subject, start) in [
        ("ListReceipts", agent, 0),
        ("ListReceipts (long record)", busy, 0),
        ("ListReceipts (long record, later page)", busy, size / 2),
    ] {
        let receipts =
            || ListReceiptsRequest { subject: subject.did().to_string(), start, ..Default::default() };
        timings.time(name, async |_| subject.rpc().list_receipts(receipts()).await).await?;
    }
    let latest = || ListLatestReceiptsRequest { subject: busy.did().to_string(), ..Default::default() };
    timings.time("ListLatestReceipts", async |_| admin.list_latest_receipts(latest()).await).await?;
    timings.time("ListDisputes", async |_| admin.list_disputes(Default::default()).await).await
}

async fn decisions(timings: &mut Timings, fleet: &Fleet, agent: &Client) -> Result<()> {
    let (admin, operator) = (&fleet.admin, &fleet.world.client);
    // In the large mesh, only receipts lie between here and this run's own decisions. None is a denial.
    let middle = admin.log_size() / 2;
    for (name, caller, world, verdict, start) in [
        ("ListDecisions (own)", agent, "", "", 0),
        ("ListDecisions (long record)", &fleet.agents[BUSY], "", "", 0),
        ("ListDecisions (all)", admin, "", "", middle),
        ("ListDecisions (denials)", admin, "", "deny", 0),
        ("ListDecisions (world)", admin, WORLD, "", middle),
        ("ListDecisions (world, denials)", admin, WORLD, "deny", 0),
        ("ListDecisions (operator)", operator, "", "", middle),
        ("ListDecisions (operator, denials)", operator, "", "deny", 0),
    ] {
        let request = ListDecisionsRequest {
            world: world.to_owned(),
            verdict: verdict.to_owned(),
            start,
            ..Default::default()
        };
        timings.time(name, async |_| caller.rpc().list_decisions(request.clone()).await).await?;
    }
    for (name, caller) in [("ListLatestDecisions", admin), ("ListLatestDecisions (operator)", operator)] {
        timings.time(name, async |_| caller.rpc().list_latest_decisions(Default::default()).await).await?;
    }
    timings.time("CountDecisions", async |_| admin.rpc().count_decisions(Default::default()).await).await
}

async fn cosigners(timings: &mut Timings, fleet: &Fleet, witness: &Client) -> Result<()> {
    let cosigner = Cosigner::new(&witness.did().to_string(), witness.did())?;
    let note = witness.rpc().get_checkpoint(Default::default()).await?.checkpoint;
    let line = cosigner.sign(witness.key(), &Note::parse(&note)?, witness.now());
    let add =
        || AddCosignatureRequest { checkpoint: format!("{note}{line}"), cosigner: cosigner.to_string() };
    timings.time("AddCosignature", async |_| witness.rpc().add_cosignature(add()).await).await?;
    timings.time("ListCosigners", async |_| fleet.admin.rpc().list_cosigners(Default::default()).await).await
}

async fn evidence(timings: &mut Timings, fleet: &Fleet, agent: &Client) -> Result<()> {
    let own = agent.rpc();
    timings.time("GetReputation", async |_| fleet.scored(&agent.did()).await).await?;
    let trust = || GetTrustRequest { subject: agent.did().to_string(), ..Default::default() };
    timings.time("GetTrust", async |_| own.get_trust(trust()).await).await?;
    let subjects: Vec<_> = fleet.agents.iter().take(100).map(|it| it.did().to_string()).collect();
    let many = || ListTrustRequest { subjects: subjects.clone(), ..Default::default() };
    timings.time("ListTrust", async |_| fleet.admin.rpc().list_trust(many()).await).await?;
    timings.time("GetEvidence", async |_| own.get_evidence(Default::default()).await).await?;
    let package = agent.disclose(agent.mesh()).await?;
    let disclosure = || VerifyDisclosureRequest { package: package.bytes().clone(), ..Default::default() };
    timings.time("VerifyDisclosure", async |_| own.verify_disclosure(disclosure()).await).await?;
    let receipt = || VerifyDocumentRequest {
        document: package.receipts[0].get().to_owned().into(),
        ..Default::default()
    };
    timings.time("VerifyDocument", async |_| own.verify_document(receipt()).await).await
}
