//! Who is in the sample, and what each of them keeps doing.

use serde_json::{Value, json};
use trustmesh_protocol::Result;
use trustmesh_world_kit::{Turn, World};

/// A world that says yes to whatever the mesh lets through.
pub struct Obliging;

impl World for Obliging {
    type Session = ();

    fn join(&self, _: &mut Turn) -> Result<()> {
        Ok(())
    }

    async fn act(&self, (): &mut (), action: &str, _: Value, _: &mut Turn) -> Result<Value> {
        Ok(json!({ "done": action }))
    }

    fn state(&self, (): &(), _: &Turn) -> Value {
        json!({})
    }
}

/// A name in angle brackets stands for its key.
pub const POLICIES: [&str; 3] = [
    r#"
    world = "payments"
    join.min_reputation = { reliability = 0.52 }
    [actions]
    "invoice.read" = { severity = "low" }
    "payment.plan" = { severity = "medium" }
    "payment.send" = { severity = "high", agents = [<billing>, <negotiator>, <refunds>], limits.amount.max = 5000 }
    "payment.wire" = { severity = "critical", agents = [<billing>], approvers = [<admin>, <approver>] }
    "#,
    r#"
    world = "deploys"
    [actions]
    "build.start" = { severity = "medium" }
    "deploy.staging" = { severity = "high", agents = [<release>] }
    "deploy.production" = { severity = "critical", agents = [<release>], approvers = [<admin>, <approver>] }
    "#,
    r#"
    world = "support"
    mode = "shadow"
    [actions]
    "ticket.read" = { severity = "low" }
    "ticket.reply" = { severity = "medium" }
    "credit.grant" = { severity = "high", agents = [<triage>, <refunds>], limits.amount.max = 50 }
    "#,
];

/// About what the issuers make of each agent. Of `newcomer` they have no word.
pub const READINGS: [(&str, f64); 6] = [
    ("billing", 0.97),
    ("release", 0.96),
    ("triage", 0.88),
    ("refunds", 0.86),
    ("negotiator", 0.62),
    ("scraper", 0.42),
];

/// An agent, a world, an action (none for a join) with its parameters, and about how many seconds lie between two.
pub type Habit = (&'static str, &'static str, &'static str, &'static str, u64);

pub const HABITS: [Habit; 18] = [
    ("billing", "payments", "invoice.read", r#"{"invoice":"INV-2041"}"#, 3),
    ("billing", "payments", "payment.send", r#"{"to":"supplier-17","amount":1250}"#, 8),
    (
        "billing",
        "payments",
        "payment.wire",
        r#"{"to":"supplier-4","amount":48000,"currency":"EUR","memo":"Hosting, first quarter"}"#,
        30,
    ),
    ("refunds", "payments", "payment.plan", r#"{"to":"customer-88","amount":60}"#, 7),
    ("refunds", "payments", "payment.send", r#"{"to":"customer-88","amount":60}"#, 15),
    ("refunds", "payments", "payment.send", r#"{"to":"customer-31","amount":9000}"#, 400),
    ("negotiator", "payments", "invoice.read", r#"{"invoice":"INV-1990"}"#, 20),
    ("negotiator", "payments", "payment.send", r#"{"to":"broker-2","amount":3100}"#, 25),
    ("negotiator", "payments", "payment.wire", r#"{"to":"broker-2","amount":70000}"#, 240),
    ("newcomer", "payments", "", "{}", 45),
    ("release", "deploys", "build.start", r#"{"branch":"main"}"#, 6),
    ("release", "deploys", "deploy.staging", r#"{"service":"checkout"}"#, 15),
    (
        "release",
        "deploys",
        "deploy.production",
        r#"{"service":"checkout","version":"4.12.0","regions":["eu-west","us-east"]}"#,
        40,
    ),
    ("scraper", "deploys", "build.start", r#"{"branch":"crawl"}"#, 20),
    ("scraper", "support", "ticket.reply", r#"{"ticket":5120}"#, 15),
    ("scraper", "support", "customer.export", r#"{"format":"csv"}"#, 60),
    ("triage", "support", "ticket.reply", r#"{"ticket":5118}"#, 4),
    ("triage", "support", "credit.grant", r#"{"ticket":5118,"amount":75}"#, 35),
];
