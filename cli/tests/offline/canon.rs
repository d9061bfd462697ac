use crate::Desk;

#[test]
fn the_output_is_exactly_the_canonical_bytes() {
    let desk = Desk::new();
    desk.write("stdin", "\u{feff}{\r\n \"2\": 10.0,\r\n \"10\": \"\\u007f\\u202e\"\r\n}\r\n");
    for line in ["canon", "canon -", "canon stdin", "canon --json"] {
        let answer = desk.run(line);
        assert_eq!((answer.status, &*answer.out), (0, "{\"10\":\"\u{7f}\u{202e}\",\"2\":10}"));
    }
}

#[test]
fn json_that_readers_could_differ_on_is_refused_with_the_reason() {
    let desk = Desk::new();
    for text in ["", "9007199254740993", "1e999", r#""\ud800""#, r#"{"a":1,"\u0061":2}"#] {
        desk.write("stdin", text);
        let answer = desk.run("canon");
        assert!(
            answer.status == 1 && answer.out.is_empty() && answer.err.contains("JSON_INVALID"),
            "{answer:?}"
        );
        assert_eq!(desk.json("canon", 1)["reason"], "JSON_INVALID");
    }
}
