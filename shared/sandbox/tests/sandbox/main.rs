//! The sandbox, as programs in both languages meet it.

#![allow(clippy::unwrap_used)]

mod budgets;
mod idioms;
mod isolation;

use serde_json::Value;
use trustmesh_sandbox::{Language, Run};

/// Calls `solve` once, with no arguments.
fn run(language: Language, source: &str) -> Run {
    trustmesh_sandbox::run(language, source, &[&[]]).unwrap()
}

#[track_caller]
fn value(language: Language, source: &str) -> Value {
    match run(language, source) {
        Run { mut outcomes, halt: None, .. } => outcomes.remove(0).unwrap(),
        run => panic!("{source}\n{run:?}"),
    }
}

#[track_caller]
fn error(language: Language, source: &str) -> String {
    match run(language, source) {
        Run { mut outcomes, halt: None, .. } => outcomes.remove(0).unwrap_err(),
        run => panic!("{source}\n{run:?}"),
    }
}
