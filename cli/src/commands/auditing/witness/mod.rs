//! `trustmesh witness`

mod http;
mod memory;

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result};
use serde_json::json;
use tokio::net::TcpListener;
use trustmesh_api::ledger::GetConsistencyProofRequest;
use trustmesh_protocol::{
    Reason,
    checkpoint::Checkpoint,
    cosignature::{AddCheckpoint, Cosigner},
    merkle::Hash,
    note::Note,
    refusal, require,
};
use trustmesh_sdk::Client;

use self::memory::{Verdict, Witness};
use super::{
    cosigning::{self, Named, Rounds},
    source::{self, Source},
};
use crate::{
    connect::Connect,
    files,
    report::{Report, say},
};

/// How often a witness may say that it has moved on before a round gives up.
const TRIES: usize = 4;

/// Cosign a log's checkpoints, as long as each extends the last
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh witness sign seen --key witness.pem --every 10s")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Fetch the mesh's checkpoint, cosign it, and give the ledger the cosignature
    #[command(after_help = "Example:\n  trustmesh witness sign seen --key witness.pem --log-key log.vkey")]
    Sign {
        /// Where the witness keeps the last checkpoint of each log
        folder: PathBuf,
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        rounds: Rounds,
        #[command(flatten)]
        connect: Connect,
    },
    /// Answer the C2SP witness protocol over HTTP, for any logs, until Ctrl-C
    #[command(after_help = "Example:\n  trustmesh witness serve seen --key witness.pem --log-key log.vkey")]
    Serve {
        /// Where the witness keeps the last checkpoint of each log
        folder: PathBuf,
        /// The private key to cosign with
        #[arg(long, env = "TRUSTMESH_KEY", value_name = "FILE")]
        key: PathBuf,
        /// The verifier key of a log to witness; once for each
        #[arg(long, value_name = "FILE", required = true)]
        log_key: Vec<PathBuf>,
        /// Where to listen
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7380")]
        listen: SocketAddr,
        #[arg(from_global)]
        json: bool,
        #[command(flatten)]
        named: Named,
    },
    /// Take the mesh's checkpoint to any C2SP witness, and its cosignature to the ledger; for admins and auditors
    #[command(
        after_help = "Example:\n  trustmesh witness ask http://127.0.0.1:7380 \"$WITNESS_KEY\" --key admin.pem"
    )]
    Ask {
        /// The witness's submission prefix
        url: String,
        /// The witness's verifier key, written name+id+key
        witness: Cosigner,
        #[command(flatten)]
        rounds: Rounds,
        #[command(flatten)]
        connect: Connect,
    },
}

pub async fn run(args: Args) -> Result<Report> {
    match args.command {
        Command::Sign { folder, named, rounds, connect } => {
            let client = connect.client().await?;
            let (key, cosigner) = (client.key().clone(), named.cosigner(client.key())?);
            let witness = Witness { folder, key, cosigner, logs: vec![client.log_key().clone()] };
            let add = async |request: &AddCheckpoint| witness.add(request);
            rounds.run(async || round(&client, &witness.cosigner, &add).await).await
        }
        Command::Ask { url, witness, rounds, connect } => {
            let client = connect.client().await?;
            let add = async |request: &AddCheckpoint| http::ask(&url, request).await;
            rounds.run(async || round(&client, &witness, &add).await).await
        }
        Command::Serve { folder, key, log_key, listen, named, json } => {
            let (key, logs) = (files::key(&key)?, log_key.iter().map(|path| files::log_key(path)));
            let witness =
                Witness { cosigner: named.cosigner(&key)?, logs: logs.collect::<Result<_>>()?, folder, key };
            serve(witness, listen, json).await
        }
    }
}

async fn serve(witness: Witness, listen: SocketAddr, json: bool) -> Result<Report> {
    source::lock_to_write(&witness.folder)?;
    let interrupted = crate::commands::interrupted()?;
    let listener = TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    let (url, cosigner) = (format!("http://{}", listener.local_addr()?), &witness.cosigner);
    say(&if json {
        json!({ "url": url, "witness": cosigner.to_string(), "key": cosigner.did() }).to_string()
    } else {
        format!(
            "The witness is at {url}. Ctrl-C stops it.\n  verifier key  {cosigner}\n  did:key       {}",
            cosigner.did()
        )
    });
    tokio::select! {
        () = interrupted => {}
        failed = axum::serve(listener, http::routes(witness)).into_future() => failed?,
    }
    Ok(Report::done())
}

/// Shows a witness the latest checkpoint. Only the witness knows where it stands, so the first request asks that.
async fn round(
    client: &Client,
    cosigner: &Cosigner,
    add: &impl AsyncFn(&AddCheckpoint) -> Result<Verdict>,
) -> Result<Report> {
    let mut old = 0;
    for _ in 0..TRIES {
        let checkpoint = Source::Gateway(client.clone()).checkpoint().await?;
        let size = Checkpoint::open(&checkpoint, std::slice::from_ref(client.log_key()))?.size;
        require!(
            old <= size,
            LogDiverged,
            "the log has been cut short: it has {size} entries, and the witness has cosigned {old}"
        );
        let proof = GetConsistencyProofRequest { old_size: old, new_size: size };
        let proof = client.rpc().get_consistency_proof(proof).await?.hashes;
        let proof = proof.iter().map(|hash| Hash::try_from(&hash[..])).collect::<Result<_, _>>()?;
        let request = AddCheckpoint { old, proof, checkpoint };
        match add(&request).await? {
            Verdict::Stale(last) => old = last,
            Verdict::Cosigned(lines) => {
                let text = Note::parse(&request.checkpoint)?.text;
                let line = cosigner.line_in(&Note::parse(&format!("{text}\n{lines}"))?)?;
                let role = cosigning::hand_in(client, cosigner, &request.checkpoint, &line).await?;
                return Ok(Report::new(
                    format!("Cosigned the log at {size} entries. The ledger has the signature, as a {role}."),
                    json!({ "entries": size, "role": role, "checkpoint": request.checkpoint, "cosignature": line }),
                ));
            }
            Verdict::Forked(refusal) => return Err(refusal.into()),
            Verdict::Inconsistent(refusal) => {
                return Err(refusal.because(Reason::LogDiverged).about("the log has forked").into());
            }
            Verdict::Malformed(refusal) | Verdict::UnknownLog(refusal) | Verdict::Unsigned(refusal) => {
                return Err(refusal.into());
            }
        }
    }
    Err(refusal!(Unavailable, "the witness keeps moving on, so another is asking it too; try again").into())
}
