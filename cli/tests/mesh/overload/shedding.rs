//! Too many calls at once.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use serde_json::json;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};
use trustmesh::local::free_address;
use trustmesh_protocol::Key;
use trustmesh_runtime::{Caller, Connection, Process, Server, access::Door};
use trustmesh_sdk::{Client, Options, new_id};

use super::*;
use crate::harness::*;

const APPEND: &str = "/trustmesh.ledger.v1.LedgerService/Append";
const ACT: &str = "/trustmesh.gateway.v1.GatewayService/Act";
const TRUST: &str = "/trustmesh.scoring.v1.ScoringService/GetTrust";
const FOLLOW: &str = "/trustmesh.ledger.v1.FeedService/Follow";

struct Open;

impl Door for Open {
    fn admit(&self, _: &str, _: &http::HeaderMap, _: &Connection) -> Result<Caller, Status> {
        Ok(Caller(None))
    }
}

/// The real stack over handlers of which two, `Append` and `Act`, answer only once they are released.
struct Stuck {
    channels: [Channel; 3],
    waiting: Arc<AtomicUsize>,
    release: CancellationToken,
    _running: DropGuard,
}

impl Stuck {
    async fn start() -> Self {
        let (waiting, release, listen) =
            (Arc::new(AtomicUsize::new(0)), CancellationToken::new(), free_address());
        let (count, released) = (waiting.clone(), release.clone());
        let wait = axum::routing::post(async move || {
            count.fetch_add(1, Ordering::Relaxed);
            released.cancelled().await;
        });
        let answer = axum::routing::post(async || ());
        let routes = axum::Router::new().route(APPEND, wait.clone()).route(ACT, wait);
        let routes = routes.route(TRUST, answer.clone()).route(FOLLOW, answer);
        let process = Process::monitored_at(None).unwrap();
        let _running = process.draining().drop_guard();
        let server = Server { listen, tls: None, door: Arc::new(Open) };
        tokio::spawn(process.run(async |_| Ok((server, routes.into()))));
        eventually("it listens", async || tokio::net::TcpStream::connect(listen).await.ok()).await;
        let channels =
            [(); 3].map(|()| Channel::from_shared(format!("http://{listen}")).unwrap().connect_lazy());
        Self { channels, waiting, release, _running }
    }

    fn call(&self, nth: usize, rpc: &'static str) -> impl Future<Output = Result<(), Status>> + use<> {
        let channel = self.channels[nth % self.channels.len()].clone();
        async move { send(&channel, rpc, "none", futures::stream::iter([Bytes::from_static(&[0; 5])])).await }
    }

    /// Calls that have all been let in.
    async fn fill(&self, rpc: &'static str, count: usize) -> JoinSet<Result<(), Status>> {
        let calls = (0..count).map(|nth| self.call(nth, rpc)).collect();
        eventually("all wait", async || (self.waiting.load(Ordering::Relaxed) == count).then_some(())).await;
        calls
    }

    async fn recovers(&self, calls: JoinSet<Result<(), Status>>, rpc: &'static str) {
        self.release.cancel();
        calls.join_all().await.into_iter().for_each(Result::unwrap);
        self.call(0, rpc).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_line_that_has_stood_still_sheds_its_own_kind_of_call_until_it_moves() {
    let stuck = Stuck::start().await;
    let calls = stuck.fill(APPEND, 32).await;
    // Longer than a burst is given. A slow machine only makes it longer.
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert_shed(stuck.call(0, APPEND).await);
    stuck.call(0, TRUST).await.unwrap();
    stuck.recovers(calls, APPEND).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_service_sheds_all_but_health_checks_and_feeds() {
    let stuck = Stuck::start().await;
    let calls = stuck.fill(ACT, 8192).await;
    // More than the stream resets that one HTTP/2 connection puts up with.
    let shed: JoinSet<_> = (0..1200).map(|_| stuck.call(0, TRUST)).collect();
    shed.join_all().await.into_iter().for_each(assert_shed);
    stuck.call(0, HEALTH).await.unwrap();
    stuck.call(0, FOLLOW).await.unwrap();
    stuck.recovers(calls, TRUST).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mesh_with_a_slow_disk_sheds_decisions_and_recovers() {
    let mesh = Mesh::start().await;
    let _world = mesh.world("world = 'shop'\nactions.look.severity = 'low'").await;
    let options = Options { patience: Duration::ZERO, ..mesh.deployment.client_options().unwrap() };
    let patient = mesh.admin.with_key(Key::generate());
    patient.join("shop").await.unwrap();
    let agent = Client::connect(options, patient.key().clone()).await.unwrap();
    let slow = "CREATE FUNCTION ledger.slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.5); RETURN NEW; END';
        CREATE TRIGGER slow BEFORE UPDATE ON ledger.head FOR EACH ROW EXECUTE FUNCTION ledger.slow()";
    sqlx::raw_sql(slow).execute(&mut mesh.sql().await).await.unwrap();

    let (mut calls, mut answers) = (JoinSet::new(), Vec::<trustmesh_protocol::Result<_>>::new());
    let mut shed = async || {
        for agent in std::iter::repeat_n(agent.clone(), 40) {
            calls.spawn(async move { agent.grant(&new_id(), "shop", "look", &json!({})).await });
        }
        answers.extend(std::iter::from_fn(|| calls.try_join_next()).map(Result::unwrap));
        answers.iter().find_map(|answer| answer.clone().err().filter(|it| it.reason == Reason::Overloaded))
    };
    let shed = eventually("a decision is shed", &mut shed).await;
    assert!(shed.message.contains("answered soon"), "it should not take a full queue: {shed}");

    sqlx::raw_sql("DROP TRIGGER slow ON ledger.head").execute(&mut mesh.sql().await).await.unwrap();
    answers.extend(calls.join_all().await);
    assert!(answers.iter().any(Result::is_ok));
    assert!(answers.iter().all(|answer| answer.as_ref().err().is_none_or(|it| it.is_transient())));
    patient.grant(&new_id(), "shop", "look", &json!({})).await.unwrap();
}
