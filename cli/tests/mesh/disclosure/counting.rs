//! How much a peer's word weighs.

use serde_json::{Value, json};
use trustmesh_api::admission::GetPackageRequest;
use trustmesh_challenges::{Challenge, Language, solve};
use trustmesh_protocol::{
    Digest,
    Reason::*,
    documents::{ReceiptChange, ReceiptState},
};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_benchmark_passed_in_one_mesh_opens_a_world_in_another() {
    let meshes = Meshes::start().await;
    let Meshes { home, away, .. } = &meshes;
    let _world = away.world("world = 'market'\n[join]\nmin_reputation = { benchmark = 0.7 }").await;
    home.admin
        .approve_world(&home.admin.world("benchmark").await.unwrap(), Stage::Established)
        .await
        .unwrap();
    let agent = meshes.traveller(&[]).await;
    for drawn in agent.home.join("benchmark").await.unwrap().state["challenges"].as_array().unwrap() {
        let challenge: Challenge = drawn["id"].as_str().unwrap().parse().unwrap();
        let solution = solve(challenge, &drawn["rules"], Language::JavaScript);
        let params = json!({ "challengeId": drawn["id"], "language": "javascript", "solution": solution });
        agent.home.act("benchmark", "submit-solution", &params).await.unwrap();
    }
    agent.home.leave("benchmark").await.unwrap();
    assert_eq!(agent.home.reputation(&agent.home.did(), "benchmark").await.unwrap().score, Some(0.8571));

    let file = away.deployment.path("package.json");
    home.cli(
        &agent.home,
        &["disclose", "--audience", &agent.audience("market"), "--out", file.to_str().unwrap()],
    )
    .ok();
    assert_eq!(away.cli(&agent.away, &["join", "market", "--json"]).json()["reason"], "UNPROVEN");
    let joined = away.cli(&agent.away, &["join", "market", "--disclosure", "package.json", "--json"]).json();
    assert_eq!((&joined["admitted"], &joined["warnings"]), (&json!(true), &json!([])), "{joined}");

    // The peer is established, and in this category it is believed as a new world is.
    let package: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let respelled = agent.bring("market", format!("{package:#}").into()).await.is(Ok(()), &[]);
    assert_eq!(respelled.measured(), (Some(0.7778), 1));
    meshes.replays(&respelled);
    assert_eq!(agent.away.reputation(&agent.away.did(), "benchmark").await.unwrap().score, None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_peer_is_one_issuer_and_nothing_counts_twice() {
    let meshes = Meshes::start().await;
    let _world = meshes.away.world(&gated("guild", None)).await;
    let _signed = meshes.away.world(&gated("signed", Some("signed"))).await;

    // Three issuers fill three caps at home, and one cap away.
    let popular = meshes.traveller(&[]).await;
    for _ in 0..3 {
        let mut receipt = attestation(popular.home.did(), "craft", 1.0);
        receipt.observations = Some(5);
        meshes.home.issuer("craft").await.issue(receipt).await.unwrap();
    }
    assert_eq!(popular.home.reputation(&popular.home.did(), "craft").await.unwrap().score, Some(0.9412));
    let first = popular.join("guild", |_| {}).await;
    assert_eq!(first.measured(), (Some(0.8571), 3));
    meshes.believe_home(Some(Stage::New)).await;
    assert_eq!(popular.join("guild", |_| {}).await.measured(), (Some(0.7778), 3));
    meshes.replays(&first);
    meshes.believe_home(Some(Stage::Established)).await;

    // However it is spelled, a package is kept as the bytes that have its digest, for those who may replay.
    let canonical = popular.sign(popular.record("guild").await);
    let spaced = popular.bring("guild", [&canonical[..], b"  \n"].concat().into()).await;
    let digest = spaced.decision.facts.disclosure.unwrap().digest;
    let request = GetPackageRequest { digest: digest.to_string() };
    let kept = meshes.away.admin.rpc().get_package(request.clone()).await.unwrap().package;
    assert_eq!((Digest::of([&kept]), kept), (digest, canonical));
    assert_eq!(reason(meshes.away.stranger().rpc().get_package(request).await), PermissionDenied);

    // The day's quota is one agent's, and a day long.
    let fill = "INSERT INTO admission.packages
                SELECT int4send(n), '', agent, kept_at FROM admission.packages, generate_series(1, 2048) n WHERE digest = $1";
    sqlx::query(fill).bind(digest.0).execute(&mut meshes.away.sql().await).await.unwrap();
    let package = popular.sign(popular.record("guild").await);
    assert_eq!(reason(popular.away.join_with("guild", package.clone()).await), QuotaExhausted);
    meshes.traveller(&[1.0; 3]).await.join("guild", |_| {}).await.is(Ok(()), &[]);
    let age = "UPDATE admission.packages SET kept_at = kept_at - 86400000";
    sqlx::query(age).execute(&mut meshes.away.sql().await).await.unwrap();
    popular.bring("guild", package).await.is(Ok(()), &[]);

    // One receipt, logged in both meshes.
    let (issuer_away, agent) =
        (meshes.approve_issuer_away(Stage::Established).await, meshes.traveller(&[1.0]).await);
    let shared = meshes.issuer.sign(attestation(agent.home.did(), "craft", 1.0)).unwrap().into_parts().0;
    let at_home = meshes.issuer.append(vec![shared.clone()]).await.unwrap().remove(0).unwrap();
    assert_eq!(agent.join("guild", |_| {}).await.measured(), (Some(0.75), 2));

    // It is logged away in the middle of a join: after the package is counted, and before scores are measured.
    let mut sql = meshes.away.sql().await;
    sqlx::raw_sql("BEGIN; LOCK admission.packages").execute(&mut sql).await.unwrap();
    let meanwhile = async {
        eventually("the join waits to keep its package", async || {
            let waits =
                "SELECT 1 FROM pg_locks WHERE relation = 'admission.packages'::regclass AND NOT granted";
            sqlx::query(waits).fetch_optional(&mut sql).await.unwrap()
        })
        .await;
        let index = issuer_away.append(vec![shared]).await.unwrap().remove(0).unwrap();
        meshes.away.admin.reputation(&agent.away.did(), "craft").await.unwrap();
        sqlx::raw_sql("COMMIT").execute(&mut sql).await.unwrap();
        index
    };
    let (raced, away) = tokio::join!(agent.join("guild", |_| {}), meanwhile);
    assert_eq!(raced.measured(), (Some(0.75), 1));
    for world in ["guild", "signed"] {
        let attempt = agent.join(world, |_| {}).await;
        assert_eq!(attempt.measured(), (Some(0.75), 1), "{world}");
        meshes.replays(&attempt);
    }

    // What is voided away does not come back in a package, and what is voided at home is not in one.
    let subject = agent.home.did();
    let void =
        |receipt| ReceiptChange { receipt, subject, state: ReceiptState::Voided, note: "wrong".to_owned() };
    meshes.away.admin.submit(void(away)).await.unwrap();
    for world in ["guild", "signed"] {
        assert_eq!(agent.join(world, |_| {}).await.measured(), (Some(0.6667), 1), "{world}");
    }
    assert_eq!(agent.record("guild").await.receipts.len(), 2);
    meshes.home.admin.submit(void(at_home)).await.unwrap();
    assert_eq!(agent.record("guild").await.receipts.len(), 1);
}
