use serde_json::{Value, json};

use crate::Desk;

/// A desk with three cases of our own in `vectors`.
fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("vectors/README.md", "about");
    desk.write("vectors/rfc8785-jcs/SOURCE.txt", "ours");
    desk.write("vectors/rfc8785-jcs/input/a.json", r#"{"b": 1.0, "a": 2}"#);
    desk.write("vectors/rfc8785-jcs/output/a.json", r#"{"a":2,"b":1}"#);
    desk.write("vectors/rfc8785-jcs/es6-numbers.txt", "3ff8000000000000,1.5\n");
    desk
}

fn trust_vector(id: &str, expected: f64) -> String {
    let receipts = [("A", 1), ("B", 0)]
        .map(|(issuer, score)| json!({ "issuer_id": issuer, "score": score, "timestamp": 0 }));
    let expected = json!({ "score": expected, "contributing_receipts": 2, "contributing_issuers": 2 });
    json!({ "cases": [{ "id": id, "current_time_ms": 0, "receipts": receipts, "expected": expected }] })
        .to_string()
}

#[test]
fn a_clean_run_gives_a_receipt_that_verifies() {
    let desk = desk();
    let answer = desk.json("conformance vectors --out receipt.json", 0);
    assert_eq!((&answer["passed"], &answer["failed"]), (&json!(3), &json!(0)));
    assert_eq!(answer["receipt"]["spore"]["kind"], "federation.conformance");
    assert_eq!(desk.json("canon receipt.json", 0), answer["receipt"]);
    assert_eq!(desk.json("verify receipt.json", 0)["format"], "dreamnet.receipt.v1");
}

#[test]
fn the_receipts_digest_follows_the_vectors() {
    let desk = desk();
    let digest = || desk.json("conformance vectors", 0)["receipt"]["digest"].take();
    let first = digest();
    assert_eq!(digest(), first);
    desk.write("vectors/rfc8785-jcs/es6-numbers.txt", "4004000000000000,2.5\n");
    assert_ne!(digest(), first);
}

#[test]
fn whatever_is_wrong_unknown_or_empty_fails_and_gives_no_receipt() {
    let cases = [
        ("rfc8785-jcs/es6-numbers.txt", "3ff8000000000000,1.50\n", "expected"),
        ("rfc8785-jcs/input/b.json", "1", "cannot read"),
        ("rfc8785-jcs/other.json", "[]", "unknown file"),
        ("new-format/cases.json", "[]", "unknown folder"),
        ("eip55/SOURCE.txt", "", "no vectors"),
        ("eip55/addresses.json", "[]", "no case"),
        ("eip55/addresses.json", "[", "EOF"),
    ];
    for (file, contents, cause) in cases {
        let desk = desk();
        desk.write(&format!("vectors/{file}"), contents);
        let answer = desk.json("conformance vectors --out receipt.json", 1);
        assert_eq!(
            (&answer["failed"], &answer["receipt"], desk.has("receipt.json")),
            (&json!(1), &Value::Null, false)
        );
        assert!(answer["folders"].to_string().contains(cause), "{answer}");
    }
    assert_eq!(Desk::new().json("conformance .", 1)["passed"], 0);
}

#[test]
fn a_known_divergence_passes_only_as_it_is_known() {
    for (id, expected, status, divergent) in [
        ("ours", 0.5, 0, false),
        ("ours", 0.4, 1, false),
        ("agg-003", 0.4, 0, true),
        ("agg-003", 0.3, 1, false),
    ] {
        let desk = Desk::new();
        desk.write("ttp-aggregation/cases.json", trust_vector(id, expected));
        let answer = desk.json("conformance .", status);
        assert_eq!(answer["folders"]["ttp-aggregation"]["divergences"].is_array(), divergent);
    }
}
