//! `trustmesh demo`: the trust loop on a fresh mesh. Every step goes through the gateway with the public client,
//! and what is printed is what the mesh answered.

use std::{env, fs, path::PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use trustmesh_api::disclosure::VerifyDisclosureRequest;
use trustmesh_challenges::{Challenge, Language, solve};
use trustmesh_protocol::{
    self as protocol, Key, Reason, Refusal, Score, Signed, Verified,
    disclosure::Disclosure,
    documents::{Policy, Receipt},
    merkle::Hash,
    refusal,
    wallet::WalletKey,
};
use trustmesh_sdk::{Client, Joined};
use trustmesh_world_kit::{Turn, World};

use crate::{
    files,
    local::LocalMesh,
    report::{Report, say},
};

const POLICY: &str = r#"
world = "market"

[join]
min_reputation = { benchmark = 0.7 }
max_agents_per_wallet = 1
"#;
/// Base, though a wallet is the same on every chain.
const CHAIN: u64 = 8453;

/// Walk the trust loop on a fresh mesh, step by step
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh demo --out proof\n  trustmesh verify proof/receipt.json --proof proof/receipt.tlog-proof --log-key proof/log.vkey"
)]
pub struct Args {
    /// Write receipt.json, receipt.tlog-proof, log.vkey and disclosure.json here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// The gated world. Getting in is all that there is to do.
struct Market;

impl World for Market {
    type Session = ();

    fn join(&self, _: &mut Turn) -> protocol::Result<()> {
        Ok(())
    }

    async fn act(&self, (): &mut (), action: &str, _: Value, _: &mut Turn) -> protocol::Result<Value> {
        Err(refusal!(InvalidParams, "the market has no action {action:?}"))
    }

    fn state(&self, (): &(), _: &Turn) -> Value {
        json!("Welcome to the market.")
    }
}

pub async fn run(args: Args, json: bool) -> Result<Report> {
    if let Some(out) = &args.out {
        fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    }
    let tell = |line: String| {
        if !json {
            say(&line)
        }
    };
    tokio::select! {
        () = super::interrupted()? => Ok(Report::new("Stopped.", json!({ "error": "stopped" })).passing(false)),
        report = story(args, tell) => report,
    }
}

async fn story(args: Args, tell: impl Fn(String)) -> Result<Report> {
    let mut mesh = LocalMesh::prepare(&env::current_exe()?, None, None).await?;
    let admin = mesh.start().await?;
    let market = mesh.host(&admin, Market, "trade".parse()?, Policy::from_toml(POLICY.as_bytes())?).await?;
    tell(format!("The mesh {} is up: seven services and Postgres.", admin.mesh()));
    tell(
        "Its world `market` asks for a benchmark reputation of 0.7, and allows one agent per wallet."
            .to_owned(),
    );

    let (wallet, agent) = (WalletKey::generate(), admin.with_key(Key::generate()));
    agent.bind_wallet(CHAIN, &wallet).await?;
    let before = agent.join("market").await;
    tell(format!("\n1. A new agent, {}, asks to join.\n   {}", agent.did(), verdict(&before)));

    let (scores, receipt) = take_benchmark(&agent).await?;
    tell(format!(
        "2. It joins the benchmark world, which runs its five solutions in a sandbox.\n   {}",
        scores.join(", ")
    ));
    let proof = agent.prove(&receipt).await?;
    tell(format!(
        "3. It leaves. The world signs a receipt, and the ledger logs it.\n   {}, score {}; entry {}, proof checked against the log's signed checkpoint",
        receipt.outcome, receipt.score, proof.index
    ));
    let reputation = agent.reputation(&agent.did(), "benchmark").await?;
    tell(format!(
        "4. Its reputation is now measured.\n   benchmark {} ({})",
        Score::nearest(reputation.score()),
        reputation.label
    ));
    let after = agent.join("market").await;
    tell(format!("5. It asks again.\n   {}", verdict(&after)));

    let twin = admin.with_key(Key::generate());
    twin.bind_wallet(CHAIN, &wallet).await?;
    take_benchmark(&twin).await?;
    let (able, same_wallet) =
        (twin.reputation(&twin.did(), "benchmark").await?.score(), twin.join("market").await);
    tell(format!(
        "6. A second agent of the same wallet earns {} too, and asks.\n   {}",
        Score::nearest(able),
        verdict(&same_wallet)
    ));

    let forged = admin.with_key(Key::generate()).announce(market.record.clone()).await.err();
    tell(format!(
        "7. A stranger announces itself as the market.\n   {}",
        forged.as_ref().map_or("accepted".to_owned(), Refusal::to_string)
    ));

    let disclosure = agent.disclose(agent.mesh()).await?;
    let (honest, tampered) =
        (warnings(&agent, &disclosure).await?, warnings(&agent, &tamper(&agent, &disclosure)?).await?);
    let first_warning =
        |warnings: &[Refusal]| warnings.first().map_or("no warning".to_owned(), Refusal::to_string);
    tell(format!(
        "8. The agent discloses its record, and then again with a proof tampered.\n   {}\n   {}",
        first_warning(&honest),
        first_warning(&tampered)
    ));

    if let Some(out) = &args.out {
        files::write(&out.join("receipt.json"), receipt.bytes())?;
        files::write(&out.join("receipt.tlog-proof"), proof.to_string())?;
        files::write(&out.join("log.vkey"), format!("{}\n", agent.log_key()))?;
        files::write(&out.join("disclosure.json"), disclosure.bytes())?;
        tell(format!("\nThe receipt, its proof, the log's key and the disclosure are in {}.", out.display()));
    }

    let refusals = [before.as_ref().err(), same_wallet.as_ref().err(), forged.as_ref(), tampered.first()];
    let expected =
        [Reason::Unproven, Reason::AdmissionDenied, Reason::BindingMismatch, Reason::MerkleProofInvalid];
    let held = refusals.map(|refusal| refusal.map(|it| it.reason)) == expected.map(Some)
        && after.is_ok()
        && honest.is_empty();
    let summary = json!({
        "mesh": agent.mesh(),
        "agent": agent.did(),
        "before": admission(&before),
        "receipt": { "index": proof.index, "score": receipt.score },
        "reputation": reputation.score,
        "after": admission(&after),
        "sameWallet": admission(&same_wallet),
        "forgedAnnouncement": forged,
        "tamperedProof": tampered.first(),
    });
    Ok(Report::new(if held { "" } else { "\nThe mesh did not answer as it should." }, summary).passing(held))
}

/// Solves each challenge from the rules that this session drew, and leaves.
async fn take_benchmark(agent: &Client) -> Result<(Vec<String>, Verified<Receipt>)> {
    let state = agent.join("benchmark").await?.state;
    let mut scores = Vec::new();
    for drawn in state["challenges"].as_array().into_iter().flatten() {
        let challenge: Challenge = serde_json::from_value(drawn["id"].clone())?;
        let solution = solve(challenge, &drawn["rules"], Language::Python);
        let params = json!({ "challengeId": challenge, "language": Language::Python, "solution": solution });
        scores.push(format!(
            "{challenge} {}",
            agent.act("benchmark", "submit-solution", &params).await?.result["score"]
        ));
    }
    Ok((scores, agent.leave("benchmark").await?.pop().context("the benchmark world issued no receipt")?))
}

fn tamper(agent: &Client, disclosure: &Disclosure) -> Result<Signed<Disclosure>> {
    let mut tampered = disclosure.clone();
    let hash = tampered
        .proofs
        .first_mut()
        .and_then(|proof| proof.hashes.first_mut())
        .context("the disclosure has no proof")?;
    *hash = Hash::default().to_string();
    Ok(agent.sign(tampered)?)
}

async fn warnings(agent: &Client, package: &Signed<Disclosure>) -> Result<Vec<Refusal>> {
    let request = VerifyDisclosureRequest { package: package.bytes().clone(), ..Default::default() };
    Ok(agent.rpc().verify_disclosure(request).await?.warnings.into_iter().map(Into::into).collect())
}

fn verdict(join: &protocol::Result<Joined>) -> String {
    join.as_ref().map_or_else(Refusal::to_string, |joined| {
        format!("admitted (decision {}): {}", joined.decision.index, joined.state)
    })
}

fn admission(join: &protocol::Result<Joined>) -> Value {
    match join {
        Ok(joined) => json!({ "admitted": true, "decision": joined.decision.index }),
        Err(refusal) => json!({ "admitted": false, "reason": refusal.reason, "message": refusal.message }),
    }
}
