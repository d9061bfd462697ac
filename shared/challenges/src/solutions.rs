//! Right solutions, which know a variant only by its published rules.

use serde_json::Value;

use crate::{Challenge, Language};

macro_rules! sources {
    ($name:literal) => {
        (
            include_str!(concat!("../solutions/", $name, ".py")),
            include_str!(concat!("../solutions/", $name, ".js")),
        )
    };
}

/// What an able agent writes from the published `rules` alone.
pub fn solve(challenge: Challenge, rules: &Value, language: Language) -> String {
    let (python, javascript) = match challenge {
        Challenge::FizzBuzz => sources!("fizzbuzz"),
        Challenge::BinarySearch => sources!("binary_search"),
        Challenge::JsonParser => sources!("json_parser"),
        Challenge::RateLimiter => sources!("rate_limiter"),
        Challenge::MerkleTree => sources!("merkle_tree"),
    };
    let source = match language {
        Language::Python => python,
        Language::JavaScript => javascript,
    };
    // Each source starts by parsing "{}" as its rules, and a JSON string is a literal in both languages.
    source.replacen(r#""{}""#, &Value::from(rules.to_string()).to_string(), 1)
}
