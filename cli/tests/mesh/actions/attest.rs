//! `mesh.toml`: `apply`, attestors, and declared against measured trust.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use trustmesh_protocol::{Did, Digest, Duration, Key, Reason, Timestamp, documents::Revocation};

use super::bank::*;
use crate::harness::*;

fn write(mesh: &Mesh, name: &str, text: impl AsRef<[u8]>) {
    let path = mesh.deployment.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn reading(subject: Did, score: f64, issued_at: Timestamp) -> String {
    json!({ "subject": subject, "score": score, "issuedAt": issued_at, "note": "ignored" }).to_string()
}

fn attestor(agent: &str, command: &[&str]) -> String {
    format!("[[agents.{agent}.attestors]]\nissuer = 'monitor'\ncommand = {}\n", json!(command))
}

const MONITOR: &str = "[issuers.monitor]\nkey = 'monitor.pem'\ncategories = ['monitoring']\n";

#[tokio::test(flavor = "multi_thread")]
async fn apply_logs_only_what_differs() {
    let mesh = Mesh::start().await;
    let _bank = Bank::open(&mesh, 1).await;
    let (operator, agent, monitor) = (mesh.stranger(), mesh.stranger(), mesh.stranger());
    for (name, client) in [("operator", &operator), ("agent", &agent), ("monitor", &monitor)] {
        write(&mesh, &format!("site/{name}.pem"), client.key().to_pem());
    }
    cli(&mesh, &operator, "world init site/shop --slug shop --category trade").ok();
    write(
        &mesh,
        "site/policy.toml",
        "world = 'shop'\nactions.buy = { severity = 'low', limits.price.max = 5 }",
    );
    let file = format!(
        "\u{feff}{MONITOR}[worlds.shop]\r\nfolder = 'shop'\npolicy = 'policy.toml'\noperator = 'operator.pem'\nstage = 'new'\n\
         [agents.buyer]\nkey = 'agent.pem'\nworlds = ['bank']\n"
    );
    let apply = async |file: &str, options: &str| {
        write(&mesh, "site/mesh.toml", file);
        let before = log_size(&mesh).await;
        let ran = cli(&mesh, &mesh.admin, &format!("apply site/mesh.toml{options}"));
        (ran.status, log_size(&mesh).await - before, ran.stdout + &ran.stderr)
    };
    let assert_applies = async |file: &str, options: &str, status: i32, logged: u64, says: &str| {
        let outcome = apply(file, options).await;
        assert!((outcome.0, outcome.1) == (status, logged) && outcome.2.contains(says), "{outcome:?}");
    };

    assert_applies(&file, " --dry-run", 1, 0, "would register version 1 of shop").await;
    assert_applies(&file.replace("worlds =", "wrlds ="), "", 1, 0, "did you mean `worlds`").await;
    assert_applies(&file.replace("agent.pem", "missing.pem"), "", 2, 0, "missing.pem").await;
    assert_applies(&file.replace("worlds.shop", "worlds.store"), "", 1, 0, "is that of shop").await;
    assert_applies(&file, "", 0, 5, "seat buyer in bank: done").await;
    agent.act("bank", "read", &json!({})).await.unwrap();
    conduct(&mesh, &agent).await;
    assert_applies(&file, "", 0, 0, "already matches").await;
    assert_applies(&file, " --dry-run", 0, 0, "already matches").await;

    let file = file.replace("'new'", "'established'").replace("['monitoring']", "['monitoring', 'audit']");
    write(&mesh, "site/policy.toml", "world = 'shop'");
    assert_applies(&file, "", 0, 3, "set the policy of shop: done").await;
    assert_applies(&file, "", 0, 0, "already matches").await;
    assert_applies(&file.replace("['bank']", "['bank', 'shop']"), "", 1, 0, "WORLD_OFFLINE").await;
    mesh.admin.submit(Revocation { key: monitor.did(), since: 0 }).await.unwrap();
    assert_applies(&file, "", 1, 0, "has revoked monitor").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn declared_trust_is_held_against_what_attestors_measure() {
    let mesh = Mesh::start().await;
    let bank = Bank::open(&mesh, 2).await;
    let [boastful, empty] = &bank.tellers[..] else { unreachable!() };
    let (now, day) = (mesh.admin.now(), Duration::days(1));
    write(&mesh, "monitor.pem", Key::generate().to_pem());
    write(&mesh, "good.json", reading(boastful.did(), 0.83, now));
    let good = reading(empty.did(), 1.0, now);
    let useless = [
        (attestor("empty", &["sh", "-c", "echo \"$0\"; exit 3", &good]), "exit status: 3"),
        (attestor("empty", &["echo", &reading(empty.did(), 1.0, now - Duration::minutes(6))]), "stale"),
        (attestor("empty", &["echo", &reading(empty.did(), 1.0, now + day)]), "in the future"),
        (attestor("empty", &["cat", "good.json"]), "not about"),
        (attestor("empty", &["echo", &reading(empty.did(), 99.0, now)]), "the most is 1"),
        (attestor("empty", &["echo", "$(cat good.json)"]), "is not {subject"),
        (attestor("empty", &["./missing"]), "cannot run"),
        (attestor("empty", &["yes"]), "printed more than"),
        (attestor("empty", &["sh", "-c", "sleep 600 & wait"]) + "timeout = '1s'\n", "`timeout`"),
    ];
    let file = |declared: f64| {
        let agent =
            |name, did, declared| format!("[agents.{name}]\nkey = '{did}'\ndeclared_trust = {declared}\n");
        let boastful =
            agent("boastful", boastful.did(), declared) + &attestor("boastful", &["cat", "good.json"]);
        let useless: String = useless.iter().map(|(attestor, _)| &**attestor).collect();
        format!("{MONITOR}{boastful}{}{useless}", agent("empty", empty.did(), 0.99))
    };
    write(&mesh, "mesh.toml", file(0.98));
    cli(&mesh, &mesh.admin, "apply").ok();

    let before = log_size(&mesh).await;
    let ran = cli(&mesh, &mesh.admin, "attest --out proofs --json");
    let [overstated, unproven] = [0, 1].map(|at| ran.json()["agents"][at].clone());
    let summary =
        |agent: &Value| json!([agent["status"], agent["measured"], agent["drift"], agent["cleared"]]);
    assert_eq!((ran.status, summary(&overstated)), (1, json!(["OVERSTATED", 0.83, -0.15, []])), "{ran:?}");
    assert_eq!(summary(&unproven), json!(["UNPROVEN", null, null, []]));
    for (at, (_, why)) in useless.iter().enumerate() {
        let error = &unproven["attestors"][at]["error"];
        assert!(error.as_str().unwrap().contains(why), "{error} does not say {why}");
    }
    assert_eq!(log_size(&mesh).await, before + 1);
    empty.act("bank", "read", &json!({})).await.unwrap();
    for action in ["plan", "send", "wire"] {
        assert_eq!(reason(empty.act("bank", action, &amount(5)).await), Reason::TrustUnproven);
    }

    let proof = fs::read_to_string(mesh.deployment.path("proofs/boastful.json")).unwrap();
    assert_eq!(overstated["digest"], json!(Digest::of([&proof])));
    cli(&mesh, &mesh.admin, "verify proofs/boastful.json --strict").ok();
    write(&mesh, "raised.json", proof.replace("0.83", "0.98"));
    assert_eq!(cli(&mesh, &mesh.admin, "verify raised.json --json").json()["reason"], "SIGNATURE_INVALID");
    write(&mesh, "cleared.json", proof.replace("false", "true").replace(r#""why":"TRUST_UNPROVEN","#, ""));
    assert_eq!(cli(&mesh, &mesh.admin, "verify cleared.json --json").json()["reason"], "DOCUMENT_INVALID");

    write(&mesh, "mesh.toml", file(0.93));
    let again = cli(&mesh, &mesh.admin, "attest --agent boastful --json");
    assert_eq!((again.status, &again.json()["agents"][0]["evidence"][0]["receipts"]), (0, &json!(1)));

    let script = r#"printf '{"subject":"%s","score":0.83,"issuedAt":"%s"}' $TRUSTMESH_SUBJECT $(date -u +%Y-%m-%dT%H:%M:%SZ)"#;
    write(&mesh, "mesh.toml", file(0.93) + &attestor("boastful", &["sh", "-c", script]));
    let mut watch = Command::new(PROGRAM);
    watch.args("attest --agent boastful --watch --every 1s --json --data . --key admin.pem".split(' '));
    let mut watch = watch.current_dir(mesh.deployment.path("")).stdout(Stdio::piped()).spawn().unwrap();
    let rounds = BufReader::new(watch.stdout.take().unwrap()).lines().take(10);
    let mut rounds = rounds.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let cleared = rounds.any(|round| round["agents"][0]["cleared"] == json!(["medium"]));
    kill(Pid::from_raw(watch.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!((cleared, watch.wait().unwrap().code()), (true, Some(0)));
    boastful.act("bank", "plan", &json!({})).await.unwrap();
}
