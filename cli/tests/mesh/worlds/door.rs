//! Logins, tokens, versions and rate limits, as a client without the SDK meets them.

use tonic::{
    Code,
    transport::{Certificate, ClientTlsConfig},
};
use trustmesh_api::{
    PROTOCOL_VERSION, VERSION_HEADER,
    gateway::{
        ChallengeRequest, GetMeshRequest, ListWorldsRequest, LoginRequest,
        gateway_service_client::GatewayServiceClient,
    },
    world::JoinRequest,
};
use trustmesh_protocol::{Signed, documents::Login};

use super::*;

async fn gateway(mesh: &Mesh, url: String) -> GatewayServiceClient<Channel> {
    let authority = Certificate::from_pem(mesh.deployment.client_options().unwrap().authority.unwrap());
    let endpoint =
        Channel::from_shared(url).unwrap().tls_config(ClientTlsConfig::new().ca_certificate(authority));
    GatewayServiceClient::new(endpoint.unwrap().connect().await.unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_challenge_works_once_and_a_token_in_one_place() {
    let mesh = Mesh::start().await;
    let mut door = gateway(&mesh, mesh.deployment.client_options().unwrap().url).await;
    let (agent, name) = (mesh.stranger(), mesh.admin.mesh());
    let login = |challenge: &str, mesh: &str, audience: &str| {
        let signed =
            Signed::sign(agent.key(), agent.now(), challenge, mesh, Login { audience: audience.into() });
        LoginRequest { login: signed.unwrap().bytes().clone() }
    };
    let challenge = door.challenge(ChallengeRequest {}).await.unwrap().into_inner().challenge;
    assert_eq!(refused(door.login(login("made-up", name, name)).await), Reason::Unauthenticated);
    assert_eq!(
        refused(door.login(login(&challenge, "elsewhere.example/mesh", name)).await),
        Reason::MeshMismatch
    );
    let as_gateway = login(&challenge, name, &format!("{name}/calls/market"));
    assert_eq!(refused(door.login(as_gateway).await), Reason::ArgumentInvalid);
    let for_mesh = door.login(login(&challenge, name, name)).await.unwrap().into_inner().token;
    assert_eq!(refused(door.login(login(&challenge, name, name)).await), Reason::Unauthenticated);

    let for_world = agent.token(&format!("{name}/worlds/market")).await.unwrap();
    let (from_gateway, to_another_world) =
        (gateway_token(&mesh, "market"), gateway_token(&mesh, "benchmark"));
    door.list_worlds(bearing(&for_mesh, ListWorldsRequest::default())).await.unwrap();
    for token in ["", &for_world, &from_gateway] {
        assert_eq!(
            refused(door.list_worlds(bearing(token, ListWorldsRequest::default())).await),
            Reason::Unauthenticated
        );
    }
    let market = mesh.world("world = 'market'").await;
    let (mut world, join) =
        (dial(&market).await, JoinRequest { agent: agent.did().to_string(), decision: 0 });
    for token in ["", &for_mesh, &for_world, &to_another_world] {
        assert_eq!(refused(world.join(bearing(token, join.clone())).await), Reason::Unauthenticated);
    }
    world.join(bearing(&from_gateway, join)).await.unwrap();

    let (major, minor) = PROTOCOL_VERSION;
    for (version, accepted) in [
        (format!("{major}.{minor}"), true),
        (format!("{major}.{}", minor + 1), true),
        (format!("{major}.{}", minor + 2), false),
        (format!("{}.{minor}", major + 1), false),
        ("latest".to_owned(), false),
    ] {
        let mut request = Request::new(GetMeshRequest {});
        request.metadata_mut().insert(VERSION_HEADER, version.parse().unwrap());
        let refusal = door.get_mesh(request).await.err().map(|status| status::refusal(&status).reason);
        assert_eq!(refusal, (!accepted).then_some(Reason::VersionUnsupported), "{version}");
    }
}

/// Makes a call until it is refused for its rate, and gives the delay that it is told to wait.
async fn exhaust<T>(mut call: impl AsyncFnMut() -> Result<T, Status>) -> std::time::Duration {
    let status = eventually("a call is refused", async || call().await.err()).await;
    assert_eq!(
        (status.code(), status::refusal(&status).reason),
        (Code::ResourceExhausted, Reason::RateLimited)
    );
    status::retry_delay(&status).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn too_many_calls_are_told_when_to_come_back() {
    let mesh = Mesh::start().await;
    let (_gateway, url) = replica(&mesh, Service::Gateway, |config| {
        config
            .settings
            .extend(["calls_per_key", "calls_per_address"].map(|limit| (limit.to_owned(), 1.into())));
    })
    .await;
    let (mut door, list) = (gateway(&mesh, url).await, ListWorldsRequest::default);
    let name = mesh.admin.mesh();
    let (busy, quiet) =
        (mesh.stranger().token(name).await.unwrap(), mesh.stranger().token(name).await.unwrap());

    let by_address = exhaust(async || door.challenge(ChallengeRequest {}).await).await;
    let by_key = exhaust(async || door.list_worlds(bearing(&busy, list())).await).await;
    assert!([by_address, by_key].iter().all(|delay| delay.as_secs_f64() <= 1.0));
    door.list_worlds(bearing(&quiet, list())).await.unwrap();
    // The delay itself is what is under test: once it has passed, the call gets in.
    tokio::time::sleep(by_address.max(by_key) + std::time::Duration::from_millis(20)).await;
    door.challenge(ChallengeRequest {}).await.unwrap();
    door.list_worlds(bearing(&busy, list())).await.unwrap();
}
