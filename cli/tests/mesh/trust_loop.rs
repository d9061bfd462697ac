//! The main job, through `demo`, through `dev`, and by hand.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use trustmesh::deployment::Deployment;
use trustmesh_challenges::{Challenge, Language, solve};
use trustmesh_protocol::{Reason, documents::Policy, wallet::WalletKey};

use crate::harness::*;

/// Starts the binary, and returns once it has printed its first line.
fn start(command: &mut Command) -> Child {
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert!(line.starts_with("The mesh"), "{line:?}");
    child
}

fn interrupt(mut child: Child) {
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    child.wait().unwrap();
}

/// The processes that have a path under `folder` on their command line, or that run in it.
fn processes_in(folder: &Path) -> Vec<String> {
    let uses = |process: &Path| {
        let command = std::fs::read_to_string(process.join("cmdline")).ok()?;
        let inside = std::fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(folder));
        (inside || command.contains(folder.to_str()?)).then_some(command)
    };
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|process| uses(&process.path()))
        .collect()
}

#[test]
fn demo_walks_the_loop_and_its_files_verify() {
    let (out, temporary) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let demo = run(Command::new(PROGRAM)
        .args(["demo", "--json", "--out"])
        .arg(out.path())
        .env("TMPDIR", temporary.path()));
    let story = demo.json();
    assert_eq!(demo.status, 0, "{demo:?}");
    assert_eq!(
        (&story["before"]["admitted"], &story["before"]["reason"]),
        (&json!(false), &json!("UNPROVEN"))
    );
    assert_eq!((&story["reputation"], &story["after"]["admitted"]), (&json!(0.7778), &json!(true)));
    assert_eq!(story["sameWallet"]["reason"], "ADMISSION_DENIED");
    assert_eq!(story["forgedAnnouncement"]["reason"], "BINDING_MISMATCH");
    assert_eq!(story["tamperedProof"]["reason"], "MERKLE_PROOF_INVALID");
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);

    for files in [&["receipt.json", "--proof", "receipt.tlog-proof"][..], &["disclosure.json"]] {
        run(Command::new(PROGRAM)
            .arg("verify")
            .args(files)
            .args(["--log-key", "log.vkey", "--strict"])
            .current_dir(&out))
        .ok();
    }
}

#[test]
fn demo_leaves_nothing_behind_after_ctrl_c() {
    let temporary = tempfile::tempdir().unwrap();
    let demo = start(Command::new(PROGRAM).arg("demo").env("TMPDIR", temporary.path()));
    assert!(cfg!(not(target_os = "linux")) || processes_in(temporary.path()).len() >= 7);
    interrupt(demo);
    assert_eq!(processes_in(temporary.path()), [""; 0]);
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_loop_by_hand_survives_kill_9_of_dev() {
    let folder = tempfile::tempdir().unwrap();
    let dev = || start(Command::new(PROGRAM).arg("dev").current_dir(&folder));
    let cli = |line: &str| {
        run(Command::new(PROGRAM)
            .args(line.split(' '))
            .env("TRUSTMESH_KEY", "agent.pem")
            .current_dir(&folder))
    };
    let mut first = dev();
    assert!(cli("dev").stderr.contains("already running"));
    let agent = cli("key new agent.pem").ok();
    assert_eq!(cli("key new agent.pem").status, 2);

    cli("join benchmark").ok();
    for drawn in cli("state benchmark /challenges --json").json().as_array().unwrap() {
        let challenge: Challenge = drawn["id"].as_str().unwrap().parse().unwrap();
        std::fs::write(
            folder.path().join("solution.py"),
            solve(challenge, &drawn["rules"], Language::Python),
        )
        .unwrap();
        let scored = cli(&format!(
            "act benchmark submit-solution challengeId={challenge} language=python solution=@solution.py --json"
        ));
        assert_eq!(scored.json()["result"]["score"], 100);
    }
    let receipt: Value = cli("leave benchmark --json").json()["receipts"][0].clone();
    cli("join benchmark").ok();

    first.kill().unwrap();
    first.wait().unwrap();
    let second = dev();
    assert_eq!(cli("reputation --category benchmark --json").json()["reputations"][0]["score"], 0.7778);
    assert_eq!(cli("world seats benchmark --key .trustmesh/admin.pem").ok(), agent);
    assert_eq!(cli("disclose --json").json()["receipts"], json!([receipt]));

    trustmesh_runtime::tls::install_provider();
    let admin = Deployment::at(folder.path().join(".trustmesh")).admin().await.unwrap();
    admin.prove(&serde_json::from_str(&receipt.to_string()).unwrap()).await.unwrap();
    interrupt(second);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_world_is_closed_until_it_is_approved_and_has_a_policy() {
    let mesh = Mesh::start().await;
    let (operator, agent) = (mesh.stranger(), mesh.stranger());
    assert_eq!(reason(agent.join("market").await), Reason::WorldUnknown);
    mesh.cli(&operator, &["world", "init", "market", "--slug", "market", "--category", "trade"]).ok();
    mesh.cli(&operator, &["world", "register", "market"]).ok();
    assert_eq!(mesh.cli(&agent, &["join", "market", "--json"]).json()["reason"], "WORLD_NOT_APPROVED");
    assert_eq!(
        mesh.cli(&operator, &["world", "approve", "market", "--json"]).json()["reason"],
        "PERMISSION_DENIED"
    );
    mesh.cli(&mesh.admin, &["world", "approve", "market"]).ok();
    assert_eq!(mesh.cli(&agent, &["join", "market", "--json"]).json()["reason"], "WORLD_OFFLINE");

    let world = tokio::spawn({
        let config = trustmesh_runtime::Config::load(&mesh.deployment.path("market")).unwrap();
        trustmesh_runtime::Process::new()
            .unwrap()
            .run(async |process| trustmesh_world_kit::start(process, config, Counter).await)
    });
    let refusal = eventually("the world is up", async || {
        agent.join("market").await.err().filter(|it| it.reason != Reason::WorldOffline)
    })
    .await;
    assert_eq!(refusal.reason, Reason::PolicyMissing);

    let policy = "\u{feff}world = \"market\"\r\n[actions.look]\r\nseverity = \"LOW\"\r\n";
    assert_eq!(
        reason(mesh.admin.submit(Policy::from_toml(policy.as_bytes()).unwrap()).await),
        Reason::PermissionDenied
    );
    std::fs::write(mesh.deployment.path("policy.toml"), policy).unwrap();
    mesh.cli(&operator, &["policy", "apply", "policy.toml"]).ok();
    mesh.cli(&agent, &["join", "market"]).ok();
    let acted = mesh.cli(&agent, &["act", "market", "look", "at=stall", "times:=2.0", "--json"]).json();
    assert_eq!(acted["result"], json!({ "count": 1, "params": { "at": "stall", "times": 2 } }));
    assert_eq!(reason(agent.act("market", "steal", &json!({})).await), Reason::ActionUnknown);
    mesh.cli(&agent, &["leave", "market"]).ok();
    assert_eq!(reason(agent.act("market", "look", &json!({})).await), Reason::NotJoined);
    world.abort();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gated_world_follows_the_evidence() {
    let mut mesh = Mesh::start().await;
    let _world = mesh
        .world("world = 'guild'\n[join]\nmin_reputation = { craft = 0.7 }\nmax_agents_per_wallet = 1")
        .await;
    let (issuer, agent) = (mesh.issuer("craft").await, mesh.stranger());
    assert_eq!(reason(agent.join("guild").await), Reason::Unproven);
    assert_eq!(
        reason(mesh.stranger().issue(attestation(agent.did(), "craft", 1.0)).await),
        Reason::IssuerUnknown
    );
    issuer.issue(attestation(agent.did(), "craft", 1.0)).await.unwrap();
    assert_eq!(reason(agent.join("guild").await), Reason::ReputationBelowThreshold);
    issuer.issue(attestation(agent.did(), "craft", 1.0)).await.unwrap();
    assert_eq!(reason(agent.join("guild").await), Reason::AdmissionDenied);
    agent.bind_wallet(1, &WalletKey::generate()).await.unwrap();
    agent.join("guild").await.unwrap();

    let seats: i64 = sqlx::query_scalar("SELECT count(*) FROM admission.seats")
        .fetch_one(&mut mesh.sql().await)
        .await
        .unwrap();
    assert_eq!(seats, 1);
    mesh.travel(trustmesh_protocol::Duration::days(90)).await;
    assert_eq!(mesh.admin.reputation(&agent.did(), "craft").await.unwrap().score, Some(0.6667));
}
