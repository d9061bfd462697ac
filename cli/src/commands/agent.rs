//! What an agent does from the command line: `join`, `state`, `act`, `events`, `leave` and `disclose`.

use std::{path::PathBuf, pin::pin, time::Duration};

use anyhow::{Context, Result};
use futures::TryStreamExt;
use serde_json::{Map, Value, json};
use trustmesh_protocol::{Reason, Refusal, json as strict};
use trustmesh_sdk::Client;

use crate::{
    connect::Connect,
    files,
    report::{Report, say},
};

/// Ask for a seat in a world
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh join benchmark --key agent.pem")]
pub struct Join {
    /// The world
    world: String,
    /// A package of receipts from another mesh, from `trustmesh disclose`
    #[arg(long, value_name = "FILE")]
    disclosure: Option<PathBuf>,
    #[command(flatten)]
    connect: Connect,
}

impl Join {
    pub async fn run(self) -> Result<Report> {
        let disclosure = self.disclosure.as_deref().map(files::read).transpose()?.unwrap_or_default();
        Self::answer(&self.connect.client().await?, &self.world, disclosure).await
    }

    pub async fn answer(client: &Client, world: &str, disclosure: Vec<u8>) -> Result<Report> {
        let joined = client.join_with(world, disclosure.into()).await?;
        let decision = joined.decision.index;
        let warnings: String =
            joined.warnings.iter().map(|warning| format!("\nwarning: {warning}")).collect();
        let text = format!(
            "Joined {world} (decision {decision}). `trustmesh state {world}` shows the session.{warnings}"
        );
        Ok(Report::new(
            text,
            json!({ "admitted": true, "decision": decision, "state": joined.state, "warnings": joined.warnings }),
        ))
    }
}

/// Print what a world shows of the caller's session
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh state benchmark /challenges/0/statement --key agent.pem")]
pub struct State {
    /// The world
    world: String,
    /// Only this part, as a JSON Pointer; a string is printed as it reads
    pointer: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

impl State {
    pub async fn run(self) -> Result<Report> {
        Self::answer(&self.connect.client().await?, &self.world, self.pointer).await
    }

    pub async fn answer(client: &Client, world: &str, pointer: Option<String>) -> Result<Report> {
        let (state, pointer) = (client.state(world).await?, pointer.unwrap_or_default());
        let part =
            state.pointer(&pointer).with_context(|| format!("the state has nothing at {pointer:?}"))?;
        Ok(Report::new(part.as_str().map_or_else(|| format!("{part:#}"), str::to_owned), part))
    }
}

/// An action and its parameters.
#[derive(clap::Args)]
pub struct Action {
    /// The world
    pub world: String,
    /// The action, as the world's policy names it
    pub action: String,
    /// NAME=TEXT, NAME=@FILE for a file's text, or NAME:=JSON for a number or any other value
    params: Vec<String>,
    /// A JSON object of parameters, which those above add to
    #[arg(long = "params", value_name = "FILE")]
    params_file: Option<PathBuf>,
}

impl Action {
    pub fn params(&self) -> Result<Map<String, Value>> {
        let mut params: Map<_, _> = self
            .params_file
            .as_deref()
            .map(|file| files::parse(file, strict::parse))
            .transpose()?
            .unwrap_or_default();
        for param in &self.params {
            let (name, value) = param
                .split_once('=')
                .with_context(|| format!("{param:?} is not NAME=TEXT, NAME=@FILE or NAME:=JSON"))?;
            let (name, value) = match (name.strip_suffix(':'), value.strip_prefix('@')) {
                (Some(name), _) => {
                    (name, strict::parse(value.as_bytes()).map_err(|refusal| refusal.about(name))?)
                }
                (None, Some(file)) => {
                    (name, files::parse(file.as_ref(), |text| strict::decode(text).map(Value::from))?)
                }
                (None, None) => (name, value.into()),
            };
            anyhow::ensure!(
                params.insert(name.to_owned(), value).is_none(),
                "the parameter {name:?} is given twice"
            );
        }
        Ok(params)
    }
}

/// Take an action in a world
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh act benchmark submit-solution challengeId=fizzbuzz language=python solution=@fizzbuzz.py --key agent.pem"
)]
pub struct Act {
    #[command(flatten)]
    action: Action,
    /// Your name for this request; however often it is sent, it acts once [default: a fresh one]
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    /// If it needs an approver, wait for the answer and then act
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    connect: Connect,
}

impl Act {
    pub async fn run(self) -> Result<Report> {
        let (Action { world, action, .. }, params) = (&self.action, self.action.params()?);
        let (client, id) =
            (self.connect.client().await?, self.request_id.unwrap_or_else(trustmesh_sdk::new_id));
        let wait = if self.wait { Duration::MAX } else { Duration::ZERO };
        Ok(Self::answer(&client, &id, world, action, &params, wait).await.map_err(|refusal| {
            if is_unsettled(&refusal) { refusal.about(format_args!("--request-id {id}")) } else { refusal }
        })?)
    }

    /// Acts, and waits for an approver for at most `wait`.
    pub async fn answer(
        client: &Client,
        id: &str,
        world: &str,
        action: &str,
        params: &Map<String, Value>,
        wait: Duration,
    ) -> Result<Report, Refusal> {
        let mut acted = client.act_as(id, world, action, params).await;
        if !wait.is_zero()
            && acted.as_ref().is_err_and(|refusal| refusal.reason == Reason::ApprovalPending)
            && let Ok(approved) = tokio::time::timeout(wait, client.await_approval(id, world)).await
        {
            approved?;
            acted = client.act_as(id, world, action, params).await;
        }
        let acted = acted?;
        Ok(Report::new(
            format!("{:#}", acted.result),
            json!({ "decision": acted.decision.index, "requestId": id, "result": acted.result }),
        ))
    }
}

/// Whether an action that got this answer may have been carried out, or may yet be. Only its request id is safe to send again.
pub fn is_unsettled(refusal: &Refusal) -> bool {
    refusal.is_transient()
        || matches!(refusal.reason, Reason::ApprovalPending | Reason::WorldOffline | Reason::Internal)
}

/// Print a world's events as they come, a signed document a line
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh events benchmark --count 1 --key agent.pem")]
pub struct Events {
    /// The world
    world: String,
    /// Resume after this sequence number
    #[arg(long, value_name = "N", default_value_t = 0)]
    after: u64,
    /// Stop after so many
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    #[command(flatten)]
    connect: Connect,
}

impl Events {
    pub async fn run(self) -> Result<Report> {
        let client = self.connect.client().await?;
        let mut events = pin!(futures::StreamExt::take(
            client.events(&self.world, self.after),
            self.count.unwrap_or(usize::MAX)
        ));
        while let Some(event) = events.try_next().await? {
            say(&String::from_utf8_lossy(event.bytes()));
        }
        Ok(Report::done())
    }
}

/// Leave a world, which frees the seat
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh leave benchmark --key agent.pem")]
pub struct Leave {
    /// The world
    world: String,
    #[command(flatten)]
    connect: Connect,
}

impl Leave {
    pub async fn run(self) -> Result<Report> {
        Self::answer(&self.connect.client().await?, &self.world).await
    }

    pub async fn answer(client: &Client, world: &str) -> Result<Report> {
        let receipts = client.leave(world).await?;
        let issued: String = receipts
            .iter()
            .map(|it| format!("\nReceipt in {}: {}, score {}.", it.category, it.outcome, it.score))
            .collect();
        let receipts: Vec<_> = receipts.iter().map(|receipt| &**receipt).collect();
        Ok(Report::new(format!("Left {world}.{issued}"), json!({ "receipts": receipts })))
    }
}

/// Package the caller's record, with proofs, to bring to another mesh within 5 minutes
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh disclose --audience other.example/mesh/worlds/market --out package.json --key agent.pem"
)]
pub struct Disclose {
    /// Whom it is for: MESH/worlds/SLUG for a join there [default: this mesh]
    #[arg(long)]
    audience: Option<String>,
    /// Leave out the proofs and the checkpoint, for a mesh that does not have this one as a peer
    #[arg(long)]
    no_proofs: bool,
    /// Write it here, and not to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    connect: Connect,
}

impl Disclose {
    pub async fn run(self) -> Result<Report> {
        let client = self.connect.client().await?;
        let audience = self.audience.as_deref().unwrap_or(client.mesh());
        let package = match self.no_proofs {
            true => client.disclose_without_proofs(audience).await?,
            false => client.disclose(audience).await?,
        };
        let Some(out) = self.out else {
            return Ok(Report::new(String::from_utf8_lossy(package.bytes()), &package));
        };
        files::write(&out, package.bytes())?;
        let (count, audience, ends) = (package.receipts.len(), &package.audience, package.expires_at);
        let text =
            format!("Wrote {count} receipt(s) for {audience} to {}; it is good until {ends}.", out.display());
        Ok(Report::new(text, json!({ "receipts": count, "audience": audience, "expiresAt": ends })))
    }
}
