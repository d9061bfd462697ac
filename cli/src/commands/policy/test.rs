//! `trustmesh policy test`

use std::{
    collections::{BTreeMap, btree_map::Entry},
    ops::ControlFlow,
    path::PathBuf,
};

use anyhow::Result;
use serde_json::json;
use trustmesh_api::ledger::ListDecisionsRequest;
use trustmesh_protocol::{
    Reason,
    documents::{Mode, Policy},
};
use trustmesh_rules::replay::{Replayer, Trial};
use trustmesh_sdk::Client;

use crate::{
    commands::decisions::{
        log::{self, Decided},
        search::Search,
        table,
    },
    connect::Connect,
    files,
    report::Report,
};

/// Run a draft policy over its world's past decisions, and list the verdicts that would change
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh policy test draft.toml --since 7d --key operator.pem")]
pub struct Args {
    /// The draft, in TOML
    file: PathBuf,
    #[command(flatten)]
    search: Search,
    /// Fail if any verdict would change, or might
    #[arg(long)]
    strict: bool,
}

pub async fn run(Args { file, search, strict }: Args, connect: &Connect) -> Result<Report> {
    let draft = files::parse(&file, Policy::from_toml)?;
    let (client, mut decisions) = (connect.client().await?, Vec::new());
    let request = ListDecisionsRequest { world: draft.world.to_string(), ..Default::default() };
    let keep = |decided| {
        decisions.push(decided);
        ControlFlow::Continue(())
    };
    search.each(&client, request, keep).await?;
    let (trials, measured_again) = try_draft(&client, &draft, &decisions).await?;

    let (unknown, known): (Vec<_>, Vec<_>) =
        decisions.iter().zip(trials).partition(|(_, it)| !it.depends_on.is_empty());
    // Ending shadow mode changes no verdict, but it does change who gets through.
    let in_shadow = |then: &Decided, trial: &Trial| {
        draft.mode == Mode::Shadow && trial.ruling.why.is_some() && !then.facts.suspended
    };
    let differs = |(then, trial): &(&Decided, Trial)| {
        (then.verdict, then.let_through_in_shadow()) != (trial.ruling.verdict, in_shadow(then, trial))
    };
    let changed: Vec<_> = known.into_iter().filter(differs).collect();
    let mut text = format!(
        "Of the {} decision(s) in {} that this key may read, {} would change, and {} cannot be told.\n",
        decisions.len(),
        draft.world,
        changed.len(),
        unknown.len()
    );
    text += &table(changed.iter().chain(&unknown).map(|(then, trial @ Trial { ruling, depends_on })| {
        let now = if depends_on.is_empty() {
            log::answer(ruling.verdict, ruling.why.as_ref(), in_shadow(then, trial))
        } else {
            format!("depends on {}", depends_on.join(", and "))
        };
        [
            then.logged.index.to_string(),
            then.agent.to_string(),
            then.asked(),
            format!("{} -> {now}", then.answer()),
        ]
    }));
    text +=
        "Each request is judged alone: another answer would also have changed later seats and receipts.\n";
    text.extend((!measured_again).then_some(
        "Only recorded scores and routes were used. With an admin's or an auditor's key, scores are measured again.",
    ));

    let passes = !strict || changed.len() + unknown.len() == 0;
    let changed = changed.iter().map(|(then, Trial { ruling, .. })| {
        json!({ "decision": then.summary(), "verdict": ruling.verdict, "why": ruling.why, "mode": draft.mode })
    });
    let unknown =
        unknown.iter().map(|(then, it)| json!({ "decision": then.summary(), "dependsOn": it.depends_on }));
    let json = json!({
        "world": draft.world, "decisions": decisions.len(), "measuredAgain": measured_again,
        "changed": changed.collect::<Vec<_>>(), "unknown": unknown.collect::<Vec<_>>(),
    });
    Ok(Report::new(text, json).passing(passes))
}

/// One trial for each decision, and whether the caller could read the log to measure again.
async fn try_draft(client: &Client, draft: &Policy, decisions: &[Decided]) -> Result<(Vec<Trial>, bool)> {
    let replayed = log::replay(client, Replayer::trying(draft.clone()), decisions).await;
    let replayed = log::unless(Reason::PermissionDenied, replayed)?;
    let measured_again = replayed.is_some();
    let (mut replayed, mut policies, mut trials) =
        (replayed.into_iter().flatten(), BTreeMap::new(), Vec::new());
    for decided in decisions {
        if let Some(trial) = replayed.next().and_then(|it| it.trial) {
            trials.push(trial);
            continue;
        }
        let then = match policies.entry(decided.policy) {
            Entry::Occupied(read) => read.into_mut(),
            Entry::Vacant(unread) => {
                unread.insert(log::unless(Reason::NotFound, decided.read_policy(client).await)?.flatten())
            }
        };
        trials.push(Trial::on_record(draft, then.as_ref(), decided, decided.at()));
    }
    Ok((trials, measured_again))
}
