//! Verifying documents over gRPC.

use serde_json::{Value, json};
use trustmesh_api::disclosure::VerifyDocumentRequest as Request;
use trustmesh_protocol::{Duration, Key, Reason::*, Verified, limits, note::VerifierKey, spore};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn any_document_is_verified_against_all_that_is_given() {
    let mesh = Mesh::start().await;
    let (issuer, agent) = (mesh.issuer("craft").await, mesh.stranger());
    let verify = async |request: Request| agent.rpc().verify_document(request).await;
    let of = |document: &[u8]| Request { document: Bytes::copy_from_slice(document), ..Default::default() };
    let of_json = |document: &Value| of(document.to_string().as_bytes());
    let index = issuer.issue(attestation(agent.did(), "craft", 1.0)).await.unwrap();
    let (receipt, proof) = entry_at(&agent, index).await;

    let proven = Request { proof, key: issuer.did().to_string(), ..of(&receipt) };
    let found = verify(proven.clone()).await.unwrap();
    assert_eq!(found.checked, ["integrity", "authorship", "inclusion"]);
    assert_eq!((found.signer, found.logged.unwrap().index), (issuer.did().to_string(), index));

    let export = spore::export(&Verified::parse(&receipt).unwrap()).unwrap();
    let mut unsigned = json!(export.receipt);
    let found = verify(Request { subject: receipt.clone(), ..of_json(&unsigned) }).await.unwrap();
    assert_eq!((&*found.format, &*found.signer), ("receipt.v1", ""));
    assert_eq!(found.checked, ["integrity", "subject"]);

    let sealed =
        spore::seal(&export, agent.key(), "did:example:them", agent.now(), Duration::hours(1)).unwrap();
    let sealed = Request { audience: "did:example:them".to_owned(), ..of(sealed.as_bytes()) };
    assert_eq!(verify(sealed.clone()).await.unwrap().signer, agent.did().to_string());

    let package = agent.disclose("elsewhere").await.unwrap().into_parts().1;
    let package = agent.sign(Disclosure { statement: None, ..package }).unwrap();
    let found = verify(of(package.bytes())).await.unwrap();
    assert_eq!((found.kept, &*found.warnings[0].reason), (Some(1), "DISCLOSURE_INCOMPLETE"));

    let other_log = VerifierKey::new(agent.mesh(), Key::generate().did()).unwrap().to_string();
    let refused = [
        (Request { log_keys: vec![other_log], ..proven.clone() }, CheckpointInvalid),
        (Request { key: agent.did().to_string(), ..proven.clone() }, SignatureInvalid),
        (Request { document: package.bytes().clone(), key: String::new(), ..proven }, MerkleProofInvalid),
        (Request { subject: "{}".into(), ..of_json(&unsigned) }, DocumentInvalid),
        (Request { key: issuer.did().to_string(), ..of_json(&unsigned) }, SignatureInvalid),
        (Request { audience: "did:example:us".to_owned(), ..sealed.clone() }, DocumentInvalid),
        (Request { at: (agent.now() + Duration::hours(2)).to_string(), ..sealed }, DocumentExpired),
        (of(&vec![b' '; limits::DISCLOSURE_BYTES + 1]), LimitExceeded),
        (of(b""), JsonInvalid),
    ];
    for (case, (request, expected)) in refused.into_iter().enumerate() {
        assert_eq!(reason(verify(request).await), expected, "case {case}");
    }
    unsigned["issuerId"] = json!("did:example:other");
    assert_eq!(reason(verify(of_json(&unsigned)).await), DocumentInvalid);
    unsigned["schemaVersion"] = json!("receipt.v2");
    assert_eq!(reason(verify(of_json(&unsigned)).await), SchemaUnsupported);
}
