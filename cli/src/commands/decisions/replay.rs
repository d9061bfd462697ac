//! `trustmesh replay`

use anyhow::{Context, Result};
use serde_json::json;
use trustmesh_protocol::Reason;
use trustmesh_rules::replay::{Replayed, Replayer};

use super::{
    log::{self, Decided},
    section,
};
use crate::{connect::Connect, report::Report};

/// Derive one decision again from the log, and say whether it comes out the same; for admins and auditors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh replay 42 --key auditor.pem")]
pub struct Args {
    /// Its log index, with which every denial ends, or its `id`
    decision: String,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(Args { decision, connect }: Args) -> Result<Report> {
    let client = connect.client().await?;
    let decided = Decided::find(&client, &decision).await?;
    let replayed = log::replay(&client, Replayer::default(), std::slice::from_ref(&decided)).await;
    let replayed = replayed.map_err(|refusal| match refusal.reason {
        Reason::PermissionDenied => {
            refusal.about("a replay reads others' entries, unlike `trustmesh explain`")
        }
        _ => refusal,
    });
    let Replayed { index, mut differences, on_record, .. } =
        replayed?.pop().context("the replay gave no result")?;
    differences.extend(
        decided.logged.document().clone().verify().err().map(|it| format!("signature: {}", it.message)),
    );

    let (same, answer, size) = (differences.is_empty(), decided.answer(), decided.facts.log_size);
    let headline = if same {
        format!(
            "Decision {index} replays: the log's first {size} entries give the same facts, and the verdict {answer}."
        )
    } else {
        format!(
            "Decision {index} does NOT replay: the log does not bear out its record, whose verdict is {answer}."
        )
    };
    let text = format!(
        "{headline}\n{}{}",
        section("Differences", &differences),
        section("Taken on record", &on_record)
    );
    let json = json!({ "decision": decided.summary(), "same": same, "differences": differences, "onRecord": on_record });
    Ok(Report::new(text, json).passing(same))
}
