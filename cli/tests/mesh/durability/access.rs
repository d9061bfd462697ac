//! Every public RPC, called in every role about one agent's business.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde_json::json;
use tonic::{Code, Status};
use trustmesh_api::{admission::ListSeatsRequest, gateway::DecideRequest, status};
use trustmesh_protocol::{
    Reason,
    documents::{Policy, Role, RoleChange, Suspension},
};
use trustmesh_runtime::Service;

use super::{
    access_table::{Scene, Served, Who, rows},
    wire::{Rpc, dial_unknown},
};
use crate::harness::*;

impl Served {
    /// Whether the caller was served; an answer that is neither that nor a proper refusal is an error.
    fn by(&self, answer: Result<Bytes, Status>) -> Result<bool, String> {
        let answer = answer.map_err(|refused| (refused.code(), status::refusal(&refused)));
        match (self, answer) {
            (Self::Answered, Ok(_)) => Ok(true),
            (Self::Showing(text), Ok(answer)) => Ok(String::from_utf8_lossy(&answer).contains(text)),
            (Self::AsFarAs(reason), Err((_, refusal))) if refusal.reason == *reason => Ok(true),
            (_, Err((Code::PermissionDenied | Code::NotFound, _))) => Ok(false),
            (_, Err((_, refusal))) if refusal.reason == Reason::NotJoined => Ok(false),
            (_, other) => Err(format!("{other:?}")),
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_caller_reads_or_appends_what_is_not_theirs() {
    use Who::*;
    let mesh = Mesh::start().await;
    let mut cast: BTreeMap<_, _> = Who::ALL.map(|who| (who, mesh.stranger())).into();
    cast.extend([(Admin, mesh.admin.clone()), (Issuer, mesh.issuer("craft").await)]);
    let (agent, approver, operator) = (cast[&Agent].clone(), cast[&Approver].did(), cast[&Operator].clone());
    let role = async |key, role, granted| mesh.admin.submit(RoleChange { key, role, granted }).await.unwrap();

    let policy = format!(
        "world = 'market'\n[join]\nagents = ['{}']\n[actions.look]\nseverity = 'low'\n\
         [actions.pay]\nseverity = 'low'\napprovers = ['{approver}']",
        agent.did()
    );
    role(operator.did(), Role::Admin, true).await;
    let policy = Policy::from_toml(policy.as_bytes()).unwrap();
    let world = mesh.host(&operator, Counter, "trade".parse().unwrap(), policy.clone()).await.unwrap();
    role(operator.did(), Role::Admin, false).await;
    cast.insert(World, world.client.clone());
    role(cast[&Auditor].did(), Role::Auditor, true).await;
    role(cast[&Witness].did(), Role::Witness, true).await;
    role(cast[&SuspendedAdmin].did(), Role::Admin, true).await;
    let key = Some(cast[&SuspendedAdmin].did());
    mesh.admin.submit(Suspension { key, wallet: None, suspended: true, note: String::new() }).await.unwrap();

    agent.bind_wallet(1, &trustmesh_protocol::wallet::WalletKey::generate()).await.unwrap();
    let receipt = cast[&Issuer].issue(attestation(agent.did(), "craft", 0.9)).await.unwrap();
    agent.join("market").await.unwrap();
    assert_eq!(reason(agent.act("market", "pay", &json!({})).await), Reason::ApprovalPending);
    let (market, action, request_id) = ("market".to_owned(), "look".to_owned(), "granted".to_owned());
    let decide = DecideRequest { world: market.clone(), action, request_id, ..Default::default() };
    let grant = agent.rpc().decide(decide).await.unwrap().decision.unwrap();
    let scene = Scene {
        receipt,
        grant,
        policy,
        record: world.record.clone(),
        package: agent.disclose(agent.mesh()).await.unwrap().bytes().clone(),
        checkpoint: agent.rpc().get_checkpoint(Default::default()).await.unwrap().checkpoint,
        cast,
    };
    // The rows name no `min_log_size`, so each follower is first made to catch up.
    mesh.admin.rpc().get_directory(Default::default()).await.unwrap();
    mesh.admin.reputation(&agent.did(), "craft").await.unwrap();
    mesh.admin.rpc().list_seats(ListSeatsRequest { world: market, ..Default::default() }).await.unwrap();

    let (gateway, mut tokens) = (dial_unknown(&mesh, Service::Gateway), BTreeMap::new());
    for (who, client) in &scene.cast {
        tokens.insert(*who, client.token(client.mesh()).await.unwrap());
    }
    let for_a_world = mesh.admin.token(&format!("{}/worlds/market", mesh.admin.mesh())).await.unwrap();
    let public: Vec<_> = Rpc::all().into_iter().filter(Rpc::is_public).collect();
    let (mut covered, mut wrong) = (BTreeSet::new(), Vec::new());
    for (number, row) in rows(&scene).into_iter().enumerate() {
        let rpc = public.iter().find(|rpc| rpc.name.ends_with(&format!("/{}", row.rpc))).unwrap();
        covered.insert(&rpc.name);
        for token in [None, Some("not.a.token"), Some(&*for_a_world)] {
            let answer = rpc.call(&gateway, token, (row.request)(&mesh.admin)).await;
            let shut_out = answer.is_err_and(|refused| refused.code() == Code::Unauthenticated);
            assert_eq!(shut_out, !["GetMesh", "Challenge", "Login"].contains(&row.rpc), "{}", row.rpc);
        }
        for (who, client) in &scene.cast {
            let served = row.served.by(rpc.call(&gateway, Some(&tokens[who]), (row.request)(client)).await);
            if served != Ok(row.who.contains(who)) {
                wrong.push(format!("row {number}, {} as {who:?}: served is {served:?}", row.rpc));
            }
        }
    }
    wrong.extend(
        public
            .iter()
            .filter(|rpc| !covered.contains(&rpc.name))
            .map(|rpc| format!("{} has no row", rpc.name)),
    );
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
