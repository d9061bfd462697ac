use proptest::prelude::*;
use serde_json::Value;
use trustmesh_protocol::{Reason, json, limits};

use crate::{reason, seeded};

fn canon(text: &str) -> String {
    json::canonicalize(text.as_bytes()).unwrap()
}

#[track_caller]
fn assert_refused(text: &str, because: &str) {
    let refusal = json::canonicalize(text.as_bytes()).expect_err(text);
    assert_eq!(refusal.reason, Reason::JsonInvalid, "{text}");
    assert!(refusal.message.contains(because), "{text}: {refusal}");
}

#[test]
fn keys_that_look_like_numbers_sort_as_text() {
    assert_eq!(canon(r#"{"2":4,"10":3}"#), r#"{"10":3,"2":4}"#);
    assert_eq!(canon(r#"[{"b":{"9":0,"":1,"-1":2},"B":3}]"#), r#"[{"B":3,"b":{"":1,"-1":2,"9":0}}]"#);
}

#[test]
fn keys_sort_by_utf16_unit() {
    for prefix in ["", "a", "é"] {
        let (emoji, ligature) = (format!("\"{prefix}\u{1f600}\":1"), format!("\"{prefix}\u{fb33}\":2"));
        let sorted = format!("{{{emoji},{ligature}}}");
        assert_eq!(canon(&format!("{{{ligature},{emoji}}}")), sorted);
        assert_eq!(canon(&sorted), sorted);
    }
}

#[test]
fn keys_sort_by_what_they_say_and_not_by_their_escapes() {
    assert_eq!(canon(r#"{"A":1,"\n":2,"\"":3}"#), r#"{"\n":2,"\"":3,"A":1}"#);
}

#[test]
fn numbers_print_as_in_javascript() {
    assert_eq!(canon("[10.0, 1E2, -0, 1e21, 1e-7]"), "[10,100,0,1e+21,1e-7]");
    assert_eq!(canon("[-0.0, 0e9, 1e20, 1e-6, 1e-999, 0.10]"), "[0,0,100000000000000000000,0.000001,0,0.1]");
}

#[test]
fn a_long_decimal_is_read_as_the_nearest_double() {
    let text = "1.5777777777770001";
    assert_eq!(json::parse::<f64>(text.as_bytes()).unwrap(), text.parse::<f64>().unwrap());
    assert_eq!(canon("9007199254740993.0000001"), "9007199254740994");
}

#[test]
fn an_integer_that_would_change_is_refused() {
    for text in ["9007199254740993", "-9007199254740993", "[9223372036854775808]", "18446744073709551615"] {
        assert_refused(text, "would become");
    }
    for text in ["9007199254740991", "9007199254740992", "-9007199254740994", "9223372036854776000"] {
        assert_eq!(canon(text), text);
    }
}

#[test]
fn a_number_that_is_not_finite_is_refused() {
    for text in ["1e999", "-1e999", r#"{"a":[1.8e308]}"#, &"9".repeat(400)] {
        assert_refused(text, "not finite");
    }
    for text in ["NaN", "Infinity", "-Infinity"] {
        assert_refused(text, "expected");
    }
}

#[test]
fn a_lone_surrogate_is_refused() {
    for text in
        [r"\ud800", r"\udfff", r"\ud800a", r"\ud800\n", r"\ud800\u0041", r"\udc00\ud800", r"\ud800\ud800"]
    {
        assert_refused(&format!("\"{text}\""), "lone surrogate");
        assert_refused(&format!("{{\"{text}\":1}}"), "lone surrogate");
    }
    assert_eq!(reason(json::canonicalize(b"\"\xed\xa0\x80\"")), Some(Reason::JsonInvalid));
    assert_eq!(canon(r#""\uD83D\ude00""#), "\"\u{1f600}\"");
}

#[test]
fn a_repeated_key_is_refused_at_any_depth() {
    let objects = [
        r#"{"a":1,"a":2}"#,
        r#"{"a":1,"\u0061":2}"#,
        r#"{"a":1,"b":2,"a":1}"#,
        r#"{"😀":1,"\ud83d\ude00":2}"#,
    ];
    for object in objects {
        for depth in [0, 1, 31] {
            assert_refused(
                &format!("{}{object}{}", r#"{"x":["#.repeat(depth), "]}".repeat(depth)),
                "repeated",
            );
        }
    }
    canon(r#"{"a":{"a":1},"b":[{"a":1},{"a":1}]}"#);
}

#[test]
fn strings_keep_only_the_escapes_that_they_need() {
    assert_eq!(
        canon(r#""\u0000\u001F\u0008\u000a\/\u00e9\u007f\u2028""#),
        "\"\\u0000\\u001f\\b\\n/é\u{7f}\u{2028}\""
    );
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    assert_eq!(canon("\u{feff}{\r\n\t\"b\": 1,\r\n\t\"a\": 2\r\n}\r\n"), r#"{"a":2,"b":1}"#);
}

#[test]
fn what_is_not_json_is_refused_with_its_place() {
    let numbers = ["01", "1.", ".5", "+1", "1e", "-", "0x1"];
    let others = [
        "",
        "[1,]",
        "{\"a\":1,}",
        "{a:1}",
        "'a'",
        "1 2",
        "tru",
        "\"a",
        "\"\t\"",
        r#""\x""#,
        r#""\u12é""#,
        "//\n1",
    ];
    for text in numbers.into_iter().chain(others) {
        assert_refused(text, "line 1");
    }
    assert_refused("{\n  \"é\": ?\n}", "line 2, column 8");
}

#[test]
fn nesting_stops_at_its_limit() {
    for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
        let nested =
            |depth| json::canonicalize(format!("{}1{}", open.repeat(depth), close.repeat(depth)).as_bytes());
        assert_eq!(reason(nested(limits::NESTING)), None);
        assert_eq!(reason(nested(limits::NESTING + 1)), Some(Reason::LimitExceeded));
        assert_eq!(reason(nested(100_000)), Some(Reason::LimitExceeded));
    }
}

#[test]
fn an_object_cannot_pass_for_a_number() {
    let text = br#"{"amount":{"$serde_json::private::RawValue":"10"}}"#;
    assert_eq!(serde_json::from_slice::<Value>(text).unwrap()["amount"], 10);
    assert_eq!(reason(json::parse::<Value>(text)), Some(Reason::JsonInvalid));
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = || prop::collection::vec(any::<char>(), 0..20).prop_map(String::from_iter);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        any::<u64>().prop_map(|bits| Value::from(f64::from_bits(bits))),
        (-1e22..1e22).prop_map(|number: f64| Value::from(number)),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 6, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

/// RFC 8785 as its text reads, over a parsed value.
fn naive(value: &Value) -> String {
    match value {
        Value::Number(number) => json::number(number.as_f64().unwrap()).unwrap(),
        Value::Array(items) => format!("[{}]", items.iter().map(naive).collect::<Vec<_>>().join(",")),
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(key, _)| key.encode_utf16().collect::<Vec<_>>());
            let members =
                members.iter().map(|(key, value)| format!("{}:{}", Value::from(key.as_str()), naive(value)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
        _ => value.to_string(),
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn canonical_form_is_that_of_a_naive_writer_and_is_its_own(value in any_json()) {
        let canonical = canon(&format!("{value:#}"));
        prop_assert_eq!(&canonical, &naive(&value));
        prop_assert_eq!(&canon(&canonical), &canonical);
    }
}
