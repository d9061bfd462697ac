//! What the world kit gives a world, shown on the one in the manual.

use futures::{StreamExt, TryStreamExt, future::join_all};
use serde_json::{Value, json};
use trustmesh_api::{gateway::EventsRequest, world::ActRequest};
use trustmesh_protocol::{
    Verified,
    documents::{Event, Policy},
};
use trustmesh_runtime::Config;

use super::{nim::Nim, *};

const POLICY: &str = include_str!("../../../../shared/world-kit/examples/nim.toml");

async fn host(mesh: &Mesh) -> HostedWorld {
    mesh.host(&mesh.admin, Nim, "games".parse().unwrap(), Policy::from_toml(POLICY.as_bytes()).unwrap())
        .await
        .unwrap()
}

async fn take(agent: &Client, stones: u64) -> Result<Value> {
    Ok(agent.act("nim", "take", &json!({ "stones": stones })).await?.result)
}

/// The next events, whose signatures the SDK has checked against the world's key.
async fn events(agent: &Client, after: u64, count: usize) -> Vec<Verified<Event>> {
    let next = agent.events("nim", after).take(count).try_collect();
    tokio::time::timeout(std::time::Duration::from_secs(90), next)
        .await
        .expect("an event never came")
        .unwrap()
}

fn headlines(events: &[Verified<Event>]) -> Vec<(u64, &str)> {
    events.iter().map(|event| (event.sequence, &*event.kind)).collect()
}

#[test]
fn the_manual_shows_the_whole_world_that_these_tests_run() {
    let (manual, source) = (
        include_str!("../../../../docs/worlds.md"),
        include_str!("../../../../shared/world-kit/examples/nim.rs"),
    );
    assert!(
        manual.contains(&format!("```rust\n{source}```"))
            && manual.contains(&format!("```toml\n{POLICY}```"))
    );
    assert!(source.lines().count() < 80);
}

#[tokio::test(flavor = "multi_thread")]
async fn events_are_numbered_private_and_resumable_and_a_request_acts_once() {
    let mut mesh = Mesh::start().await;
    let world = host(&mesh).await;
    let (player, watcher) = (mesh.stranger(), mesh.stranger());
    let listen = || EventsRequest { world: "nim".into(), after: 0 };
    assert_eq!(reason(watcher.rpc().events(listen()).await), Reason::NotJoined);
    assert_eq!(player.join("nim").await.unwrap().state, json!({ "stones": 10, "won": false }));
    watcher.join("nim").await.unwrap();

    // The gateway remembers outcomes too, so the world is asked directly, as after a lost answer.
    let (direct, token) = (dial(&world).await, gateway_token(&mesh, "nim"));
    let send = async |request_id: &str, stones: u64| {
        let params = json!({ "stones": stones }).to_string().into();
        let request = ActRequest {
            agent: player.did().to_string(),
            action: "take".into(),
            params,
            request_id: request_id.into(),
        };
        direct.clone().act(bearing(&token, request)).await.map(|answer| answer.into_inner().result)
    };
    for result in join_all((0..8).map(|_| send("first", 2))).await {
        assert_eq!(result.unwrap(), r#"{"stones":7,"won":false}"#);
    }
    assert_eq!(refused(send("second", 9).await), Reason::InvalidParams);
    assert_eq!(refused(send("second", 3).await), Reason::InvalidParams);
    take(&player, 3).await.unwrap();
    assert_eq!(take(&player, 3).await.unwrap()["won"], true);
    take(&watcher, 1).await.unwrap();

    let seen = events(&player, 0, 3).await;
    assert_eq!(headlines(&seen), [(1, "nim.replied"), (2, "nim.replied"), (3, "nim.won")]);
    assert_eq!(
        (seen[0].to, seen[2].to, seen[2].header().issuer),
        (Some(player.did()), None, world.record.world_key)
    );
    assert_eq!(events(&player, 1, 1).await[0].bytes(), seen[1].bytes());
    assert_eq!(headlines(&events(&watcher, 0, 2).await), [(3, "nim.won"), (4, "nim.replied")]);

    // An open stream outlives the gateway that carried it.
    let mut stream = Box::pin(watcher.events("nim", 3));
    assert_eq!(stream.try_next().await.unwrap().unwrap().sequence, 4);
    mesh.take(Service::Gateway).unwrap().kill();
    mesh.start_services(&[Service::Gateway]).await.unwrap();
    take(&watcher, 1).await.unwrap();
    assert_eq!(stream.try_next().await.unwrap().unwrap().sequence, 5);

    let greedy = mesh.stranger();
    greedy.join("nim").await.unwrap();
    let mut streams = join_all((0..16).map(|_| greedy.rpc().events(listen()))).await;
    assert!(streams.iter().all(Result::is_ok));
    assert_eq!(reason(impatient(&mesh, &greedy).await.rpc().events(listen()).await), Reason::Overloaded);
    streams.pop();
    greedy.rpc().events(listen()).await.unwrap();

    let receipts = player.leave("nim").await.unwrap();
    assert_eq!((receipts.len(), receipts[0].score, receipts[0].subject), (1, 1.0, player.did()));
    assert_eq!(player.leave("nim").await.unwrap()[0].bytes(), receipts[0].bytes());
    assert_eq!(player.reputation(&player.did(), "games").await.unwrap().score, Some(0.6));
}

#[tokio::test(flavor = "multi_thread")]
async fn timeouts_warn_and_then_evict() {
    let mesh = Mesh::start().await;
    let _world = host(&mesh).await;
    let config = Config::<trustmesh_world_kit::Settings>::load(&mesh.deployment.path("worlds/nim")).unwrap();
    let database = sqlx::PgPool::connect(config.database().unwrap()).await.unwrap();

    // `t` is a turn that times out and `a` one that is taken; a refused move is a turn too.
    for (turns, last) in [
        ("ttt", json!(["agent.evicted", 3, 3])),
        ("ttattat", json!(["agent.evicted", 1, 5])),
        ("ttattaaaaaaaaaaaaaaat", json!(["turn.timeout", 1, 4])),
    ] {
        let agent = mesh.stranger();
        agent.join("nim").await.unwrap();
        let mut seen: Vec<Verified<Event>> = Vec::new();
        for turn in turns.chars() {
            if turn == 'a' {
                assert_eq!(reason(take(&agent, 0).await), Reason::InvalidParams);
                continue;
            }
            // The world runs in this process, so its clock cannot be moved; the turn is made to begin long ago.
            let idle =
                sqlx::query("UPDATE sessions SET last_act = 0, version = version + 1 WHERE agent = $1");
            idle.bind(agent.did().as_bytes()).execute(&database).await.unwrap();
            seen.extend(events(&agent, seen.last().map_or(0, |event| event.sequence), 1).await);
        }
        let event = seen.pop().unwrap();
        assert_eq!(json!([event.kind, event.data["inARow"], event.data["inLast20Turns"]]), last, "{turns}");
        assert!(seen.iter().all(|warning| warning.kind == "turn.timeout"));
        if event.kind == "agent.evicted" {
            eventually("the seat is free", async || seated(&mesh, "nim").await.is_empty().then_some(()))
                .await;
            assert_eq!(reason(take(&agent, 1).await), Reason::NotJoined);
            assert_eq!(agent.leave("nim").await.unwrap()[0].score, 0.5);
        } else {
            take(&agent, 1).await.unwrap();
        }
    }
}
