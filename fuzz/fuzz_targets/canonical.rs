//! Canonical form is its own canonical form, and says what the input said to another reader.

#![no_main]

use serde_json::Value;
use trustmesh_protocol::json;

fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(canonical) = json::canonicalize(input) else { return };
    assert_eq!(json::canonicalize(canonical.as_bytes()).as_ref(), Ok(&canonical));
    if let Ok(ours) = json::parse::<Value>(input) {
        let theirs = serde_json::from_str(json::decode(input).unwrap()).expect("we took what is not JSON");
        assert!(same(&ours, &theirs));
    }
});
