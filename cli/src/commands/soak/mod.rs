//! `trustmesh soak`: a mixed load that checks the mesh's promises, for running while things are being broken.

mod calls;
mod load;
mod overload;
mod promises;

use std::{num::NonZeroU32, time::Duration};

use anyhow::{Context, Result};
use bytes::Bytes;
use serde_json::json;
use trustmesh_protocol::{
    Did, Key, Refusal,
    documents::{Outcome, Receipt, ReceiptType},
};
use trustmesh_sdk::{Client, Options};

use self::load::Load;
use super::bench::fleet::{CATEGORY, Fleet};
use crate::{connect::Connect, local::free_address, report::Report};

const AGENTS: usize = 16;

/// Keep a mixed load on a running mesh, then check that nothing was lost, wrongly allowed or used twice
///
/// It needs an admin's key. What the load adds to the mesh's log stays there. Ctrl-C ends the load early, and the
/// checks still run.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh soak --key admin.pem --seconds 60\n  trustmesh soak --overload"
)]
pub struct Args {
    /// How long a load runs
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(2..))]
    seconds: u32,
    /// Rounds a second, of about ten calls each
    #[arg(long, default_value = "30", conflicts_with = "overload")]
    rate: NonZeroU32,
    /// An address of this machine at which the gateway can reach the load's world [default: on loopback]
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "overload")]
    world_address: Option<String>,
    /// Start a fresh mesh instead, and offer it three times its capacity of these calls [default: each in turn]
    #[arg(long, value_name = "CALLS", num_args = 0..=1, value_delimiter = ',')]
    #[arg(default_missing_value = "decide,act,join,append")]
    overload: Vec<overload::Call>,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args) -> Result<Report> {
    let interrupted = super::interrupted()?;
    tokio::pin!(interrupted);
    let stopped = || Ok(Report::new("Stopped.", json!({ "error": "stopped" })).passing(false));
    if !args.overload.is_empty() {
        return tokio::select! {
            () = interrupted => stopped(),
            report = overload::run(&args.overload, args.seconds) => report,
        };
    }
    let (load, _fleet) = tokio::select! {
        () = &mut interrupted => return stopped(),
        prepared = prepare(&args) => prepared?,
    };
    eprintln!("The load has begun.");
    tokio::select! {
        () = interrupted => {}
        () = load.keep_up(args.rate, Duration::from_secs(args.seconds.into())) => {}
    }
    let (calls, rounds) = (load.calls.summary(), load.rounds());
    let verdict = tokio::select! {
        () = super::interrupted()? => return stopped(),
        verdict = load.check() => verdict?,
    };
    let passed = verdict.holds() && rounds.values().all(|done| *done > 0);
    let done: Vec<_> = rounds.iter().map(|(round, done)| format!("{round} {done}")).collect();
    let end = if passed { "Passed." } else { "Failed." };
    let text = format!("Rounds: {}.\n{calls}{verdict}{end}", done.join(", "));
    let json = json!({ "passed": passed, "rounds": rounds, "calls": calls, "promises": verdict });
    Ok(Report::new(text, json).passing(passed))
}

/// The fleet serves the world, for as long as it is kept.
async fn prepare(args: &Args) -> Result<(Load, Fleet)> {
    let world = match &args.world_address {
        Some(address) => tokio::net::lookup_host(address)
            .await
            .with_context(|| format!("--world-address {address}"))?
            .next()
            .with_context(|| format!("{address} has no address"))?,
        None => free_address(),
    };
    let fleet = Fleet::raise(args.connect.client().await?, args.connect.options()?, world, AGENTS).await?;
    Ok((Load::new(&fleet).await?, fleet))
}

/// A client on a connection of its own that never tries again, so that every failure is seen.
async fn impatient(fleet: &Fleet) -> Result<Client> {
    let options = Options { patience: Duration::ZERO, ..fleet.options.clone() };
    let client = Client::connect(options, Key::generate()).await?;
    client.observe(fleet.admin.log_size());
    Ok(client)
}

fn receipt(issuer: &Client, subject: Did, score: f64) -> Result<Bytes, Refusal> {
    let outcome = if score < 0.5 { Outcome::Failure } else { Outcome::Success };
    let receipt = Receipt::new(ReceiptType::Attestation, subject, CATEGORY.parse()?, outcome, score);
    Ok(issuer.sign(receipt)?.bytes().clone())
}
