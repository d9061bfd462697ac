//! Who is served by each public RPC. The rows run in order, and the last ends the agent's seat.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;
use trustmesh_api::{admission::*, disclosure::*, gateway::*, ledger::*, registry::*, scoring::*};
use trustmesh_protocol::{
    Body, Digest, Duration, Key, Reason,
    cosignature::Cosigner,
    documents::{self, Announcement, Policy, Role, RoleChange, WorldRecord},
    note::Note,
};
use trustmesh_sdk::{Client, new_id};

use crate::harness::attestation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Who {
    Stranger,
    Agent,
    Issuer,
    World,
    Operator,
    Approver,
    Witness,
    Auditor,
    Admin,
    SuspendedAdmin,
}

impl Who {
    pub const ALL: [Self; 10] = {
        use Who::*;
        [Stranger, Agent, Issuer, World, Operator, Approver, Witness, Auditor, Admin, SuspendedAdmin]
    };
}

/// The agent has a wallet, a receipt from the issuer, a seat in `market`, a grant, and a request for the approver.
pub struct Scene {
    pub cast: BTreeMap<Who, Client>,
    pub receipt: u64,
    pub grant: Decision,
    pub record: WorldRecord,
    pub policy: Policy,
    pub package: Bytes,
    pub checkpoint: String,
}

/// What it looks like to be served.
pub enum Served {
    Answered,
    /// An answer that has this text in it.
    Showing(String),
    /// This refusal, which comes only after the caller has been let in.
    AsFarAs(Reason),
}

type MakeRequest<'a> = Box<dyn Fn(&Client) -> Vec<u8> + 'a>;

pub struct Row<'a> {
    pub rpc: &'static str,
    pub who: &'static [Who],
    pub served: Served,
    pub request: MakeRequest<'a>,
}

fn signed(client: &Client, body: impl Body) -> Bytes {
    client.sign(body).unwrap().bytes().clone()
}

fn world_token(agent: &Client) -> String {
    let audience = format!("{}/worlds/market", agent.mesh());
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(agent.token(&audience)))
        .unwrap()
}

/// Each row is an RPC, those who are served, what that looks like, and the fields of the request.
macro_rules! table {
    ($($rpc:literal, $who:expr, $served:expr, |$caller:pat_param| $request:ident { $($field:ident: $value:expr),* };)+) => {
        vec![$(Row {
            rpc: $rpc,
            who: $who,
            served: $served,
            request: Box::new(move |$caller: &Client| $request { $($field: $value,)* ..Default::default() }.encode_to_vec()),
        }),+]
    };
}

#[allow(clippy::needless_update, reason = "one macro writes every request")]
pub fn rows(scene: &Scene) -> Vec<Row<'_>> {
    use self::{
        Served::*,
        Who::{Admin, Agent, Approver, Auditor, Issuer, Operator, Witness, World},
    };
    const ANY: &[Who] = &Who::ALL;
    const OF_RECEIPT: &[Who] = &[Agent, Issuer, Auditor, Admin];
    const OF_DECISION: &[Who] = &[Agent, World, Operator, Auditor, Admin];
    const OF_SCORES: &[Who] = &[Agent, Issuer, World, Operator, Auditor, Admin];
    const OF_ALL: &[Who] = &[Auditor, Admin];

    let (did, market) = (scene.cast[&Agent].did(), || "market".to_owned());
    let (agent, nobody) = (move || did.to_string(), || Key::generate().did());
    let (of_agent, logged) = (|| Showing(agent()), || Showing("tlog-proof".into()));
    let allowed = || Showing(r#""verdict":"allow""#.into());
    let receipt = move |by: &Client| signed(by, attestation(nobody(), "craft", 1.0));
    let role =
        move |by: &Client| signed(by, RoleChange { key: nobody(), role: Role::Auditor, granted: true });
    let decision = move |by: &Client| {
        signed(
            by,
            trustmesh_protocol::Signed::<documents::Decision>::parse(&scene.grant.document)
                .unwrap()
                .into_parts()
                .1,
        )
    };
    let cosigner = |by: &Client| Cosigner::new("witness.example", by.did()).unwrap();
    let cosigned = move |by: &Client| {
        scene.checkpoint.clone()
            + &cosigner(by).sign(by.key(), &Note::parse(&scene.checkpoint).unwrap(), by.now())
    };
    table! {
        "GetMesh", ANY, Answered, |_| GetMeshRequest {};
        "Challenge", ANY, Answered, |_| ChallengeRequest {};
        "Login", ANY, AsFarAs(Reason::JsonInvalid), |_| LoginRequest {};
        "ListWorlds", ANY, Answered, |_| ListWorldsRequest {};
        "Announce", &[World], Answered, |by| AnnounceRequest { announcement: signed(by, Announcement { world: scene.record.clone() }) };

        "Append", &[Issuer], logged(), |by| AppendRequest { documents: vec![receipt(by)], with_proofs: true };
        "Append", &[Issuer], logged(), |_| AppendRequest { documents: vec![receipt(&scene.cast[&Issuer])], with_proofs: true };
        "Append", &[Admin], logged(), |by| AppendRequest { documents: vec![role(by)], with_proofs: true };
        "Append", &[], logged(), |by| AppendRequest { documents: vec![decision(by)], with_proofs: true };
        "GetCheckpoint", ANY, Answered, |_| GetCheckpointRequest {};
        "GetConsistencyProof", ANY, Answered, |_| GetConsistencyProofRequest { old_size: 1, new_size: 2 };
        "GetEntry", OF_RECEIPT, of_agent(), |_| GetEntryRequest { index: Some(scene.receipt) };
        "GetEntry", OF_DECISION, of_agent(), |_| GetEntryRequest { id: scene.grant.id.clone() };
        "GetEntry", OF_ALL, Answered, |_| GetEntryRequest { index: Some(0) };
        "ListReceipts", OF_RECEIPT, of_agent(), |_| ListReceiptsRequest { subject: agent(), category: "craft".into() };
        "ListReceipts", OF_DECISION, of_agent(), |_| ListReceiptsRequest { subject: agent(), category: "execution".into() };
        "ListDecisions", OF_DECISION, of_agent(), |_| ListDecisionsRequest {};
        "ListDecisions", OF_DECISION, of_agent(), |_| ListDecisionsRequest { agent: agent(), world: market() };
        "ListLatestReceipts", OF_SCORES, of_agent(), |_| ListLatestReceiptsRequest { subject: agent() };
        "ListLatestDecisions", OF_DECISION, of_agent(), |_| ListLatestDecisionsRequest {};
        "ListLatestDecisions", OF_DECISION, of_agent(), |_| ListLatestDecisionsRequest { agent: agent(), verdict: "pending".into() };
        "CountDecisions", &[World, Operator, Auditor, Admin], Showing(market()), |_| CountDecisionsRequest {};
        "ListDisputes", ANY, Answered, |_| ListDisputesRequest {};
        "ListCosigners", OF_ALL, Answered, |_| ListCosignersRequest {};
        "ListEntries", OF_ALL, Answered, |_| ListEntriesRequest {};
        "ListEntries", OF_ALL, Answered, |_| ListEntriesRequest { subject: agent() };
        "GetEvidence", &[Agent], of_agent(), |_| GetEvidenceRequest {};
        "GetTile", ANY, Answered, |_| GetTileRequest { path: "tile/0/000.p/2".into() };
        "GetTile", OF_ALL, Answered, |_| GetTileRequest { path: "tile/entries/000.p/2".into() };
        "GetTile", OF_ALL, Answered, |_| GetTileRequest { path: "tile/times/000.p/2".into() };
        "AddCosignature", &[Witness], Answered, |by| AddCosignatureRequest { checkpoint: cosigned(by), cosigner: cosigner(by).to_string() };

        "Submit", &[Admin], Answered, |by| SubmitRequest { document: role(by) };
        "Submit", &[Admin], Answered, |_| SubmitRequest { document: role(&scene.cast[&Admin]) };
        "GetWorld", ANY, Answered, |_| GetWorldRequest { world: market() };
        "ListRecords", ANY, Answered, |_| ListRecordsRequest {};
        "GetBinding", ANY, of_agent(), |_| GetBindingRequest { agent: agent() };
        "GetDirectory", OF_ALL, Answered, |_| GetDirectoryRequest {};
        "GetReputation", OF_SCORES, Answered, |_| GetReputationRequest { subject: agent() };
        "GetTrust", OF_SCORES, Answered, |_| GetTrustRequest { subject: agent() };
        "ListTrust", OF_SCORES, Answered, |_| ListTrustRequest { subjects: vec![agent()] };
        "VerifyDisclosure", ANY, of_agent(), |by| VerifyDisclosureRequest { package: scene.package.clone(), log_keys: vec![by.log_key().to_string()], audience: by.mesh().into() };
        "VerifyDocument", ANY, Answered, |by| VerifyDocumentRequest { document: receipt(by) };

        "ListApprovals", &[Approver], of_agent(), |_| ListApprovalsRequest {};
        "AwaitApproval", &[Agent], Answered, |_| AwaitApprovalRequest { world: market(), request_id: "granted".into() };
        "ListSeats", &[World, Operator, Auditor, Admin], of_agent(), |_| ListSeatsRequest { world: market() };
        "GetPackage", OF_ALL, AsFarAs(Reason::NotFound), |_| GetPackageRequest { digest: Digest::of([""]).to_string() };
        "Redeem", &[World], Answered, |_| RedeemRequest { decision_id: scene.grant.id.clone(), agent: agent(), action: "look".into(), idempotency_key: "once".into() };
        "Report", &[World], Answered, |_| ReportRequest { decision_id: scene.grant.id.clone(), outcome: Outcome::Done.into() };
        "Check", &[Agent], Showing("allow".into()), |_| CheckRequest { world: market(), action: "look".into() };
        "Join", &[Agent], Answered, |_| JoinRequest { world: market() };
        "Decide", &[Agent], allowed(), |_| DecideRequest { world: market(), action: "look".into(), request_id: "granted".into() };
        "Act", &[Agent], allowed(), |_| ActRequest { world: market(), action: "look".into(), request_id: new_id() };
        "Admit", &[World], allowed(), |_| AdmitRequest { world: market(), token: world_token(&scene.cast[&Agent]), action: "look".into(), request_id: new_id(), attempt: new_id() };
        "Delegate", &[Agent], allowed(), |by| DelegateRequest { world: market(), actions: vec!["look".into()], to: nobody().to_string(), until: (by.now() + Duration::minutes(10)).to_string(), request_id: new_id() };
        "State", &[Agent], Answered, |_| StateRequest { world: market() };
        "Events", &[Agent], Answered, |_| EventsRequest { world: market() };
        "Evict", &[World, Operator, Admin], Answered, |_| EvictRequest { world: market(), agent: nobody().to_string() };
        "Submit", &[Operator], Answered, |by| SubmitRequest { document: signed(by, scene.policy.clone()) };
        "Leave", &[Agent], Answered, |_| LeaveRequest { world: market() };
    }
}
