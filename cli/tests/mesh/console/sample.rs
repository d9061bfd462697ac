//! `trustmesh dev --sample`

use std::process::Command;

use super::fixtures::*;
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn the_sample_fills_every_page_and_carries_on_after_a_restart() {
    let (folder, mut seen) = (tempfile::tempdir().unwrap(), Vec::new());
    for _ in 0..2 {
        let dev = Running::start(
            Command::new(PROGRAM).args(["dev", "--sample", "--port", "0", "--data"]).arg(folder.path()),
        );
        let printed = dev.1["console"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        let console = Console::start(Command::new(PROGRAM).args(printed.skip(1)));
        for (page, expected) in [
            (
                "",
                &["payments live", "deploys live", "support live", "Open disputes 1", "witness", "mirror"][..],
            ),
            (
                "agents",
                &["scraper overstated", "negotiator overstated", "newcomer unproven", "release borne out"],
            ),
            ("decisions?outcome=denied", &["UNPROVEN", "TRUST_BELOW_THRESHOLD"]),
            ("approvals", &["payment.wire in payments", "deploy.production in deploys"]),
            ("shadow", &["PARAMETER_OVER_LIMIT support"]),
        ] {
            eventually(&format!("the page {page:?} says {expected:?}"), async || {
                let words = words(&send(console.get(page)).await.1);
                (expected.iter().all(|it| words.contains(it)) && !words.contains("has not signed"))
                    .then_some(())
            })
            .await;
        }
        let allowed = async || {
            links(&console.page("decisions?outcome=allowed&agent=billing&world=payments").await, "decision?")
        };
        let before = allowed().await;
        eventually("the fleet acts again", async || (allowed().await != before).then_some(())).await;
        seen.push(
            links(&console.page("agents").await, "agent?")
                .into_iter()
                .collect::<std::collections::BTreeSet<_>>(),
        );
    }
    assert_eq!(seen[0], seen[1], "the fleet has other keys after a restart");
}
