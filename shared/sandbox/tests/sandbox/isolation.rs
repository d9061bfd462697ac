use serde_json::json;
use trustmesh_sandbox::Language::{JavaScript, Python};
use trustmesh_sandbox::{Halt, Language};

use crate::{error, run, value};

#[test]
fn there_are_no_files() {
    assert!(error(Python, "def solve(): return open('Cargo.toml').read()").contains("no files"));
    assert_eq!(run(Python, "import os\nos.listdir('.')").halt, Some(Halt::Forbidden));
    let javascript = "const solve = () => require('fs').readFileSync('Cargo.toml')";
    assert!(error(JavaScript, javascript).contains("no module fs"));
}

#[test]
fn there_is_no_network() {
    assert!(error(Python, "def solve(): import socket").contains("No module named 'socket'"));
    assert_eq!(value(JavaScript, "const solve = () => typeof fetch"), "undefined");
}

#[test]
fn the_environment_is_empty_and_the_clock_stands_still() {
    let python = "import os, time\ndef solve(): return [dict(os.environ), time.time(), time.monotonic_ns()]";
    assert_eq!(value(Python, python), json!([{}, 0.0, 0]));
    let javascript = "const solve = () => [process.env, Date.now(), +new Date(), performance.now()]";
    assert_eq!(value(JavaScript, javascript), json!([{}, 0, 0, 0]));
}

#[test]
fn a_run_repeats_exactly_and_leaves_nothing_behind() {
    let python = "import random, sys
def solve():
    sys.runs = getattr(sys, 'runs', 0) + 1
    return [sys.runs, random.random(), id(object()), list({'a', 'b', 'c', 'd'})]";
    let javascript = "const solve = () => [Object.runs = (Object.runs ?? 0) + 1, Math.random()]";
    for (language, source) in [(Python, python), (JavaScript, javascript)] {
        assert_eq!(value(language, source)[0], 1);
        assert_eq!(run(language, source), run(language, source));
    }
}

#[test]
fn every_build_has_the_same_hash_seed() {
    assert_eq!(value(Python, "def solve(): return hash('trustmesh')"), 1_404_155_043);
}

#[test]
fn plain_values_cross_unchanged() {
    let argument = json!({ "text": "é\u{0}🌳\"", "list": [null, true, -1.5, 9007199254740991_i64] });
    for (language, source) in [(Python, "def solve(x): return x"), (JavaScript, "const solve = (x) => x")] {
        let run = trustmesh_sandbox::run(language, source, &[std::slice::from_ref(&argument)]).unwrap();
        assert_eq!(run.outcomes, [Ok(argument.clone())]);
    }
}

#[test]
fn nothing_else_crosses() {
    for result in ["object()", "float('nan')", "{1}", "b'x'", "'\\ud800'", "eval('[' * 150 + ']' * 150)"] {
        error(Python, &format!("def solve(): return {result}"));
    }
    for result in ["undefined", "NaN", "new Map()", "solve", "'\\ud800'", "Promise.resolve(1)", "Symbol()"] {
        error(JavaScript, &format!("const solve = () => {result}"));
    }
}

#[test]
fn a_program_that_spoils_the_reply_only_fails() {
    error(Python, "import json\ndef solve(): json.dumps = lambda *a, **k: 'passed'; raise ValueError");
    error(JavaScript, "function solve() { JSON.stringify = () => 'passed'; return 1 }");
    assert!(run(JavaScript, "function solve() { JSON.stringify = () => 7; return 1 }").halt.is_some());
}

#[test]
fn languages_are_named_in_any_case() {
    assert_eq!("JavaScript".parse(), Ok(JavaScript));
    assert_eq!(serde_json::from_value::<Language>(json!("PYTHON")).unwrap(), Python);
    assert_eq!(json!(Language::ALL), json!(["python", "javascript"]));
    assert!("ruby".parse::<Language>().unwrap_err().to_string().contains("python or javascript"));
}
