//! How soon a package that is just past a limit is refused.

use anyhow::{Result, ensure};
use bytes::Bytes;
use serde_json::{Value, json};
use trustmesh_api::disclosure::VerifyDisclosureRequest;
use trustmesh_protocol::{
    Key, Reason,
    limits::{DISCLOSURE_BYTES, DISCLOSURE_RECEIPTS},
};

use super::{fleet::Fleet, meter::Latencies, world::WORLD};

const RUNS: usize = 11;

/// The median milliseconds, from the client's first step, on each RPC that takes a package.
pub async fn refusals(fleet: &Fleet) -> Result<Value> {
    let agent = &fleet.admin.with_key(Key::generate());
    fleet.send(fleet.sign(vec![(agent.did(), 0.9)], 1)?).await?;
    let one = agent.disclose(agent.mesh()).await?.into_parts().1;
    // The worst case: the proofs come first, so the receipt too many is the last thing to arrive.
    let many = json!({
        "proofs": vec![&one.proofs[0]; DISCLOSURE_RECEIPTS],
        "receipts": vec![&one.receipts[0]; DISCLOSURE_RECEIPTS + 1],
    });
    let packages = [("bytes", vec![b' '; DISCLOSURE_BYTES + 1]), ("receipts", serde_json::to_vec(&many)?)];

    let mut figures = json!({});
    for (limit, package) in packages {
        let package = &Bytes::from(package);
        let refused = |reason: Option<Reason>| {
            ensure!(reason == Some(Reason::LimitExceeded), "a package of too many {limit} got {reason:?}");
            Ok(())
        };
        let join =
            |_| async { refused(agent.join_with(WORLD, package.clone()).await.err().map(|it| it.reason)) };
        let verify = |_| async {
            let request = VerifyDisclosureRequest { package: package.clone(), ..Default::default() };
            refused(agent.rpc().verify_disclosure(request).await.err().map(|it| it.reason))
        };
        figures[limit] = json!({
            "join_ms": Latencies::timing(RUNS, join).await?.ms(0.5),
            "verify_ms": Latencies::timing(RUNS, verify).await?.ms(0.5),
        });
    }
    Ok(figures)
}
