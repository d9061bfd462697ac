//! Announcements: what they must match, what becomes of them with no registry, and liveness.

use std::net::TcpListener;

use serde_json::json;
use trustmesh_api::gateway::{AnnounceRequest, ListWorldsRequest};
use trustmesh_protocol::{
    Duration, Signed,
    documents::{Announcement, Stage, WorldRecord},
};
use trustmesh_runtime::Clock;

use super::*;

/// An endpoint that only notes whether anyone has dialled it.
struct Tripwire(TcpListener);

impl Tripwire {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn endpoint(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    fn was_dialled(&self) -> bool {
        self.0.accept().is_ok()
    }
}

/// Registers and approves a world that nothing runs; gives a client for its key, and its record.
async fn register(mesh: &Mesh, slug: &str, endpoint: String) -> (Client, WorldRecord) {
    let world = mesh.stranger();
    let (name, category) = (slug.parse().unwrap(), "books".parse().unwrap());
    let record = WorldRecord {
        world_id: format!("{slug}-v1").parse().unwrap(),
        ..WorldRecord::new(name, category, endpoint, mesh.admin.did(), world.did())
    };
    mesh.admin.register_world(world.key(), record.clone()).await.unwrap();
    mesh.admin.approve_world(&record, Stage::New).await.unwrap();
    (world, record)
}

/// Each listed world as `slug liveness`.
async fn listed(client: &Client, category: &str, liveness: &str) -> Vec<String> {
    let request =
        ListWorldsRequest { category: category.into(), liveness: liveness.into(), after: String::new() };
    let worlds = client.rpc().list_worlds(request).await.unwrap().worlds;
    worlds.iter().map(|world| format!("{} {}", world.slug, world.liveness)).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_announcement_matches_its_record_is_heard_once_and_fades() {
    let (mut mesh, endpoint) = (Mesh::start().await, Tripwire::new());
    let (world, record) = register(&mesh, "library", endpoint.endpoint()).await;
    let other = mesh.stranger();
    let changes = json!({
        "worldId": "other", "slug": "other", "name": "Other", "category": "other", "endpoint": Tripwire::new().endpoint(),
        "agentCardUrl": "https://library.example/card.json", "operator": other.did(), "worldKey": other.did(), "version": 2,
    });
    let fields: Vec<_> = json!(record).as_object().unwrap().keys().cloned().collect();
    for field in &fields {
        let mut changed = json!(record);
        changed[field] = changes[field].clone();
        let refusal = world.announce(serde_json::from_str(&changed.to_string()).unwrap()).await.unwrap_err();
        let named: Vec<_> = fields.iter().filter(|it| refusal.message.contains(&format!("`{it}`"))).collect();
        assert_eq!((refusal.reason, named), (Reason::BindingMismatch, vec![field]), "{refusal}");
    }
    let refusal = other.announce(record.clone()).await.unwrap_err();
    assert!(refusal.reason == Reason::BindingMismatch && refusal.message.contains(&other.did().to_string()));
    let name: trustmesh_protocol::Name = "nowhere".parse().unwrap();
    let unknown = WorldRecord { slug: name.clone(), world_id: name, ..record.clone() };
    assert_eq!(reason(world.announce(unknown).await), Reason::WorldUnknown);
    assert_eq!(listed(&other, "books", "").await, [""; 0]);

    let now = world.now();
    let announce = async |age: i64, mesh: &str| {
        let body = Announcement { world: record.clone() };
        let signed = Signed::sign(world.key(), now - Duration::seconds(age), "beat", mesh, body).unwrap();
        other.rpc().announce(AnnounceRequest { announcement: signed.bytes().clone(), min_log_size: 0 }).await
    };
    assert_eq!(reason(announce(0, "elsewhere.example/mesh").await), Reason::MeshMismatch);
    for age in [61, -600] {
        assert_eq!(reason(announce(age, world.mesh()).await), Reason::DocumentExpired);
    }
    let heard = announce(0, world.mesh()).await.unwrap();
    assert_eq!((heard.verified, &*heard.warning), (true, ""));
    for age in [0, 1] {
        assert_eq!(reason(announce(age, world.mesh()).await), Reason::DocumentExpired);
    }

    assert_eq!(listed(&other, "", "live").await, ["benchmark live", "library live"]);
    let all =
        mesh.cli(&other, &["world", "list", "--category", "books", "--liveness", "live", "--json"]).json();
    assert_eq!(
        all["worlds"].as_array().unwrap().iter().map(|it| &it["record"]).collect::<Vec<_>>(),
        [&json!(record)]
    );
    for (silence, liveness) in [(120, "stale"), (300, "offline")] {
        mesh.take(Service::Gateway).unwrap().kill();
        let clock = Clock(Duration::seconds(silence));
        mesh.deployment.configure(Service::Gateway, |config| config.clock_offset = clock).unwrap();
        mesh.start_services(&[Service::Gateway]).await.unwrap();
        assert_eq!(listed(&other, "books", liveness).await, [format!("library {liveness}")]);
        assert_eq!(listed(&other, "books", "live").await, [""; 0]);
    }
    assert_eq!(reason(other.join("library").await), Reason::WorldOffline);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_no_registry_an_announcement_waits_and_gets_no_calls() {
    let (mut mesh, forged, honest) = (Mesh::start().await, Tripwire::new(), Tripwire::new());
    let market = mesh.world("world = 'market'\n[actions.look]\nseverity = 'low'").await;
    let (library, library_record) = register(&mesh, "library", honest.endpoint()).await;
    let (agent, forger) = (mesh.stranger(), mesh.stranger());

    // A world is given a new key and endpoint, as after a leak.
    let (old_key, old_record) = register(&mesh, "moved", forged.endpoint()).await;
    old_key.announce(old_record.clone()).await.unwrap();
    let new_key = Key::generate();
    let moved = WorldRecord {
        world_key: new_key.did(),
        endpoint: honest.endpoint(),
        version: 2,
        ..old_record.clone()
    };
    mesh.admin.register_world(&new_key, moved.clone()).await.unwrap();
    eventually("the old record is forgotten", async || {
        listed(&agent, "books", "").await.is_empty().then_some(())
    })
    .await;
    assert_eq!(reason(agent.join("moved").await), Reason::WorldNotApproved);
    assert_eq!(reason(old_key.announce(old_record.clone()).await), Reason::BindingMismatch);
    mesh.admin.approve_world(&moved, Stage::New).await.unwrap();

    let (_gateway, unconfigured) =
        replica(&mesh, Service::Gateway, |config| drop(config.peers.remove(&Service::Registry))).await;
    mesh.take(Service::Registry).unwrap().kill();
    for url in [mesh.deployment.client_options().unwrap().url, unconfigured] {
        let forgery =
            WorldRecord { endpoint: forged.endpoint(), world_key: forger.did(), ..market.record.clone() };
        for (signer, record) in [(&forger, &forgery), (&old_key, &old_record), (&library, &library_record)] {
            let signer = reconnect(&mesh, signer, |options| options.url = url.clone()).await;
            let heard = eventually("the gateway misses the registry", async || {
                signer.announce(record.clone()).await.ok()
            })
            .await;
            assert!(!heard.verified && heard.warning.contains("registry"), "{heard:?}");
        }
        let agent = reconnect(&mesh, &agent, |options| options.url = url.clone()).await;
        assert_eq!(
            listed(&agent, "", "").await,
            ["benchmark live", "library unverified", "market live", "moved unverified"]
        );
        for world in ["library", "moved"] {
            assert_eq!(reason(agent.join(world).await), Reason::WorldOffline);
        }
        // A world that was verified before carries on.
        assert!(market.client.announce(market.record.clone()).await.unwrap().verified);
        agent.join("market").await.unwrap();
        agent.act("market", "look", &json!({})).await.unwrap();
    }

    mesh.start_services(&[Service::Registry]).await.unwrap();
    let settled = ["benchmark live", "library live", "market live"];
    eventually("all is checked", async || (listed(&agent, "", "").await == settled).then_some(())).await;
    assert_eq!(agent.state("market").await.unwrap()["count"], 2);
    assert!(!forged.was_dialled() && !honest.was_dialled());
}
