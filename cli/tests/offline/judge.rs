use trustmesh_challenges::{Challenge, Language, solve};

use crate::Desk;

#[test]
fn a_solution_to_the_printed_challenge_passes_in_either_language() {
    let desk = Desk::new();
    let rules = &desk.json("judge fizzbuzz --seed 7", 0)["rules"];
    desk.write("solution.py", solve(Challenge::FizzBuzz, rules, Language::Python));
    desk.write("solution.js", solve(Challenge::FizzBuzz, rules, Language::JavaScript));
    desk.write("stdin", solve(Challenge::FizzBuzz, rules, Language::JavaScript));
    for file in ["solution.py", "solution.js", "- --language javascript"] {
        assert_eq!(desk.json(&format!("judge fizzbuzz {file} --seed 7"), 0)["score"], 100);
    }
    assert_eq!(desk.json("judge fizzbuzz solution.js --seed 8", 1)["passed"], false);
}

#[test]
fn with_no_seed_the_challenge_is_always_the_same() {
    let desk = Desk::new();
    let text = desk.run("judge merkle-tree").out;
    assert!(text.contains("solve(") && text == desk.run("judge merkle-tree").out);
}

#[test]
fn a_failing_solution_exits_with_1_and_is_told_why() {
    let desk = Desk::new();
    desk.write("broken.js", "function solve( {");
    let answer = desk.run("judge fizzbuzz broken.js");
    assert!(
        answer.status == 1 && answer.out.contains("score 0") && answer.out.contains("did not load"),
        "{answer:?}"
    );
}

#[test]
fn an_unknown_challenge_or_language_is_a_wrong_call_with_the_way_out() {
    for (line, way_out) in [("judge sudoku", "binary-search"), ("judge fizzbuzz -", "--language")] {
        let answer = Desk::new().run(line);
        assert!(answer.status == 2 && answer.err.contains(way_out), "{answer:?}");
    }
}
