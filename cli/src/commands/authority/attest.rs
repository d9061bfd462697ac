//! `trustmesh attest`

use std::{collections::BTreeSet, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::MissedTickBehavior;
use trustmesh_api::scoring::{IssuerPart, Window};
use trustmesh_protocol::{
    Digest, Duration, Name, Refusal, Score, Signed,
    documents::{Policy, ThresholdProof},
    require,
};
use trustmesh_sdk::Client;

use super::{
    bars,
    mesh_file::{Agent, MeshFile},
};
use crate::{
    commands::interrupted,
    connect::Connect,
    files,
    report::{Report, inert, say},
};

/// How far measured trust may fall short of what is declared.
const TOLERANCE: Score = Score::percent(10);

/// Run a mesh file's attestors, and hold each agent's declared trust against what is measured
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh attest mesh.toml --out proofs --key .trustmesh/admin.pem\n\nIt exits with 1 if an agent is overstated or unproven."
)]
pub struct Args {
    /// The mesh file
    #[arg(default_value = "mesh.toml")]
    file: PathBuf,
    /// Only this agent of the file; may be repeated
    #[arg(long = "agent", value_name = "NAME")]
    agents: Vec<Name>,
    /// How far back trust is measured, at most 24h
    #[arg(long, value_name = "SPAN", default_value = "5m")]
    window: Duration,
    /// Write each agent's threshold proof to DIR/NAME.json
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Go on until Ctrl-C, so that the evidence stays fresh
    #[arg(long)]
    watch: bool,
    /// How often --watch runs the attestors
    #[arg(long, value_name = "SPAN", default_value = "1m", requires = "watch")]
    every: Duration,
    /// The global option, which --watch needs as it prints
    #[arg(from_global)]
    json: bool,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args) -> Result<Report> {
    ensure!(args.every >= Duration::seconds(1), "--every is {}; the least is 1s", args.every);
    let file = MeshFile::load(&args.file)?;
    if let Some(unknown) = args.agents.iter().find(|name| !file.agents.contains_key(*name)) {
        anyhow::bail!("{} has no [agents.{unknown}]", args.file.display());
    }
    require!(!file.agents.is_empty(), ArgumentInvalid, "{} lists no agent to attest", args.file.display());
    let (client, stop) = (args.connect.client().await?, interrupted()?);
    if args.watch {
        return tokio::select! { () = stop => Ok(Report::done()), failed = watch(&args, &file, &client) => failed };
    }
    let (text, json) = tokio::select! {
        () = stop => anyhow::bail!("interrupted before every agent was measured"),
        round = round(&args, &file, &client) => round?,
    };
    let passed = json["passed"] == true;
    Ok(Report::new(text, json).passing(passed))
}

/// Outlasts an outage of the mesh, since stopping would let every agent's evidence run out.
async fn watch(args: &Args, file: &MeshFile, client: &Client) -> Result<Report> {
    let mut ticks =
        tokio::time::interval(std::time::Duration::from_millis(args.every.millis().unsigned_abs()));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        match round(args, file, client).await {
            Ok((_, json)) if args.json => say(&json.to_string()),
            Ok((text, _)) => say(&format!("{}\n{text}", client.now())),
            Err(error) if error.downcast_ref().is_some_and(Refusal::is_transient) => {
                eprintln!("trustmesh: {}", inert(&format!("{error:#}")));
            }
            Err(error) => return Err(error),
        }
    }
}

async fn round(args: &Args, file: &MeshFile, client: &Client) -> Result<(String, Value)> {
    let chosen = file.agents.iter().filter(|(name, _)| args.agents.is_empty() || args.agents.contains(name));
    let worlds: BTreeSet<_> =
        file.worlds.keys().chain(file.agents.values().flat_map(|it| &it.worlds)).collect();
    let policies = bars::policies(client, worlds).await?;

    let (mut text, mut agents, mut passed) = (String::new(), Vec::new(), true);
    for (name, agent) in chosen {
        let finding = Finding::of(file, client, agent, args.window, &policies).await?;
        if let Some(folder) = &args.out {
            fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
            files::write(&folder.join(format!("{name}.json")), finding.proof.bytes())?;
        }
        text += &finding.describe(name);
        agents.push(finding.to_json(name));
        passed &= finding.claim().fault().is_none();
    }
    Ok((text, json!({ "passed": passed, "agents": agents })))
}

/// An agent's declared trust, beside what was measured.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub measured: Option<Score>,
    pub declared: Option<Score>,
}

/// Why a claim does not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Unproven,
    Overstated,
}

impl Claim {
    /// Measured less declared, in whole ten-thousandths.
    pub fn drift(self) -> Option<f64> {
        let (measured, declared) = self.measured.zip(self.declared)?;
        Some(f64::from(measured.less(declared)) - f64::from(declared.less(measured)))
    }

    pub fn fault(self) -> Option<Fault> {
        let Some(measured) = self.measured else { return Some(Fault::Unproven) };
        self.declared.filter(|declared| declared.less(measured) > TOLERANCE).map(|_| Fault::Overstated)
    }
}

/// What one round found out about one agent.
struct Finding {
    proof: Signed<ThresholdProof>,
    evidence: Vec<IssuerPart>,
    /// Each attestor's issuer, with the score and the index of its receipt.
    readings: Vec<(Name, Result<(f64, u64)>)>,
}

impl Finding {
    async fn of(
        file: &MeshFile,
        client: &Client,
        agent: &Agent,
        window: Duration,
        policies: &[Policy],
    ) -> Result<Self> {
        let subject = file.did(&agent.key)?;
        let readings = join_all(agent.attestors.iter().map(async |attestor| {
            let reading = async {
                let (issuer, category) = file.signer(attestor)?;
                let issuer = client.with_key(file.private_key(&issuer.key)?);
                attestor.attest(&file.folder, &issuer, category, subject).await
            };
            (attestor.issuer.clone(), reading.await)
        }));
        let readings = readings.await;

        let measured =
            bars::trust(client, subject, Window { millis: window.millis(), ..Window::default() }).await?;
        let proof = client.sign(ThresholdProof {
            subject,
            window,
            log_size: measured.log_size,
            measured: measured.trust.map(Into::into),
            declared: agent.declared_trust,
            bars: bars::thresholds(client, subject, policies).await?,
        })?;
        Ok(Self { proof, evidence: measured.parts, readings })
    }

    fn claim(&self) -> Claim {
        Claim { measured: self.proof.measured.map(|trust| trust.score), declared: self.proof.declared }
    }

    fn status(&self) -> &'static str {
        match self.claim().fault() {
            None => "OK",
            Some(Fault::Unproven) => "UNPROVEN",
            Some(Fault::Overstated) => "OVERSTATED",
        }
    }

    fn digest(&self) -> Digest {
        Digest::of([self.proof.bytes()])
    }

    fn describe(&self, name: &Name) -> String {
        let ThresholdProof { subject, window, declared, bars, .. } = self.proof.body();
        let measured =
            self.claim().measured.map_or("nothing".to_owned(), |it| format!("{it} {}", it.label()));
        let mut lines = vec![
            format!("{name}: {} ({subject})", self.status()),
            format!("  measured  {measured} over {window}"),
        ];
        lines.extend(declared.map(|declared| format!("  declared  {declared}")));
        lines.extend(self.claim().drift().map(|drift| format!("  drift     {drift:+.4}")));
        lines.extend(self.readings.iter().map(|(issuer, reading)| match reading {
            Ok((score, index)) => format!("  attestor  {issuer} read {score} (entry {index})"),
            Err(error) => format!("  attestor  {issuer} added nothing: {error:#}"),
        }));
        lines.extend(self.evidence.iter().map(|IssuerPart { issuer, receipts, score, .. }| {
            format!("  evidence  {receipts} receipt(s), mean {score:.4}, from {issuer}")
        }));
        lines.extend(bars.iter().map(|bar| match bar.why {
            None => format!("  clears    {} ({})", bar.name, bar.needed),
            Some(why) => format!("  misses    {} ({}): {why}", bar.name, bar.needed),
        }));
        format!("{}\n  proof     sha256:{}\n", lines.join("\n"), self.digest())
    }

    fn to_json(&self, name: &Name) -> Value {
        let evidence = self.evidence.iter().map(|IssuerPart { issuer, receipts, weight, score }| {
            json!({ "issuer": issuer, "receipts": receipts, "weight": weight, "score": score })
        });
        let attestors = self.readings.iter().map(|(issuer, reading)| match reading {
            Ok((score, index)) => json!({ "issuer": issuer, "score": score, "index": index }),
            Err(error) => json!({ "issuer": issuer, "error": format!("{error:#}") }),
        });
        let cleared = self.proof.bars.iter().filter(|bar| bar.cleared).map(|bar| &*bar.name);
        json!({
            "name": name,
            "subject": self.proof.subject,
            "status": self.status(),
            "measured": self.claim().measured,
            "declared": self.proof.declared,
            "drift": self.claim().drift(),
            "cleared": cleared.collect::<Value>(),
            "evidence": evidence.collect::<Value>(),
            "attestors": attestors.collect::<Value>(),
            "digest": self.digest(),
            "proof": self.proof,
        })
    }
}
