use serde_json::{Value, json};

use crate::Desk;

const NOW: i64 = 1_800_000_000_000;

fn receipt(issuer: &str, score: f64, age_s: i64) -> Value {
    json!({ "issuer_id": issuer, "score": score, "timestamp": NOW - age_s * 1000, "note": "ignored" })
}

fn score(receipts: &[Value], params: Value, options: &str, status: i32) -> Value {
    let desk = Desk::new();
    desk.write(
        "stdin",
        json!({ "current_time_ms": NOW, "receipts": receipts, "params": params, "id": 1 }).to_string(),
    );
    desk.json(&format!("score - {options}"), status)
}

#[test]
fn one_loud_issuer_carries_ttp_v1_but_not_trust() {
    let receipts =
        [vec![receipt("A", 1.0, 0); 50], vec![receipt("B", 0.2, 0), receipt("C", 0.2, 0)]].concat();
    let trust = score(&receipts, Value::Null, "", 0);
    assert_eq!(
        [&trust["score"], &trust["contributing_receipts"], &trust["contributing_issuers"]],
        [&json!(0.4667), &json!(52), &json!(3)]
    );
    assert_eq!(score(&receipts, Value::Null, "--model ttp-v1", 0)["score"], 0.9008);
    assert_eq!(score(&receipts, json!({ "max_issuer_weight": 1 }), "--model ttp-v1", 0)["score"], 0.9547);
}

#[test]
fn the_file_may_set_the_window_and_the_weights() {
    let receipts = [receipt("A", 1.0, 0), receipt("A", 0.0, 400)];
    assert_eq!(score(&receipts, json!({}), "", 0)["score"], 1.0);
    assert_eq!(score(&receipts, json!({ "receipt_window_s": 1000 }), "", 0)["score"], 0.5714);
    let params =
        json!({ "receipt_window_s": 400, "decay_half_life_s": 200, "negative_weight_multiplier": 1 });
    assert_eq!(score(&receipts, params, "", 0)["score"], 0.8);
}

#[test]
fn no_evidence_is_an_error_and_never_a_score() {
    for receipts in [vec![], vec![receipt("A", 1.0, 301)]] {
        let answer = score(&receipts, Value::Null, "", 1);
        assert_eq!((&answer["error"], answer.get("score")), (&json!("INSUFFICIENT_TRUST_DATA"), None));
    }
}

#[test]
fn a_value_that_is_missing_or_out_of_range_is_named() {
    let good = || receipt("A", 1.0, 0);
    let cases = [
        (receipt("A", 90.0, 0), Value::Null, "`score`"),
        (json!({ "issuer_id": "A", "score": 1 }), Value::Null, "`timestamp`"),
        (json!({ "issuer_id": "A", "score": "1", "timestamp": NOW }), Value::Null, "`receipts[0].score`"),
        (json!({ "issuer_id": "A", "score": 1, "timestamp": NOW / 1000 }), Value::Null, "milliseconds"),
        (good(), json!({ "receipt_window_s": 86_401 }), "`receipt_window_s`"),
        (good(), json!({ "decay_half_life_s": 0 }), "`decay_half_life_s`"),
        (good(), json!({ "negative_weight_multiplier": -1 }), "`negative_weight_multiplier`"),
        (good(), json!({ "max_issuer_weight": 0 }), "`max_issuer_weight`"),
    ];
    for (receipt, params, field) in cases {
        let answer = score(&[receipt], params, "", 1);
        assert!(
            answer["error"].is_string() && answer["message"].as_str().unwrap().contains(field),
            "{answer}"
        );
    }
}
