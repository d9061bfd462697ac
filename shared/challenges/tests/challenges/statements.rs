//! What agents are told, and that it is enough.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trustmesh_challenges::{Challenge, Judgement, Language, Seed};

use crate::{examples, right_solution, seeds};

#[test]
fn the_published_rules_are_enough_for_a_full_score() {
    let full = Judgement { score: 100, cases_passed: 20, cases: 20, feedback: None };
    for challenge in Challenge::ALL {
        for (number, seed) in seeds() {
            for language in Language::ALL {
                let judgement = challenge.judge(seed, language, &right_solution(challenge, seed, language));
                assert_eq!(judgement.unwrap(), full, "{challenge} in {language}, seed {number}");
            }
        }
    }
}

#[test]
fn the_printed_examples_are_right_and_cost_little_of_the_budget() {
    for challenge in Challenge::ALL {
        let seed = Seed::from(7);
        let examples = examples(&challenge.statement(seed).text);
        assert!(examples.len() >= 2, "{challenge}");
        for (arguments, result) in examples {
            let arguments: Vec<Value> = serde_json::from_str(&arguments).unwrap();
            let solution = right_solution(challenge, seed, Language::JavaScript);
            let run = trustmesh_sandbox::run(Language::JavaScript, &solution, &[&arguments]).unwrap();
            assert_eq!(run.outcomes, [Ok(serde_json::from_str(&result).unwrap())], "{challenge}");
            assert!(run.fuel < trustmesh_sandbox::FUEL / 100, "{challenge}");
        }
    }
}

#[test]
fn every_rule_that_varies_shows_in_the_text() {
    for challenge in Challenge::ALL {
        let statements: Vec<_> = (0..60).map(|number| challenge.statement(Seed::from(number))).collect();
        let rules: BTreeSet<_> = statements.iter().map(|statement| statement.rules.to_string()).collect();
        let tasks: BTreeSet<_> =
            statements.iter().map(|statement| statement.text.split("## Examples").next()).collect();
        assert!(rules.len() >= 10, "{challenge}");
        assert_eq!(tasks.len(), rules.len(), "{challenge}");
    }
}

/// A session that outlives an upgrade is judged by the variant that it was shown.
#[test]
fn a_seed_draws_the_same_variant_in_every_build() {
    let rules = Challenge::ALL.map(|challenge| challenge.statement(Seed::from(1)).rules);
    let words = [(5, "Clang"), (3, "Pop"), (7, "Hum")]
        .map(|(divisor, word)| json!({ "divisor": divisor, "word": word }));
    let expected = [
        json!({ "words": words, "separator": " " }),
        json!({ "descending": false, "occurrence": "last", "absent": "insertionPoint" }),
        json!({
            "comment": "#", "trailingCommas": true, "singleQuotes": true,
            "repeatedKeys": "invalid", "maxDepth": 6,
        }),
        json!({
            "capacity": 9, "initial": 4, "refillTokens": 4, "refillMs": 250,
            "stepped": true, "denialEmpties": true,
        }),
        json!({ "leafPrefix": 0x33, "nodePrefix": 0xed, "oddNode": "promote" }),
    ];
    assert_eq!(rules, expected);
}

#[test]
fn random_seeds_differ_and_stay_out_of_logs() {
    assert_ne!(Seed::random(), Seed::random());
    assert_eq!(format!("{:?}", Seed::random()), "Seed(..)");
}

#[test]
fn challenges_are_known_by_their_ids() {
    let ids = ["fizzbuzz", "binary-search", "json-parser", "rate-limiter", "merkle-tree"];
    assert_eq!(json!(Challenge::ALL), json!(ids));
    assert_eq!(serde_json::from_value::<[Challenge; 5]>(json!(ids)).unwrap(), Challenge::ALL);
    assert!("sudoku".parse::<Challenge>().unwrap_err().to_string().ends_with(&ids.join(", ")));
}

#[test]
fn harder_challenges_weigh_more_and_get_longer() {
    let tiers = Challenge::ALL.map(|c| (c.difficulty(), c.weight(), c.time_limit().as_secs() / 60));
    assert_eq!(
        tiers,
        [("easy", 15, 5), ("easy", 15, 5), ("medium", 25, 10), ("medium", 25, 10), ("hard", 35, 15)]
    );
}
