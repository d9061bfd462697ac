//! `trustmesh approve`

use anyhow::Result;
use serde::Serialize;
use serde_json::{json, value::RawValue};
use trustmesh_api::admission::{ListApprovalsRequest, WaitingRequest};
use trustmesh_protocol::{
    Did, Digest, Name, Timestamp, Verified,
    documents::{Approval, Decision, Facts, Request},
    refusal, require,
};
use trustmesh_rules::directory::APPROVAL_WAIT;
use trustmesh_sdk::Client;

use crate::{connect::Connect, report::Report};

/// Read and answer the requests that wait for the caller's approval
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh approve list --key approver.pem")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List them, oldest first, each with the number of its decision
    #[command(after_help = "Example:\n  trustmesh approve list --key approver.pem")]
    List,
    /// Print one, with its exact parameters
    #[command(after_help = "Example:\n  trustmesh approve show 42 --key approver.pem")]
    Show {
        /// The number of its decision
        decision: u64,
    },
    /// Let the agent take this one action, with these parameters, within 300 s
    #[command(after_help = "Example:\n  trustmesh approve yes 42 --key approver.pem")]
    Yes {
        /// The number of its decision
        decision: u64,
    },
    /// Refuse it
    #[command(after_help = "Example:\n  trustmesh approve no 42 --key approver.pem")]
    No {
        /// The number of its decision
        decision: u64,
    },
}

pub async fn run(Args { command, connect }: Args) -> Result<Report> {
    let client = connect.client().await?;
    match command {
        Command::List => list(&client).await,
        Command::Show { decision } => {
            let waiting = find(&client, decision).await?;
            Ok(Report::new(waiting.describe(), &waiting))
        }
        Command::Yes { decision } => answer(&client, decision, true).await,
        Command::No { decision } => answer(&client, decision, false).await,
    }
}

/// A request whose parameters are the very ones that were decided on.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    pub decision: u64,
    pub agent: Did,
    pub world: Name,
    pub action: String,
    /// As they were hashed: reading them and writing them again could show something else.
    pub params: Box<RawValue>,
    pub params_digest: Digest,
    pub lapses_at: Timestamp,
    pub facts: Facts,
}

impl Waiting {
    /// The parameters come from outside the log, so they are believed only if they have the signed digest.
    pub fn check(WaitingRequest { decision, params }: WaitingRequest) -> Result<Self> {
        let logged = decision.unwrap_or_default();
        let (index, signed) = (logged.index, Verified::<Decision>::parse(&logged.document)?);
        let Decision { agent, world, request, facts, .. } = signed.body().clone();
        let Request::Action(request) = request else {
            return Err(refusal!(DocumentInvalid, "decision {index} is not on an action").into());
        };
        require!(
            Digest::of([&params]) == request.params_digest,
            GrantMismatch,
            "the inbox holds other parameters than decision {index} was made on; tell the mesh's admin"
        );
        Ok(Self {
            decision: index,
            agent,
            world,
            action: request.action,
            params: serde_json::from_slice(&params)?,
            params_digest: request.params_digest,
            lapses_at: signed.header().issued_at + APPROVAL_WAIT,
            facts,
        })
    }

    fn describe(&self) -> String {
        let Self { decision, agent, world, action, params, params_digest, lapses_at, facts } = self;
        let mut lines =
            vec![format!("Decision {decision}: {action:?} in {world}"), format!("  agent       {agent}")];
        lines.extend(facts.route.iter().map(|link| format!("  on behalf of {}", link.agent)));
        lines.extend(facts.trust.map(|trust| format!("  trust       {}", trust.score)));
        lines.extend([
            format!("  parameters  {params}"),
            format!("  digest      {params_digest}"),
            format!("  lapses at   {lapses_at}"),
        ]);
        lines.join("\n")
    }
}

async fn list(client: &Client) -> Result<Report> {
    let (mut requests, mut next) = (Vec::new(), Some(0));
    while let Some(start) = next {
        let page = client.rpc().list_approvals(ListApprovalsRequest { start, min_log_size: 0 }).await?;
        requests.extend(page.requests.into_iter().map(Waiting::check).collect::<Result<Vec<_>>>()?);
        next = page.next;
    }
    let line = |Waiting { decision, agent, world, action, lapses_at, .. }: &Waiting| {
        format!("{decision} {world} {action:?} by {agent}, until {lapses_at}\n")
    };
    Ok(Report::new(requests.iter().map(line).collect::<String>(), json!({ "requests": requests })))
}

pub async fn find(client: &Client, index: u64) -> Result<Waiting> {
    let page = client.rpc().list_approvals(ListApprovalsRequest { start: index, min_log_size: 0 }).await?;
    let found = page.requests.into_iter().find(|it| it.decision.as_ref().is_some_and(|it| it.index == index));
    Waiting::check(found.ok_or_else(|| {
        refusal!(
            NotFound,
            "decision {index} is not waiting for this key; `approve list` shows those that are"
        )
    })?)
}

async fn answer(client: &Client, decision: u64, approved: bool) -> Result<Report> {
    let waiting = find(client, decision).await?;
    let Waiting { agent, params_digest, .. } = waiting;
    let index = client.submit(Approval { decision, agent, params_digest, approved }).await?;
    let done = if approved { "Approved" } else { "Refused" };
    Ok(Report::logged(format_args!("{}\n{done}", waiting.describe()), index))
}
