//! The largest package, and those past a limit.

use trustmesh_api::disclosure::VerifyDisclosureRequest;
use trustmesh_protocol::{
    Reason::*,
    documents::Receipt,
    limits::{BATCH_ITEMS, DISCLOSURE_BYTES, DISCLOSURE_RECEIPTS},
};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_full_package_has_the_bad_receipts_and_gets_through_and_a_larger_one_does_not() {
    let meshes = Meshes::start().await;
    let _world = meshes.away.world(&gated("guild", Some("strict"))).await;
    // The three oldest: by age alone, all would be left out.
    let agent = meshes.traveller(&[0.0, 1.0, 0.25]).await;
    for _ in 0..DISCLOSURE_RECEIPTS / BATCH_ITEMS {
        let sign =
            |_| meshes.issuer.sign(attestation(agent.home.did(), "craft", 0.9)).unwrap().into_parts().0;
        let logged = meshes.issuer.append((0..BATCH_ITEMS).map(sign).collect()).await.unwrap();
        assert!(logged.iter().all(Result::is_ok));
    }
    let newest = meshes.issuer.issue(attestation(agent.home.did(), "craft", 0.95)).await.unwrap();

    let package = agent.home.disclose(&agent.audience("guild")).await.unwrap();
    let (package, mut record) = package.into_parts();
    let score = |at: usize| Signed::<Receipt>::parse(record.receipts[at].get().as_bytes()).unwrap().score;
    assert_eq!([0, 1, 2, DISCLOSURE_RECEIPTS - 1].map(score), [0.0, 0.25, 0.9, 0.95]);
    let indexes = [2, DISCLOSURE_RECEIPTS - 1].map(|at| record.proofs[at].leaf_index);
    assert_eq!(indexes, [newest + 3 - DISCLOSURE_RECEIPTS as u64, newest]);
    assert!(package.len() > 4 << 20, "it should be past gRPC's default limit");

    let verify = async |package| {
        let (log_keys, audience) = (vec![agent.home.log_key().to_string()], agent.audience("guild"));
        let request = VerifyDisclosureRequest { package, log_keys, audience, with_receipts: true };
        agent.away.rpc().verify_disclosure(request).await
    };
    let found = verify(package.clone()).await.unwrap();
    assert_eq!((found.kept as usize, found.receipts.len()), (DISCLOSURE_RECEIPTS, DISCLOSURE_RECEIPTS));
    assert_eq!((found.complete_in, found.warnings), (agent.home.log_key().to_string(), vec![]));
    let joined = agent.bring("guild", package.clone()).await.is(Ok(()), &[]);
    assert_eq!(joined.measured().1 as usize, DISCLOSURE_RECEIPTS);

    // A package past a limit cannot be signed, and is refused before its signature is looked at.
    record.receipts.push(record.receipts[0].clone());
    assert_eq!(reason(agent.home.sign(record).map(drop)), LimitExceeded);
    let text = str::from_utf8(&package).unwrap();
    let padded = |size: usize| Bytes::from([&package[..], &vec![b' '; size - package.len()]].concat());
    let oversized = [
        text.replacen(r#""receipts":["#, r#""receipts":[0,"#, 1).into(),
        text.replacen(r#""proofs":["#, r#""proofs":[0,"#, 1).into(),
        format!(r#"{{"receipts":[{}0]}}"#, "0,".repeat(DISCLOSURE_BYTES / 4)).into(),
        padded(DISCLOSURE_BYTES + 1),
        padded(2 * DISCLOSURE_BYTES),
    ];
    for (case, package) in oversized.into_iter().enumerate() {
        assert_eq!(reason(verify(package.clone()).await), LimitExceeded, "case {case}");
        assert_eq!(reason(agent.away.join_with("guild", package).await), LimitExceeded, "case {case}");
    }
}
