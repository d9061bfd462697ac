//! ERC-8004 tokens, against a node that speaks Ethereum's JSON-RPC.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use trustmesh_api::registry::{GetBindingRequest, SubmitRequest};
use trustmesh_protocol::{
    Verified,
    documents::{Identity, Ownership},
    wallet::{Wallet, WalletKey},
};

use super::*;

const REGISTRY: &str = "0x00000000000000000000000000000000000080aa";
const BLOCK: u64 = 0x1b4;

/// Chain 8453, with one ERC-721 contract.
#[derive(Default)]
struct Chain {
    owners: BTreeMap<u64, Wallet>,
    /// What `eth_call` gets instead of its answer.
    fault: Option<(StatusCode, String)>,
    calls: usize,
}

async fn node(State(chain): State<Arc<Mutex<Chain>>>, Json(call): Json<Value>) -> Response {
    let (mut chain, params) = (chain.lock(), &call["params"]);
    chain.calls += 1;
    let error = |code: i32, message: &str| ("error", json!({ "code": code, "message": message }));
    let (member, value) = match call["method"].as_str().filter(|_| call["jsonrpc"] == "2.0") {
        Some("eth_chainId") => ("result", json!("0x2105")),
        Some("eth_blockNumber") => ("result", json!(format!("{BLOCK:#x}"))),
        Some("eth_call") if chain.fault.is_some() => return chain.fault.clone().unwrap().into_response(),
        Some("eth_call") if params[1] != "0x1b4" => error(-32000, "header not found"),
        // An account with no code returns nothing.
        Some("eth_call") if !params[0]["to"].as_str().unwrap().eq_ignore_ascii_case(REGISTRY) => {
            ("result", json!("0x"))
        }
        Some("eth_call") => {
            let owner_of = |token: u64| format!("0x6352211e{token:064x}");
            match chain.owners.iter().find(|(token, _)| params[0]["data"] == owner_of(**token)) {
                Some((_, owner)) => ("result", json!(format!("0x{:0>64}", hex::encode(owner.0)))),
                None => error(3, "execution reverted"),
            }
        }
        Some(_) => error(-32601, "method not found"),
        None => error(-32600, "invalid request"),
    };
    Json(json!({ "jsonrpc": "2.0", "id": call["id"], member: value })).into_response()
}

fn identity(agent: &Client, claim: &str, wallet: &WalletKey) -> Identity {
    Identity { claim: claim.parse().unwrap(), wallet_signature: wallet.sign(&agent.wallet_message()) }
}

fn token(id: u64) -> String {
    format!("eip155:8453:{REGISTRY}:{id}")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_belongs_to_the_wallet_that_the_chain_names() {
    let (alpha, beta) = (WalletKey::generate(), WalletKey::generate());
    let owners =
        [(1, alpha.wallet()), (2, beta.wallet()), (300, alpha.wallet()), (4, Wallet([0; 20]))].into();
    let chain = Arc::new(Mutex::new(Chain { owners, ..Chain::default() }));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/secret-api-key", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, Router::new().fallback(post(node)).with_state(chain.clone())).into_future(),
    );
    let mesh = Mesh::start_with(|mesh| {
        // Chain 10 is given the node of another chain by mistake.
        let chains = toml::Value::try_from(BTreeMap::from([("8453", &url), ("10", &url)])).unwrap();
        mesh.deployment
            .configure(Service::Registry, |config| drop(config.settings.insert("chains".into(), chains)))
            .unwrap();
    })
    .await;

    let agent = mesh.stranger();
    for (claim, expected) in [
        (token(2), Reason::WalletProofInvalid),
        (token(9), Reason::WalletProofInvalid),
        (token(4), Reason::WalletProofInvalid),
        (format!("eip155:8453:{}:1", beta.wallet()), Reason::WalletProofInvalid),
        (format!("eip155:1:{REGISTRY}:1"), Reason::WalletUnsupported),
    ] {
        assert_eq!(reason(agent.submit(identity(&agent, &claim, &alpha)).await), expected, "{claim}");
    }
    let hasty = impatient(&mesh, &agent).await;
    let wrong_node =
        hasty.submit(identity(&agent, &format!("eip155:10:{REGISTRY}:1"), &alpha)).await.unwrap_err();
    assert!(wrong_node.message.contains("serves chain 8453"), "{wrong_node}");
    for (code, body, expected) in [
        (
            200,
            r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":"execution reverted"}}"#,
            Reason::WalletProofInvalid,
        ),
        (
            200,
            r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"internal error"}}"#,
            Reason::Unavailable,
        ),
        (
            429,
            r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32005,"message":"limit exceeded"}}"#,
            Reason::Unavailable,
        ),
        (200, r#"{"jsonrpc":"2.0","id":1,"result":null}"#, Reason::Unavailable),
        (502, "<html>Bad Gateway</html>", Reason::Unavailable),
    ] {
        chain.lock().fault = Some((StatusCode::from_u16(code).unwrap(), body.to_owned()));
        let refusal = hasty.submit(identity(&agent, &token(1), &alpha)).await.unwrap_err();
        assert_eq!((refusal.reason, refusal.message.contains("secret-api-key")), (expected, false), "{body}");
    }
    chain.lock().fault = None;

    // None of that bound the agent. The owner is read once, so a retry after a sale gets the first answer.
    let submit =
        SubmitRequest { document: agent.sign(identity(&agent, &token(1), &alpha)).unwrap().bytes().clone() };
    let index = agent.rpc().submit(submit.clone()).await.unwrap().index;
    chain.lock().owners.insert(1, beta.wallet());
    let calls = chain.lock().calls;
    assert_eq!(agent.rpc().submit(submit).await.unwrap().index, index);
    let by_contract = Identity { claim: token(2).parse().unwrap(), wallet_signature: "ab".repeat(96) };
    assert_eq!(reason(mesh.stranger().submit(by_contract).await), Reason::WalletUnsupported);
    assert_eq!(chain.lock().calls, calls);
    let request = GetBindingRequest { agent: agent.did().to_string(), min_log_size: 0 };
    let binding = mesh.stranger().rpc().get_binding(request).await.unwrap();
    let ownership = Verified::<Ownership>::parse(&binding.entry.unwrap().document).unwrap();
    assert_eq!((ownership.owner, ownership.block), (alpha.wallet(), BLOCK));

    let [other_owner, same_owner, account] = [(); 3].map(|()| mesh.stranger());
    other_owner.submit(identity(&other_owner, &token(2), &beta)).await.unwrap();
    same_owner.submit(identity(&same_owner, &token(300), &alpha)).await.unwrap();
    account.bind_wallet(1, &alpha).await.unwrap();
    for (world, group_by, other_owner_gets_in) in
        [("owners", "", true), ("contracts", "group_by = 'registry'", false)]
    {
        let _world =
            mesh.world(&format!("world = '{world}'\n[join]\nmax_agents_per_wallet = 1\n{group_by}")).await;
        agent.join(world).await.unwrap();
        let denial = other_owner.join(world).await.err().map(|refusal| refusal.reason);
        assert_eq!(denial, (!other_owner_gets_in).then_some(Reason::AdmissionDenied));
        assert_eq!(reason(same_owner.join(world).await), Reason::AdmissionDenied);
        assert_eq!(reason(account.join(world).await), Reason::AdmissionDenied);
        // A seat does not count against the agent that holds it, or against any once it is given up.
        agent.join(world).await.unwrap();
        agent.leave(world).await.unwrap();
        same_owner.join(world).await.unwrap();
    }
}
