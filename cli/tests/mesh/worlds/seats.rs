//! Wallets, and the seats that they limit.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use futures::future::join_all;
use serde_json::Value;
use trustmesh_api::registry::GetBindingRequest;
use trustmesh_protocol::{
    Verified,
    checkpoint::LogProof,
    documents::{Identity, Policy, Suspension},
    require,
    wallet::WalletKey,
};
use trustmesh_runtime::Config;
use trustmesh_world_kit::{Settings, Turn, World};

use super::*;

const ONE_PER_WALLET: &str = "world = 'club'\n[join]\nmax_agents_per_wallet = 1";

async fn agent_of(mesh: &Mesh, wallet: &WalletKey) -> Client {
    let agent = mesh.stranger();
    agent.bind_wallet(1, wallet).await.unwrap();
    agent
}

async fn claim(agent: &Client, claim: &str, wallet_signature: String) -> Result<u64> {
    agent.submit(Identity { claim: claim.parse().unwrap(), wallet_signature }).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wallet_gets_one_seat_however_it_is_written() {
    let mesh = Mesh::start().await;
    let (_club, square) = (mesh.world(ONE_PER_WALLET).await, mesh.world("world = 'square'").await);
    let wallet = WalletKey::generate();
    let address = wallet.wallet().to_string();

    // A claim without the wallet's consent, or with its consent to another agent, binds nothing.
    let (first, second, pretender) = (mesh.stranger(), mesh.stranger(), mesh.stranger());
    let account = format!("eip155:8453:{address}");
    for signature in
        [WalletKey::generate().sign(&pretender.wallet_message()), wallet.sign(&first.wallet_message())]
    {
        assert_eq!(reason(claim(&pretender, &account, signature).await), Reason::WalletProofInvalid);
    }
    assert_eq!(
        reason(claim(&pretender, &account, format!("0x{}", "ab".repeat(96))).await),
        Reason::WalletUnsupported
    );
    assert_eq!(reason(pretender.join("club").await), Reason::AdmissionDenied);

    let message = mesh.cli(&first, &["wallet", "message"]).ok();
    mesh.cli(&first, &["wallet", "bind", &account, &wallet.sign(message.trim_end())]).ok();
    assert_eq!(mesh.cli(&first, &["wallet", "show"]).ok().trim_end(), address);
    // Another chain, lower case, and a `v` of 0 or 1.
    let mut signature = hex::decode(&wallet.sign(&second.wallet_message())[2..]).unwrap();
    signature[64] -= 27;
    claim(&second, &format!("eip155:1:{}", address.to_lowercase()), hex::encode(signature)).await.unwrap();
    assert_eq!(reason(second.bind_wallet(1, &WalletKey::generate()).await), Reason::StateConflict);

    let request = GetBindingRequest { agent: first.did().to_string(), min_log_size: 0 };
    let binding = pretender.rpc().get_binding(request).await.unwrap();
    let identity = Verified::<Identity>::parse(&binding.entry.unwrap().document).unwrap();
    assert_eq!((identity.header().issuer, identity.claim.to_string()), (first.did(), account));
    let proof: LogProof = binding.proof.parse().unwrap();
    proof.verify(identity.leaf_hash(), std::slice::from_ref(first.log_key())).unwrap();

    first.join("club").await.unwrap();
    first.join("club").await.unwrap();
    assert_eq!(reason(second.join("club").await), Reason::AdmissionDenied);
    agent_of(&mesh, &WalletKey::generate()).await.join("club").await.unwrap();
    assert_eq!(seated(&mesh, "club").await.len(), 2);
    for agent in [&first, &second, &pretender] {
        agent.join("square").await.unwrap();
    }

    first.leave("club").await.unwrap();
    second.join("club").await.unwrap();
    for caller in [&first, &second] {
        assert_eq!(reason(evict(caller, "club", &second).await), Reason::PermissionDenied);
    }
    assert_eq!(reason(first.join("club").await), Reason::AdmissionDenied);
    assert!(evict(&mesh.admin, "club", &second).await.unwrap());
    assert_eq!(reason(second.state("club").await), Reason::NotJoined);
    first.join("club").await.unwrap();

    // A suspended agent's seat counts against its wallet, even after eviction, until the suspension is lifted.
    let suspension =
        |suspended| Suspension { key: Some(first.did()), wallet: None, suspended, note: "spam".into() };
    mesh.admin.submit(suspension(true)).await.unwrap();
    assert_eq!(reason(first.join("club").await), Reason::Suspended);
    assert_eq!(reason(second.join("club").await), Reason::AdmissionDenied);
    assert!(evict(&mesh.admin, "club", &first).await.unwrap());
    first.leave("club").await.unwrap();
    assert!(!seated(&mesh, "club").await.contains(&first.did().to_string()));
    assert_eq!(reason(second.join("club").await), Reason::AdmissionDenied);
    mesh.admin.submit(suspension(false)).await.unwrap();
    second.join("club").await.unwrap();

    // Suspending a world's own key closes the world.
    mesh.admin.submit(Suspension { key: Some(square.client.did()), ..suspension(true) }).await.unwrap();
    assert_eq!(reason(second.join("square").await), Reason::WorldNotApproved);
}

#[tokio::test(flavor = "multi_thread")]
async fn fifty_agents_of_a_wallet_get_one_seat_through_two_replicas() {
    let mesh = Mesh::start().await;
    let _worlds =
        (mesh.world(ONE_PER_WALLET).await, mesh.world("world = 'hall'\n[join]\nmax_agents = 7").await);
    let (_admission, admission) = replica(&mesh, Service::Admission, |_| {}).await;
    let (_gateway, gateway) =
        replica(&mesh, Service::Gateway, |config| drop(config.peers.insert(Service::Admission, admission)))
            .await;
    // A slow machine sheds some of the crowd, who then ask again.
    let patience = std::time::Duration::from_secs(120);
    let doors = [
        reconnect(&mesh, &mesh.admin, |options| options.patience = patience).await,
        reconnect(&mesh, &mesh.admin, |options| (options.url, options.patience) = (gateway, patience)).await,
    ];
    let wallet = WalletKey::generate();
    let agents: Vec<_> = (0..50).map(|nth| doors[nth % 2].with_key(Key::generate())).collect();
    for bound in join_all(agents.iter().map(|agent| agent.bind_wallet(1, &wallet))).await {
        bound.unwrap();
    }

    for (world, seats) in [("club", 1), ("hall", 7)] {
        let joins = join_all(agents.iter().map(|agent| agent.join(world))).await;
        let denials: Vec<_> = joins.into_iter().filter_map(|join| Some(join.err()?.reason)).collect();
        assert_eq!(denials, vec![Reason::AdmissionDenied; 50 - seats]);
        assert_eq!(seated(&mesh, world).await.len(), seats);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_leave_that_reached_only_the_world_frees_the_seat() {
    let mesh = Mesh::start().await;
    let (world, agent) = (mesh.world("world = 'club'").await, mesh.stranger());
    agent.join("club").await.unwrap();
    assert_eq!(seated(&mesh, "club").await, [agent.did().to_string()]);

    // As from a gateway that then dies.
    let leave = trustmesh_api::world::LeaveRequest { agent: agent.did().to_string() };
    dial(&world).await.leave(bearing(&gateway_token(&mesh, "club"), leave)).await.unwrap();
    eventually("the seat is free", async || seated(&mesh, "club").await.is_empty().then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_limit_counts_the_seats_that_were_taken_before_it_and_before_an_upgrade() {
    let mut mesh = Mesh::start().await;
    let (_hall, admin) = (mesh.world("world = 'hall'").await, mesh.admin.clone());
    let apply = async |rules: &str| {
        let policy = Policy::from_toml(format!("world = 'hall'\n{rules}").as_bytes()).unwrap();
        admin.submit(policy).await.unwrap();
    };
    let [stays, leaves, suspended, shadowed, unlimited, next, last] = [(); 7].map(|()| mesh.stranger());
    for agent in [&stays, &leaves, &suspended] {
        agent.join("hall").await.unwrap();
    }
    let suspension =
        Suspension { key: Some(suspended.did()), wallet: None, suspended: true, note: "spam".into() };
    admin.submit(suspension).await.unwrap();
    assert!(evict(&admin, "hall", &suspended).await.unwrap());
    apply("mode = 'shadow'\njoin.max_agents = 1").await;
    shadowed.join("hall").await.unwrap();

    drop(mesh.take(Service::Admission));
    let older_release = "SET search_path = admission; DROP TABLE tallies; DROP INDEX vacated_by_registry;
        DROP FUNCTION tallies_of, add_to_tallies, tally_seat, tally_of_others CASCADE;
        CREATE INDEX seats_by_registry ON seats (world, registry); DELETE FROM _sqlx_migrations WHERE version = 3";
    sqlx::raw_sql(older_release).execute(&mut mesh.sql().await).await.unwrap();
    mesh.start_services(&[Service::Admission]).await.unwrap();
    apply("").await;
    unlimited.join("hall").await.unwrap();

    // Three seats count, so there is room for exactly one more. An agent's own seat never keeps it out.
    apply("join.max_agents = 4").await;
    next.join("hall").await.unwrap();
    stays.join("hall").await.unwrap();
    for agent in [&last, &shadowed] {
        assert_eq!(reason(agent.join("hall").await), Reason::AdmissionDenied);
    }

    // What a replica reserved before it died holds the last place for a minute.
    leaves.leave("hall").await.unwrap();
    let mut sql = mesh.sql().await;
    let reserve = "INSERT INTO admission.seats (world, agent) VALUES ('hall', 'dead')";
    sqlx::query(reserve).execute(&mut sql).await.unwrap();
    assert_eq!(reason(last.join("hall").await), Reason::AdmissionDenied);
    let lapse = "UPDATE admission.seats SET reserved = now() - interval '2 minutes'";
    sqlx::query(lapse).execute(&mut sql).await.unwrap();
    shadowed.join("hall").await.unwrap();
    assert_eq!(reason(last.join("hall").await), Reason::AdmissionDenied);
    assert_eq!(seated(&mesh, "hall").await.len(), 4);
}

/// Turns agents away while it is shut.
struct Shop(Arc<AtomicBool>);

impl World for Shop {
    type Session = ();

    fn join(&self, _: &mut Turn) -> Result<()> {
        require!(self.0.load(Ordering::SeqCst), StateConflict, "the shop is shut");
        Ok(())
    }

    async fn act(&self, _: &mut (), _: &str, params: Value, _: &mut Turn) -> Result<Value> {
        Ok(params)
    }

    fn state(&self, _: &(), _: &Turn) -> Value {
        Value::Null
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_join_frees_the_seat_and_an_outage_does_not() {
    let mesh = Mesh::start().await;
    let (open, policy) =
        (Arc::new(AtomicBool::new(false)), Policy::from_toml(ONE_PER_WALLET.as_bytes()).unwrap());
    let world = mesh.host(&mesh.admin, Shop(open.clone()), "trade".parse().unwrap(), policy).await.unwrap();
    let wallet = WalletKey::generate();
    let (first, second) = (agent_of(&mesh, &wallet).await, agent_of(&mesh, &wallet).await);
    assert_eq!(reason(first.join("club").await), Reason::StateConflict);
    open.store(true, Ordering::SeqCst);
    second.join("club").await.unwrap();

    // The world has ended the session, and the mesh has yet to hear of it.
    let config = Config::<Settings>::load(&mesh.deployment.path("worlds/club")).unwrap();
    let database = sqlx::PgPool::connect(config.database().unwrap()).await.unwrap();
    sqlx::query("UPDATE sessions SET open = false").execute(&database).await.unwrap();
    open.store(false, Ordering::SeqCst);
    assert_eq!(reason(second.join("club").await), Reason::StateConflict);
    open.store(true, Ordering::SeqCst);
    first.join("club").await.unwrap();

    drop(world);
    let (first, late) = (impatient(&mesh, &first).await, agent_of(&mesh, &WalletKey::generate()).await);
    eventually("the world is down", async || first.state("club").await.err()).await;
    assert_eq!(reason(first.join("club").await), Reason::Unavailable);
    assert_eq!(reason(first.leave("club").await), Reason::Unavailable);
    assert_eq!(reason(impatient(&mesh, &late).await.join("club").await), Reason::Unavailable);
    assert_eq!(seated(&mesh, "club").await, [first.did().to_string()]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_state_of_null_is_printed_as_json() {
    let mesh = Mesh::start().await;
    let (shop, policy) =
        (Shop(Arc::new(AtomicBool::new(true))), Policy::from_toml(b"world = 'shop'").unwrap());
    let _world = mesh.host(&mesh.admin, shop, "trade".parse().unwrap(), policy).await.unwrap();
    let agent = mesh.stranger();
    agent.join("shop").await.unwrap();
    assert_eq!(mesh.cli(&agent, &["state", "shop", "--json"]).ok(), "null\n");
}
