//! The time of each RPC, one call after another, for a new agent with a few receipts.

use anyhow::Result;
use bytes::Bytes;
use serde_json::json;
use trustmesh_api::{admission::*, disclosure::*, gateway::*, ledger::*, registry::*, scoring::*};
use trustmesh_protocol::{
    Duration, Key, Signed,
    documents::{Announcement, Policy},
    wallet::WalletKey,
};
use trustmesh_sdk::{Client, new_id};

use super::{
    fleet::Fleet,
    wide::Timings,
    world::{ACTION, WORLD},
};

const RUNS: usize = 11;
const PARAMS: Bytes = Bytes::from_static(br#"{"amount":1}"#);

pub async fn time(fleet: &Fleet) -> Result<Timings> {
    let (mut timings, agents) = (Timings::of(RUNS), fleet.recruit(RUNS + 1, 0.95).await?);
    let (agent, others) = (&agents[0], &agents[1..]);
    seats(&mut timings, fleet, others).await?;
    actions(&mut timings, fleet, agent).await?;
    directory(&mut timings, fleet, others).await?;
    log(&mut timings, fleet, agent).await?;
    evidence(&mut timings, fleet, agent).await?;
    Ok(timings)
}

async fn seats(timings: &mut Timings, fleet: &Fleet, agents: &[Client]) -> Result<()> {
    let (admin, world) = (fleet.admin.rpc(), || WORLD.to_owned());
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
    let until = agent.now() + Duration::minutes(1);
    timings
        .time("Delegate", async |_| agent.delegate(WORLD, &[ACTION], Key::generate().did(), until).await)
        .await?;
    timings.time("ListApprovals", async |_| agent.rpc().list_approvals(Default::default()).await).await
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
    let receipts = || ListReceiptsRequest { subject: agent.did().to_string(), ..Default::default() };
    timings.time("ListReceipts", async |_| own.list_receipts(receipts()).await).await?;
    timings.time("ListDecisions (own)", async |_| own.list_decisions(Default::default()).await).await?;
    let denials = || ListDecisionsRequest { verdict: "deny".to_owned(), ..Default::default() };
    timings.time("ListDecisions (denials)", async |_| admin.list_decisions(denials()).await).await
}

async fn evidence(timings: &mut Timings, fleet: &Fleet, agent: &Client) -> Result<()> {
    let own = agent.rpc();
    timings.time("GetReputation", async |_| fleet.scored(&agent.did()).await).await?;
    let trust = || GetTrustRequest { subject: agent.did().to_string(), ..Default::default() };
    timings.time("GetTrust", async |_| own.get_trust(trust()).await).await?;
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
