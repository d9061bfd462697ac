//! The challenges, judged in the real sandbox. `TRUSTMESH_TEST_SEEDS=100` tries more variants than the default.

#![allow(clippy::unwrap_used)]

mod judging;
mod statements;
mod wrong_solutions;

use trustmesh_challenges::{Challenge, Language, Seed, solve};

fn seeds() -> impl Iterator<Item = (u64, Seed)> {
    let count = std::env::var("TRUSTMESH_TEST_SEEDS").map_or(3, |count| count.parse().unwrap());
    (0..count).map(|number| (number, Seed::from(number)))
}

fn right_solution(challenge: Challenge, seed: Seed, language: Language) -> String {
    solve(challenge, &challenge.statement(seed).rules, language)
}

/// The examples that a statement shows, as the JSON of their argument lists and of their results.
fn examples(statement: &str) -> Vec<(String, String)> {
    let calls = statement.lines().filter_map(|line| line.strip_prefix("solve(")?.strip_suffix(')'));
    let results = statement.lines().filter_map(|line| line.strip_prefix("=> "));
    calls.zip(results).map(|(arguments, result)| (format!("[{arguments}]"), result.to_owned())).collect()
}
