use serde_json::{Value, json};
use trustmesh_protocol::{
    Citation, Duration, Entry, Reason, Refusal, Result, Score, Signed, Timestamp, Verified,
    documents::{Event, Receipt, Registration, Suspension, WorldRecord},
    json, limits,
};

use crate::{reason, samples::*};

fn read(document: &Value) -> Result<Verified<Entry>> {
    Verified::parse(&bytes(document))
}

pub fn world_record() -> WorldRecord {
    let record = json!({
        "worldId": "w1", "slug": "payments", "name": "Payments", "category": "payments", "version": 1,
        "endpoint": "https://payments.example", "agentCardUrl": "",
        "operator": stranger().did(), "worldKey": issuer().did(),
    });
    serde_json::from_value(record).unwrap()
}

#[test]
fn signing_gives_the_bytes_that_an_outside_signer_gets() {
    let outside = receipt(json!({ "taskId": "t", "value": 2.5, "metadata": { "signature": "inner" } }));
    let body = Signed::<Receipt>::parse(&bytes(&outside)).unwrap().body().clone();
    let ours = Signed::sign(&issuer(), NOW, "1", MESH, body).unwrap();
    assert_eq!(ours.bytes(), json::to_canonical(&outside).unwrap().as_bytes());
    ours.verify().unwrap();
}

#[test]
fn any_spelling_is_the_same_document() {
    let document = receipt(json!({ "taskId": "é", "observations": 10 }));
    let respelt = format!("\u{feff}{document:#}\n").replace('é', "\\u00E9").replace(": 10", ": 1.0e1");
    let respelt = Verified::<Receipt>::parse(respelt.replace('\n', "\r\n").as_bytes()).unwrap();
    assert_eq!((respelt.leaf_hash(), respelt.observations), (leaf(&document), Some(10)));
}

#[test]
fn a_nul_in_text_is_kept_whole() {
    let document = receipt(json!({ "id": "a\0b", "taskId": "\0", "metadata": { "\0": "\0" } }));
    let stored = Verified::<Receipt>::parse(&bytes(&document)).unwrap().bytes().clone();
    let again = Verified::<Receipt>::parse(&stored).unwrap();
    assert_eq!((&*again.header().id, again.task_id.as_deref()), ("a\0b", Some("\0")));
    assert!(!stored.contains(&0));
}

#[test]
fn free_form_json_is_read_as_it_is_written() {
    let key = "$serde_json::private::RawValue";
    let plain = json!([null, true, -1, 2, 0.5, 1e21, "é\n", {}]);
    for odd in [json!({ key: 1 }), json!({ key: "5" }), json!([{ key: "{}", "z": plain }])] {
        let document = receipt(json!({ "metadata": { key: odd, "a": odd } }));
        let read = Verified::<Receipt>::parse(&bytes(&document)).unwrap();
        assert_eq!(json!(read.metadata), document["metadata"]);
        assert_eq!(json!(*read), document);
        assert_eq!(read.bytes(), json::to_canonical(&document).unwrap().as_bytes());

        let world = "payments".parse().unwrap();
        let event = Event { world, sequence: 1, kind: "odd".into(), to: None, data: odd.clone() };
        let signed = Signed::sign_passing(&issuer(), NOW, event).unwrap();
        assert_eq!(Verified::<Event>::parse(signed.bytes()).unwrap().data, odd);
    }
}

#[test]
fn the_signature_covers_every_field() {
    let changes = json!({
        "id": "2", "issuer": stranger().did(), "issuedAt": "2027-01-02T09:00:00.000Z", "subject": stranger().did(),
        "type": "world-attestation", "category": "other", "outcome": "partial", "score": 0.5, "metadata": {},
    });
    for (field, value) in changes.as_object().unwrap() {
        let changed = with(receipt(json!({})), json!({ field: value }));
        assert_eq!(reason(read(&changed)), Some(Reason::SignatureInvalid), "{field}");
    }
}

#[test]
fn an_unknown_schema_is_refused_whatever_else_it_holds() {
    for schema in ["trustmesh.receipt.v2", "trustmesh.login.v1", ""] {
        assert_eq!(reason(read(&json!({ "schema": schema }))), Some(Reason::SchemaUnsupported));
    }
}

#[test]
fn a_field_that_is_unknown_missing_or_out_of_range_is_named() {
    let cases = json!([
        ["extra", 1], ["mesh", MESH], ["world", "payments"], ["id", null], ["id", ""], ["id", "é".repeat(129)],
        ["id", 1], ["subject", null], ["subject", "bob"], ["issuedAt", "2027-01-02"], ["type", "Attestation"],
        ["category", "Upper"], ["category", ""], ["category", "a".repeat(65)], ["outcome", "won"],
        ["score", 1.0001], ["score", -0.1], ["score", "1"], ["observations", 0], ["observations", 101],
        ["observations", 1.5], ["participantCount", 0], ["value", -1], ["dimensions", { "quality": 101 }],
        ["expiresAt", 0], ["metadata", []],
    ]);
    for (field, value) in serde_json::from_value::<Vec<(String, Value)>>(cases).unwrap() {
        let refusal = read(&receipt(json!({ &field: value }))).expect_err(&field);
        assert_eq!(refusal.reason, Reason::DocumentInvalid, "{refusal}");
        assert!(refusal.message.contains(&format!("`{field}`")), "{field}: {refusal}");
    }
}

#[test]
fn the_ends_of_each_range_are_inside_it() {
    let low = json!({ "score": 0, "observations": 1, "value": 0, "dimensions": { "q": 0 }, "category": "a" });
    let high = json!({ "id": "é".repeat(128), "observations": 100, "dimensions": { "q": 100 }, "category": "a".repeat(64) });
    read(&receipt(low)).unwrap();
    read(&receipt(high)).unwrap();
}

#[test]
fn a_size_limit_counts_canonical_bytes_and_is_exact() {
    let padded = |length: usize| receipt(json!({ "taskId": "x".repeat(length) }));
    let room = limits::RECEIPT_BYTES - bytes(&padded(0)).len();
    Verified::<Receipt>::parse(format!("{:#}", padded(room)).as_bytes()).unwrap();
    assert_eq!(reason(read(&padded(room + 1))), Some(Reason::LimitExceeded));

    let suspension = |length: usize| {
        let body =
            Suspension { key: Some(agent().did()), wallet: None, suspended: true, note: "x".repeat(length) };
        Signed::sign(&issuer(), NOW, "1", MESH, body)
    };
    let room = limits::DOCUMENT_BYTES - suspension(0).unwrap().bytes().len();
    Verified::<Entry>::parse(suspension(room).unwrap().bytes()).unwrap();
    assert!(suspension(room + 1).unwrap_err().message.contains("65535"));
}

#[test]
fn a_countersignature_needs_a_good_signature_inside() {
    let record = Signed::sign(&issuer(), NOW, "1", MESH, world_record()).unwrap();
    let registration = sign_body(&stranger(), Registration { record });
    read(&registration).unwrap();

    let mut moved = registration.clone();
    moved["record"]["endpoint"] = json!("https://elsewhere.example");
    assert_eq!(reason(read(&sign(&stranger(), moved))), Some(Reason::SignatureInvalid));
    assert_eq!(reason(read(&sign(&agent(), registration.clone()))), Some(Reason::DocumentInvalid));
    let replayed = sign(&stranger(), with(registration, json!({ "mesh": "other.example" })));
    assert_eq!(reason(read(&replayed)), Some(Reason::MeshMismatch));
}

#[test]
fn times_are_rfc_3339_and_nothing_looser() {
    for text in ["2027-01-02T09:00:00Z", "2027-01-02t09:00:00.000400z", "2027-01-02T10:30:00+01:30"] {
        assert_eq!(text.parse(), Ok(NOW), "{text}");
    }
    let loose = [
        "2027-01-02",
        "2027-01-02 09:00:00Z",
        "2027-01-02T09:00Z",
        "20270102T090000Z",
        "2027-01-02T10:00:00+01",
    ];
    for text in loose {
        assert!(text.parse::<Timestamp>().is_err() && Timestamp::from_typed(text).is_ok(), "{text}");
    }
    for text in ["2027-01-02T09:00:00", "2027-02-30T09:00:00Z", "01/02/2027", ""] {
        assert!(text.parse::<Timestamp>().is_err() && Timestamp::from_typed(text).is_err(), "{text}");
    }
}

#[test]
fn a_time_or_a_span_that_could_not_be_written_again_is_refused() {
    assert!("0000-01-01T00:00:00Z".parse::<Timestamp>().is_ok());
    assert!("0000-01-01T00:00:00+00:01".parse::<Timestamp>().is_err());
    assert!("1d 175307616h".parse::<Duration>().is_err());
}

#[test]
fn spans_and_scores_read_back_as_they_print() {
    for span in [Duration::from_millis(1500), Duration::minutes(90), Duration::days(7), Duration::seconds(-5)]
    {
        assert_eq!(span.to_string().parse(), Ok(span));
    }
    for step in 0..=10_000 {
        let score = Score::nearest(f64::from(step) / 1e4);
        assert_eq!(json::parse(score.to_string().as_bytes()), Ok(score));
    }
}

#[test]
fn a_refusal_stays_short_whatever_it_quotes() {
    let refusal = Refusal::new(Reason::ArgumentInvalid, format!("start {} end", "é".repeat(100_000)));
    assert!(refusal.message.len() <= 1200 && refusal.message.ends_with(" end"));
}

#[test]
fn a_citation_is_no_part_of_a_refusal_that_is_logged() {
    let cited = Refusal::new(Reason::Unproven, "no").citing(Some(Citation { index: 7, id: "d".into() }));
    assert_eq!(json::to_canonical(&cited).unwrap(), r#"{"message":"no","reason":"UNPROVEN"}"#);
    let claimed = br#"{"decision":{"id":"d","index":7},"message":"no","reason":"UNPROVEN"}"#;
    assert_eq!(reason(json::parse::<Refusal>(claimed)), Some(Reason::DocumentInvalid));
}
