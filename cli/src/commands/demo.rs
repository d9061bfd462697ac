//! `trustmesh demo`: the trust loop. Every step goes through the gateway with the public client,
//! and what is printed is what the mesh answered.

use std::{
    env, fs,
    net::{SocketAddr, TcpListener, TcpStream},
    path::PathBuf,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use trustmesh_api::disclosure::VerifyDisclosureRequest;
use trustmesh_challenges::{Challenge, Language, solve};
use trustmesh_protocol::{
    self as protocol, Key, Reason, Refusal, Score, Signed, Verified,
    disclosure::Disclosure,
    documents::{Policy, Receipt, Stage, Suspension, WorldRecord},
    merkle::Hash,
    wallet::WalletKey,
};
use trustmesh_sdk::{Client, Joined};

use super::bench::world;
use crate::{
    connect::Connect,
    deployment::random_hex,
    files,
    local::{LocalMesh, free_address},
    report::{Report, say},
};

const JOIN_RULE: &str = r#"
[join]
min_reputation = { benchmark = 0.7 }
max_agents_per_wallet = 1
"#;
/// Base, though a wallet is the same on every chain.
const CHAIN: u64 = 8453;

/// Walk the trust loop step by step, on a fresh mesh or on one that is up
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh demo --out proof\n  trustmesh verify proof/receipt.json --proof proof/receipt.tlog-proof --log-key proof/log.vkey"
)]
pub struct Args {
    /// Write receipt.json, receipt.tlog-proof, log.vkey and disclosure.json here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Use a mesh that is already up, with an admin's --key. What happens stays in its log
    #[arg(long)]
    running: bool,
    /// Where that mesh's gateway can dial the demo's world [default: the address from which it is called]
    #[arg(long, value_name = "IP:PORT", requires = "running")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    connect: Connect,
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
        report = stage(args, tell) => report,
    }
}

/// Finds or starts the mesh, and keeps a gated world open in it for the length of the story.
async fn stage(Args { out, running, listen, connect }: Args, tell: impl Fn(String)) -> Result<Report> {
    let mut fresh = None;
    let (admin, slug, listen) = if running {
        let listen = listen.map_or_else(|| address_facing(&connect.options()?.url), Ok)?;
        let admin = connect.client().await?;
        // A key with no role is turned away here, before it has registered a world that it cannot approve.
        admin.rpc().get_directory(Default::default()).await?;
        (admin, format!("demo-{}", random_hex::<4>()), listen)
    } else {
        let mesh = fresh.insert(LocalMesh::prepare(&env::current_exe()?, None, None).await?);
        (mesh.start().await?, "market".to_owned(), free_address())
    };

    let agents = [(); 2].map(|()| admin.with_key(Key::generate()));
    let mut policy = Policy::from_toml(format!("world = '{slug}'\n{JOIN_RULE}").as_bytes())?;
    // However the demo ends, the world is open to nobody else, and its key is never stored.
    policy.join.agents = Some(agents.iter().map(Client::did).collect());
    let market = world::serve(&admin, listen, "demo".parse()?, Stage::New, policy).await?;
    tell(format!("The mesh {} is up.", admin.mesh()));
    tell(format!(
        "Its world `{slug}` asks for a benchmark reputation of 0.7, and allows one agent per wallet."
    ));

    let report = story(agents, &market.record, out, tell).await;
    let note = "the world of a demo that is over".to_owned();
    let closed = admin
        .submit(Suspension { key: Some(market.client.did()), wallet: None, suspended: true, note })
        .await;
    report.and_then(|report| Ok(closed.map(|_| report)?))
}

/// A free port at the address from which this machine reaches the gateway.
fn address_facing(gateway: &str) -> Result<SocketAddr> {
    let url = reqwest::Url::parse(gateway.split(',').next().unwrap_or_default())?;
    let gateway = url.socket_addrs(|| None).with_context(|| format!("cannot find {url}"))?;
    let probe = TcpStream::connect(&*gateway).with_context(|| format!("cannot reach {url}"))?;
    Ok(TcpListener::bind((probe.local_addr()?.ip(), 0))?.local_addr()?)
}

async fn story(
    [agent, twin]: [Client; 2],
    market: &WorldRecord,
    out: Option<PathBuf>,
    tell: impl Fn(String),
) -> Result<Report> {
    let wallet = WalletKey::generate();
    agent.bind_wallet(CHAIN, &wallet).await?;
    let before = agent.join(&market.slug).await;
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
    let after = agent.join(&market.slug).await;
    tell(format!("5. It asks again.\n   {}", verdict(&after)));

    twin.bind_wallet(CHAIN, &wallet).await?;
    take_benchmark(&twin).await?;
    let (able, same_wallet) =
        (twin.reputation(&twin.did(), "benchmark").await?.score(), twin.join(&market.slug).await);
    tell(format!(
        "6. A second agent of the same wallet earns {} too, and asks.\n   {}",
        Score::nearest(able),
        verdict(&same_wallet)
    ));

    let forged = agent.with_key(Key::generate()).announce(market.clone()).await.err();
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

    if let Some(out) = &out {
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
        "world": market.slug,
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
    join.as_ref()
        .map_or_else(Refusal::to_string, |joined| format!("admitted (decision {})", joined.decision.index))
}

fn admission(join: &protocol::Result<Joined>) -> Value {
    match join {
        Ok(joined) => json!({ "admitted": true, "decision": joined.decision.index }),
        Err(refusal) => json!({ "admitted": false, "reason": refusal.reason, "message": refusal.message }),
    }
}
