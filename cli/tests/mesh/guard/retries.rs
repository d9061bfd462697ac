//! However a payment is retried, it reaches the upstream once.

use std::{
    fs,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use futures::future::join_all;
use http_body_util::BodyExt;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use trustmesh_api::admission::RedeemRequest;
use trustmesh_protocol::{
    Digest,
    documents::{Approval, Decision},
};

use super::shop::*;
use crate::{actions::bank, harness::*};

async fn reaches(shop: &Shop, count: usize) {
    eventually("the upstream has the call", async || (shop.upstream.count() >= count).then_some(())).await;
}

/// Retries, as an agent does while the first try has no outcome.
async fn settled(agent: &Agent, key: &str) -> Answer {
    let retry = async || Some(agent.pay(key, "").await).filter(|it| !matches!(it.status, 409 | 503));
    eventually("the retry is answered", retry).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_payment_sent_many_times_through_two_guards_is_made_once() {
    let (shop, first) = Shop::guarded().await;
    let second = shop.guard().await;
    let agent = shop.agent(first.address).await;
    let ways = [agent.clone(), Agent { at: second.address, ..agent.clone() }];

    // These are also the agent's first calls, so they race to join.
    for (nth, key) in ["a", "b", "c"].into_iter().enumerate() {
        let answers = join_all(ways.iter().cycle().take(12).map(|way| settled(way, key))).await;
        assert!(answers.iter().all(|answer| answer.status == 200 && answer.json()["nth"] == nth + 1));
        assert_eq!(shop.upstream.count(), nth + 1);
    }
    assert_eq!(shop.conduct(&agent, 3).await, [0.95; 3]);

    let key_upstream = shop.upstream.last().headers()["idempotency-key"].clone();
    shop.agent(first.address).await.pay("c", "").await.ok();
    assert_ne!(shop.upstream.last().headers()["idempotency-key"], key_upstream);
    let other = agent.send("POST /payments", &[JSON, ("idempotency-key", "c")], r#"{"amount":51}"#).await;
    other.refused(422, "GRANT_MISMATCH");
    assert_eq!(shop.upstream.count(), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_payment_whose_answer_is_lost_is_not_made_again() {
    let (shop, guard) = Shop::guarded().await;
    let agent = shop.agent(guard.address).await;
    let held = |key: &'static str| {
        let agent = agent.clone();
        tokio::spawn(async move { agent.pay(key, "hold").await })
    };

    let hung_up = held("agent hangs up");
    reaches(&shop, 1).await;
    hung_up.abort();
    agent.pay("agent hangs up", "").await.refused(409, "GRANT_REDEEMED");
    shop.upstream.release.add_permits(1);
    assert_eq!(settled(&agent, "agent hangs up").await.ok().json()["nth"], 1);

    agent.pay("upstream hangs up", "hang-up").await.refused(502, "WORLD_OFFLINE");
    let told = settled(&agent, "upstream hangs up").await.refused(502, "WORLD_OFFLINE");
    assert!(told["detail"].as_str().unwrap().contains("may have acted"));

    assert_eq!(agent.pay("large", "large").await.ok().body.len(), 2 << 20);
    agent.pay("large", "").await.refused(409, "GRANT_REDEEMED");

    let headers = [JSON, ("idempotency-key", "broken"), ("x-test", "break-off")];
    let broken = agent.open("POST /payments", &headers, r#"{"amount":50}"#).await;
    shop.upstream.release.add_permits(1);
    assert!(broken.into_body().collect().await.is_err());
    agent.pay("broken", "").await.refused(409, "GRANT_REDEEMED");

    let (next, orphan) = (shop.guard().await, held("guard dies"));
    reaches(&shop, 5).await;
    orphan.abort();
    guard.process.kill();
    Agent { at: next.address, ..agent.clone() }.pay("guard dies", "").await.refused(409, "GRANT_REDEEMED");
    assert_eq!(shop.upstream.count(), 5);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_payment_whose_grant_is_lost_on_its_way_to_the_guard_is_still_made() {
    let (shop, _) = Shop::guarded().await;
    let (gateway, deaf) =
        (shop.mesh.deployment.client_options().unwrap().url, Arc::new(AtomicBool::new(false)));
    let port = gateway.rsplit(':').next().unwrap();
    let relay = relay(format!("127.0.0.1:{port}"), deaf.clone()).await;
    let config = shop.folder.join("config.toml");
    let through_relay = gateway.replace(port, &relay.port().to_string());
    fs::write(&config, fs::read_to_string(&config).unwrap().replace(&gateway, &through_relay)).unwrap();
    let guard = shop.guard().await;
    let agent = shop.agent(guard.address).await;
    agent.get("/invoices/7").await.ok();
    shop.conduct(&agent, 1).await;

    deaf.store(true, Ordering::SeqCst);
    agent.pay("a", "").await.refused(503, "UNAVAILABLE");
    let mut sql = shop.mesh.sql().await;
    eventually("the grant is redeemed", async || {
        let grants =
            sqlx::query_scalar::<_, i64>("SELECT count(*) FROM admission.grants").fetch_one(&mut sql);
        (grants.await.unwrap() == 2).then_some(())
    })
    .await;
    assert_eq!(shop.upstream.count(), 1);
    deaf.store(false, Ordering::SeqCst);
    assert_eq!(settled(&agent, "a").await.ok().body, settled(&agent, "a").await.body);
    assert_eq!(shop.upstream.count(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_first_try_does_not_act_on_an_approval_that_was_spent_while_it_stalled() {
    let (shop, guard) = Shop::guarded().await;
    let agent = shop.agent(guard.address).await;
    agent.get("/invoices/7").await.ok();
    shop.conduct(&agent, 1).await;
    let (did, decision) = (agent.client.did(), bank::log_size(&shop.mesh).await);
    let world = agent.client.with_key(trustmesh::deployment::load_world(&shop.folder).unwrap().0);

    let mut sql = shop.mesh.sql().await;
    sqlx::raw_sql("BEGIN; LOCK admission.inbox").execute(&mut sql).await.unwrap();
    let meanwhile = async {
        eventually("the first try is logged, and waits to be filed", async || {
            let waits = "SELECT 1 FROM pg_locks WHERE relation = 'admission.inbox'::regclass AND NOT granted";
            sqlx::query(waits).fetch_optional(&mut sql).await.unwrap()
        })
        .await;
        let yes = Approval { decision, agent: did, params_digest: Digest::of(["{}"]), approved: true };
        shop.approver.submit(yes).await.unwrap();
        let other = RedeemRequest {
            decision_id: Decision::id_for(&did, &"shop".parse().unwrap(), "a"),
            agent: did.to_string(),
            action: "wire".to_owned(),
            idempotency_key: "another attempt".to_owned(),
            ..Default::default()
        };
        assert!(world.rpc().redeem(other).await.unwrap().first);
        sqlx::raw_sql("COMMIT").execute(&mut sql).await.unwrap();
    };
    let named = [JSON, ("idempotency-key", "a")];
    let (first, ()) = tokio::join!(agent.send("POST /wires", &named, "{}"), meanwhile);
    first.refused(409, "APPROVAL_PENDING");
    assert_eq!(shop.upstream.count(), 1);
}

/// Passes bytes to the gateway and, unless it is deaf, back. The guard then finds the connection dead by itself.
async fn relay(gateway: String, deaf: Arc<AtomicBool>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((guard, _)) = listener.accept().await {
            let (gateway, deaf) = (TcpStream::connect(&gateway).await.unwrap(), deaf.clone());
            let ((mut from_guard, mut to_guard), (mut from_gateway, mut to_gateway)) =
                (guard.into_split(), gateway.into_split());
            tokio::spawn(async move { io::copy(&mut from_guard, &mut to_gateway).await });
            tokio::spawn(async move {
                let mut buffer = vec![0; 64 << 10];
                while let Ok(read @ 1..) = from_gateway.read(&mut buffer).await {
                    if !deaf.load(Ordering::SeqCst) {
                        to_guard.write_all(&buffer[..read]).await.ok();
                    }
                }
            });
        }
    });
    address
}
