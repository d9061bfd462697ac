//! `trustmesh replay`

use serde_json::json;
use trustmesh_protocol::{Reason, Result, refusal};
use trustmesh_rules::replay::{Replayed, Replayer};
use trustmesh_sdk::Client;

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

pub async fn run(Args { decision, connect }: Args) -> anyhow::Result<Report> {
    let client = connect.client().await?;
    let decided = Decided::find(&client, &decision).await?;
    let replayed = replay(&client, &decided).await?;
    let (headline, Replayed { differences, on_record, .. }) = (headline(&decided, &replayed), replayed);
    let text = format!(
        "{headline}\n{}{}",
        section("Differences", &differences),
        section("Taken on record", &on_record)
    );
    let same = differences.is_empty();
    let json = json!({ "decision": decided.summary(), "same": same, "differences": differences, "onRecord": on_record });
    Ok(Report::new(text, json).passing(same))
}

/// Derives one decision again, and checks its signature.
pub async fn replay(client: &Client, decided: &Decided) -> Result<Replayed> {
    let replayed = log::replay(client, Replayer::default(), std::slice::from_ref(decided)).await;
    let replayed = replayed.map_err(|refusal| match refusal.reason {
        Reason::PermissionDenied => {
            refusal.about("a replay reads others' entries, unlike `trustmesh explain`")
        }
        _ => refusal,
    });
    let mut replayed = replayed?.pop().ok_or_else(|| refusal!(Internal, "the replay gave no result"))?;
    replayed.differences.extend(
        decided.logged.document().clone().verify().err().map(|it| format!("signature: {}", it.message)),
    );
    Ok(replayed)
}

pub fn headline(decided: &Decided, Replayed { index, differences, .. }: &Replayed) -> String {
    let (answer, size) = (decided.answer(), decided.facts.log_size);
    if differences.is_empty() {
        format!(
            "Decision {index} replays: the log's first {size} entries give the same facts, and the verdict {answer}."
        )
    } else {
        format!(
            "Decision {index} does NOT replay: the log does not bear out its record, whose verdict is {answer}."
        )
    }
}
