//! Which certificate gets into which inner RPC, and what bad input gets at the public door.

use prost::Message;
use trustmesh_api::{
    ledger::{AppendRequest, GetConsistencyProofRequest, GetEntryRequest, ListReceiptsRequest},
    status,
};
use trustmesh_protocol::Reason;
use trustmesh_runtime::Service::{self, *};

use super::{
    fixtures::*,
    wire::{Rpc, dial_unknown},
};
use crate::harness::*;

/// No message decodes from this, so a call with it does nothing even where it is let in.
const MALFORMED: [u8; 1] = [0xff];

/// Who serves an RPC, and who may call it there.
fn parties(rpc: &Rpc) -> Option<(Service, &'static [Service])> {
    Some(match rpc.name.split_once('/').unwrap() {
        ("LedgerService", "GetEntry") => (Ledger, &[Gateway, Registry]),
        ("LedgerService", _) => (Ledger, &[Gateway]),
        ("FeedService", "Follow") => (Ledger, &[Registry, ReputationScoring, Admission]),
        ("FeedService", "Commit") => (Ledger, &[Registry, Admission]),
        ("FeedService", "Find") => (Ledger, &[Admission]),
        ("RegistryService" | "WatchService", _) => (Registry, &[Gateway]),
        ("ScoringService", _) => (ReputationScoring, &[Gateway]),
        ("MeasureService", _) => (ReputationScoring, &[Admission]),
        ("DisclosureService", _) => (DisclosureVerifier, &[Gateway, Admission]),
        ("AdmissionService" | "GateService", _) => (Admission, &[Gateway]),
        ("GatewayService" | "WorldService", _) => return None,
        _ => panic!("say who may call {}", rpc.name),
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn each_door_turns_away_the_wrong_caller_and_bad_input_with_a_reason() {
    let mesh = Mesh::start().await;
    inner_rpcs_take_only_the_certificates_of_their_callers(&mesh).await;
    bad_input_gets_a_reason(&mesh).await;
}

async fn inner_rpcs_take_only_the_certificates_of_their_callers(mesh: &Mesh) {
    let (token, mut channels) =
        (mesh.admin.token(mesh.admin.mesh()).await.unwrap(), std::collections::HashMap::new());
    for rpc in Rpc::all() {
        let Some((server, callers)) = parties(&rpc) else { continue };
        for caller in Service::ALL.map(Some).into_iter().chain([None]) {
            let connect =
                || caller.map_or_else(|| dial_unknown(mesh, server), |caller| dial(mesh, caller, server));
            let channel = channels.entry((caller, server)).or_insert_with(connect);
            let refused = rpc.call(channel, Some(&token), MALFORMED.into()).await.unwrap_err();
            let expected = match caller {
                // The handshake fails: a world's certificate is for serving only.
                None | Some(BenchmarkWorld) => Reason::Unavailable,
                Some(caller) if callers.contains(&caller) => Reason::ArgumentInvalid,
                Some(_) => Reason::PermissionDenied,
            };
            assert_eq!(
                status::refusal(&refused).reason,
                expected,
                "{caller:?} calls {}: {refused}",
                rpc.name
            );
        }
    }
    let world = dial_unknown(mesh, BenchmarkWorld);
    for rpc in Rpc::all().into_iter().filter(|rpc| rpc.name.starts_with("WorldService/")) {
        for token in [None, Some(&*token)] {
            let refused = rpc.call(&world, token, MALFORMED.into()).await.unwrap_err();
            assert_eq!(status::refusal(&refused).reason, Reason::Unauthenticated, "{}", rpc.name);
        }
    }
}

async fn bad_input_gets_a_reason(mesh: &Mesh) {
    let (gateway, token) = (dial_unknown(mesh, Gateway), mesh.admin.token(mesh.admin.mesh()).await.unwrap());
    let refusal = async |rpc: &Rpc, message: Vec<u8>| {
        let refused = rpc.call(&gateway, Some(&token), message).await.unwrap_err();
        assert!(!refused.details().is_empty() && !refused.message().is_empty(), "{}: {refused}", rpc.name);
        status::refusal(&refused).reason
    };
    let all = Rpc::all();
    for rpc in &all {
        let expected = if rpc.is_public() { Reason::ArgumentInvalid } else { Reason::RpcUnknown };
        assert_eq!(refusal(rpc, MALFORMED.into()).await, expected, "{}", rpc.name);
    }

    let batch =
        |count, bytes| AppendRequest { documents: vec![vec![b' '; bytes].into(); count], with_proofs: false };
    let list = |subject: &str, page_size| ListReceiptsRequest {
        subject: subject.into(),
        page_size,
        ..Default::default()
    };
    let cases = [
        ("Append", batch(1001, 1).encode_to_vec(), Reason::LimitExceeded),
        ("Append", batch(1, (3 << 20) + 1).encode_to_vec(), Reason::LimitExceeded),
        ("Append", batch(5, 1 << 20).encode_to_vec(), Reason::LimitExceeded),
        ("ListReceipts", list(&mesh.admin.did().to_string(), 1001).encode_to_vec(), Reason::LimitExceeded),
        ("ListReceipts", list("did:key:\0", 1).encode_to_vec(), Reason::ArgumentInvalid),
        (
            "GetEntry",
            GetEntryRequest { index: Some(u64::MAX), ..Default::default() }.encode_to_vec(),
            Reason::NotFound,
        ),
        ("GetEntry", Vec::new(), Reason::ArgumentInvalid),
        (
            "GetConsistencyProof",
            GetConsistencyProofRequest { old_size: 1, new_size: u64::MAX }.encode_to_vec(),
            Reason::ArgumentInvalid,
        ),
    ];
    for (name, message, expected) in cases {
        let rpc = all.iter().find(|rpc| rpc.name == format!("LedgerService/{name}")).unwrap();
        assert_eq!(refusal(rpc, message).await, expected, "{name}");
    }
    mesh.issuer("craft").await;
}
