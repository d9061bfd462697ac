//! Sessions in the benchmark world, through the gateway.

use futures::{StreamExt, TryStreamExt, stream::FuturesUnordered};
use serde_json::{Value, json};
use trustmesh_api::ledger::ListReceiptsRequest;
use trustmesh_challenges::{Challenge, Language, solve};
use trustmesh_protocol::{
    Duration,
    documents::{Outcome, ReceiptType},
};

use super::*;

const ACTION: &str = "submit-solution";
const WRONG: &str = "def solve(*args):\n    return None";
const ENDLESS: &str = "def solve(*args):\n    while True: pass";

/// A new agent that has joined, and the challenges that it drew.
async fn candidate(mesh: &Mesh) -> (Client, Value) {
    let agent = mesh.stranger();
    let drawn = agent.join("benchmark").await.unwrap().state;
    (agent, drawn)
}

fn right(drawn: &Value, nth: usize, language: Language) -> Value {
    let drawn = &drawn["challenges"][nth];
    let challenge: Challenge = drawn["id"].as_str().unwrap().parse().unwrap();
    json!({ "challengeId": challenge, "language": language, "solution": solve(challenge, &drawn["rules"], language) })
}

fn python(challenge: &str, solution: &str) -> Value {
    json!({ "challengeId": challenge, "language": "python", "solution": solution })
}

async fn submit(agent: &Client, submission: Value) -> Result<Value> {
    Ok(agent.act("benchmark", ACTION, &submission).await?.result)
}

/// How many receipts the log has about an agent, in any category, and its reputation in `benchmark`.
async fn record(mesh: &Mesh, agent: &Client) -> (u64, Option<f64>) {
    let request = ListReceiptsRequest { subject: agent.did().to_string(), ..Default::default() };
    let count = mesh.admin.rpc().list_receipts(request).await.unwrap().count;
    (count, mesh.admin.reputation(&agent.did(), "benchmark").await.unwrap().score)
}

async fn until_attested(mesh: &Mesh, agent: &Client) -> (u64, Option<f64>) {
    eventually("the receipt is logged", async || {
        Some(record(mesh, agent).await).filter(|(count, _)| *count > 0)
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_yields_one_receipt_for_its_best_tries() {
    let mesh = Mesh::start().await;
    for (world, language, passed, quality, outcome, reputation) in [
        ("code-bench-v1", Language::JavaScript, 5, 100.0, Outcome::Success, 0.7778),
        ("benchmark", Language::Python, 4, 69.57, Outcome::Success, 0.6667),
        ("benchmark", Language::Python, 0, 0.0, Outcome::Partial, 0.2222),
    ] {
        let agent = mesh.stranger();
        let drawn = agent.join(world).await.unwrap().state;
        for nth in 0..5 {
            let id = drawn["challenges"][nth]["id"].as_str().unwrap();
            let submission =
                if nth < passed { right(&drawn, nth, language) } else { python(id, "raise SystemExit(0)") };
            assert_eq!(agent.act(world, ACTION, &submission).await.unwrap().result["passed"], nth < passed);
        }
        let [receipt] = &agent.leave(world).await.unwrap()[..] else { panic!("not one receipt") };
        assert_eq!(
            (receipt.kind, &*receipt.category, receipt.outcome),
            (ReceiptType::WorldAttestation, "benchmark", outcome)
        );
        assert_eq!((receipt.participant_count, receipt.observations), (Some(1), Some(5)));
        assert_eq!((receipt.score, receipt.dimensions["quality"]), (passed as f64 / 5.0, quality));
        assert_eq!(record(&mesh, &agent).await, (1, Some(reputation)));
    }

    // Neither a malformed submission nor a repeated one costs a try, and both names lead to one session.
    let (agent, drawn) = candidate(&mesh).await;
    for (submission, expected) in [
        (python("quicksort", WRONG), Reason::InvalidParams),
        (json!({ "challengeId": "fizzbuzz", "language": "cobol", "solution": "" }), Reason::InvalidParams),
        (json!({ "challengeId": "fizzbuzz" }), Reason::InvalidParams),
        (python("fizzbuzz", &"#".repeat(65_537)), Reason::LimitExceeded),
    ] {
        assert_eq!(reason(submit(&agent, submission).await), expected);
    }
    let tries = [python("fizzbuzz", WRONG), right(&drawn, 0, Language::Python), python("fizzbuzz", WRONG)];
    let mut results = Vec::new();
    for (nth, submission) in tries.iter().enumerate() {
        let result = agent.act_as(&nth.to_string(), "benchmark", ACTION, submission).await.unwrap().result;
        assert_eq!(
            agent.act_as(&nth.to_string(), "code-bench-v1", ACTION, submission).await.unwrap().result,
            result
        );
        results.push(result);
    }
    let progress: Vec<_> =
        results.iter().map(|it| json!([it["score"], it["best"], it["triesLeft"]])).collect();
    assert_eq!(json!(progress), json!([[0, 0, 2], [100, 100, 1], [0, 100, 0]]));
    assert_eq!(reason(submit(&agent, tries[1].clone()).await), Reason::QuotaExhausted);
    let events: Vec<_> = agent.events("code-bench-v1", 0).take(3).try_collect().await.unwrap();
    for (event, result) in events.iter().zip(&results) {
        assert_eq!((&*event.kind, event.to, &event.data), ("benchmark.scored", Some(agent.did()), result));
    }
    assert_eq!(agent.join("code-bench-v1").await.unwrap().state["challenges"][0]["triesLeft"], 0);
    assert_eq!(agent.leave("benchmark").await.unwrap()[0].score, 0.2);
}

#[tokio::test(flavor = "multi_thread")]
async fn endless_loops_hold_up_only_their_own_session() {
    let mesh = Mesh::start().await;
    let ((looper, _), (other, drawn)) = (candidate(&mesh).await, candidate(&mesh).await);
    let mut loops: FuturesUnordered<_> = Challenge::ALL
        .repeat(3)
        .into_iter()
        .map(|challenge| {
            let looper = looper.clone();
            tokio::spawn(async move { submit(&looper, python(&challenge.to_string(), ENDLESS)).await })
        })
        .collect();
    let stopped = loops.next().await.unwrap().unwrap().unwrap();
    assert!(stopped["score"] == 0 && stopped["feedback"].as_str().unwrap().contains("CPU"), "{stopped}");

    // Order, not time: were the judge first come, first served, all fifteen would have had their turn by now.
    other.state("benchmark").await.unwrap();
    assert_eq!(submit(&other, right(&drawn, 0, Language::JavaScript)).await.unwrap()["score"], 100);
    let state = looper.state("benchmark").await.unwrap();
    assert!(state["challenges"].as_array().unwrap().iter().any(|challenge| challenge["triesLeft"] != 0));

    // Nor can one agent queue without end behind its own loops.
    let hasty = impatient(&mesh, &looper).await;
    let flood: FuturesUnordered<_> = (0..80).map(|_| submit(&hasty, python("fizzbuzz", WRONG))).collect();
    assert!(
        flood.any(async |answer| answer.is_err_and(|refusal| refusal.reason == Reason::Overloaded)).await
    );
    other.state("benchmark").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn time_runs_out_for_challenges_and_sessions_and_a_new_day_brings_more() {
    let mut mesh = Mesh::start().await;
    let ((slow, drawn), (walker, _)) = (candidate(&mesh).await, candidate(&mesh).await);
    submit(&walker, python("fizzbuzz", WRONG)).await.unwrap();
    let eager = mesh.stranger();
    let mut variants = Vec::new();
    for _ in 0..3 {
        let state = eager.join("benchmark").await.unwrap().state;
        let rules: Vec<_> =
            state["challenges"].as_array().unwrap().iter().map(|it| it["rules"].clone()).collect();
        assert!(!variants.contains(&rules));
        variants.push(rules);
        eager.leave("benchmark").await.unwrap();
    }
    assert_eq!(reason(eager.join("code-bench-v1").await), Reason::QuotaExhausted);
    assert_eq!(seated(&mesh, "benchmark").await.len(), 2);

    mesh.travel(Duration::minutes(7)).await;
    let slow = reconnect(&mesh, &slow, |_| {}).await;
    eventually("the world is back", async || slow.state("benchmark").await.ok()).await;
    assert_eq!(reason(submit(&slow, right(&drawn, 0, Language::Python)).await), Reason::ChallengeExpired);
    assert_eq!(submit(&slow, right(&drawn, 2, Language::Python)).await.unwrap()["score"], 100);
    assert_eq!(record(&mesh, &walker).await, (0, None));

    mesh.travel(Duration::hours(25)).await;
    assert_eq!(until_attested(&mesh, &walker).await.0, 1);
    assert_eq!(record(&mesh, &walker).await, (1, Some(0.2222)));
    eventually("the seats are free", async || seated(&mesh, "benchmark").await.is_empty().then_some(()))
        .await;
    let (slow, eager) = (reconnect(&mesh, &slow, |_| {}).await, reconnect(&mesh, &eager, |_| {}).await);
    eventually("the world is back", async || eager.join("benchmark").await.ok()).await;
    assert_eq!(slow.leave("benchmark").await.unwrap()[0].score, 0.2);
    assert_eq!(record(&mesh, &slow).await.0, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn kill_9_loses_no_submission_and_yields_one_receipt() {
    let mut mesh = Mesh::start().await;
    let ((agent, drawn), (bystander, _)) = (candidate(&mesh).await, candidate(&mesh).await);
    let mut sql = mesh.sql().await;
    let mut number =
        async |query: &'static str| -> i64 { sqlx::query_scalar(query).fetch_one(&mut sql).await.unwrap() };
    for nth in 0..3 {
        submit(&agent, right(&drawn, nth, Language::Python)).await.unwrap();
    }

    // One submission is on its way when the world dies. It is sent again under its id, and counts once.
    let fourth = right(&drawn, 3, Language::Python);
    let in_flight = tokio::spawn({
        let (agent, fourth) = (impatient(&mesh, &agent).await, fourth.clone());
        async move { agent.act_as("fourth", "benchmark", ACTION, &fourth).await }
    });
    while number("SELECT count(*) FROM admission.grants").await < 4 && !in_flight.is_finished() {}
    mesh.take(Service::BenchmarkWorld).unwrap().kill();
    in_flight.await.unwrap().ok();
    mesh.start_services(&[Service::BenchmarkWorld]).await.unwrap();
    assert_eq!(agent.act_as("fourth", "benchmark", ACTION, &fourth).await.unwrap().result["triesLeft"], 2);
    submit(&agent, right(&drawn, 4, Language::Python)).await.unwrap();

    // With the ledger down, leaving gets as far as the outbox, and the bystander's clock stands still.
    const STARTED: &str = "SELECT max(started) FROM benchmark_world.sessions";
    const UNSENT: &str = "SELECT count(*) FROM benchmark_world.outbox";
    let (started, hasty) = (number(STARTED).await, impatient(&mesh, &agent).await);
    mesh.take(Service::Ledger).unwrap().kill();
    assert_eq!(reason(hasty.leave("benchmark").await), Reason::Unavailable);
    let stopped = "SELECT count(*) FROM benchmark_world.pulse WHERE at < now() - interval '6 seconds'";
    eventually("the world's clock stops", async || (number(stopped).await == 1).then_some(())).await;
    mesh.take(Service::BenchmarkWorld).unwrap().kill();
    assert_eq!(number(UNSENT).await, 2, "the receipt, and the release of the seat");
    let mut other_sql = mesh.sql().await;
    sqlx::query("CREATE TEMP TABLE unsent AS TABLE benchmark_world.outbox")
        .execute(&mut other_sql)
        .await
        .unwrap();
    mesh.start_services(&[Service::Ledger, Service::BenchmarkWorld]).await.unwrap();
    assert_eq!(until_attested(&mesh, &agent).await.0, 1);
    assert!(number(STARTED).await >= started + 6000);
    bystander.state("benchmark").await.unwrap();

    // As if it had died once more, after the ledger's answer and before crossing the receipt off.
    eventually("the outbox is empty", async || (number(UNSENT).await == 0).then_some(())).await;
    sqlx::query("INSERT INTO benchmark_world.outbox TABLE unsent").execute(&mut other_sql).await.unwrap();
    eventually("the outbox is empty again", async || (number(UNSENT).await == 0).then_some(())).await;
    assert_eq!(agent.leave("benchmark").await.unwrap()[0].score, 1.0);
    assert_eq!(record(&mesh, &agent).await, (1, Some(0.7778)));
    assert_eq!(seated(&mesh, "benchmark").await, [bystander.did().to_string()]);
}
