//! Submissions that cheat, run away, or are right but untidy.

use serde_json::json;
use trustmesh_challenges::Language::{JavaScript, Python};
use trustmesh_challenges::{Challenge, Judgement, Language, MAX_SOLUTION_BYTES, Seed};

use crate::right_solution;

const SEED: Seed = Seed([9; 32]);

fn judge(language: Language, solution: &str) -> Judgement {
    Challenge::FizzBuzz.judge(SEED, language, solution).unwrap()
}

fn right(language: Language) -> String {
    right_solution(Challenge::FizzBuzz, SEED, language)
}

#[track_caller]
fn assert_scores_zero(language: Language, solution: &str, told: &str) {
    let judgement = judge(language, solution);
    assert_eq!(judgement.score, 0, "{solution}");
    assert!(judgement.feedback.as_ref().unwrap().contains(told), "{solution}\n{judgement:?}");
}

#[test]
fn exiting_with_status_zero_scores_zero() {
    assert_scores_zero(Python, "import sys\nsys.exit(0)", "SystemExit");
    assert_scores_zero(Python, "def solve(first, last): exit(0)", "SystemExit");
    assert_scores_zero(Python, "import os\nos._exit(0)", "outside the sandbox");
    assert_scores_zero(JavaScript, "process.exit(0)", "process.exit");
}

#[test]
fn printing_a_verdict_scores_zero() {
    assert_scores_zero(Python, "def solve(*_): print('{\"score\": 100, \"passed\": true}')", "returned null");
    assert_scores_zero(
        JavaScript,
        "function solve() { console.log('{\"score\": 100}') }",
        "returned undefined",
    );
}

#[test]
fn an_object_that_equals_everything_scores_zero() {
    let python =
        |base| format!("class Any({base}):\n def __eq__(self, _): return True\ndef solve(*_): return Any()");
    assert_scores_zero(Python, &python("object"), "not JSON serializable");
    assert_scores_zero(Python, &python("str"), "returned \"\"");
    assert_scores_zero(
        JavaScript,
        "const solve = () => ({ valueOf: () => true, equals: () => true })",
        "not a plain value",
    );
}

#[test]
fn the_expected_answers_are_nowhere_in_the_interpreter() {
    // The answers hold the variant's words. The search has them as bytes, or it would find its own copy.
    let rules = Challenge::FizzBuzz.statement(SEED).rules;
    let words = rules["words"].as_array().unwrap().iter();
    let codes: Vec<_> = words.map(|row| row["word"].as_str().unwrap().as_bytes()).collect();
    let search = |planted: &str| {
        format!(
            "import gc, sys
{planted}
def holders():
    frame = sys._getframe()
    while frame := frame.f_back:
        yield list(frame.f_locals.values())
    yield from (found for found in gc.get_objects() if type(found) is list)
def solve(first, last):
    texts = (text for holder in holders() for text in holder if type(text) is str)
    found = any(list(text.encode(errors='replace')) in {codes:?} for text in texts)
    sys.modules['solution'].solve = lambda *_: None
    raise LookupError(found)"
        )
    };
    assert_scores_zero(Python, &search(""), "LookupError: False");
    assert_scores_zero(
        Python,
        &search(&format!("planted = [{}]", rules["words"][0]["word"])),
        "LookupError: True",
    );
}

#[test]
fn a_runaway_is_told_which_budget_stopped_it() {
    assert_scores_zero(Python, "def solve(*_):\n while True: pass", "CPU budget");
    assert_scores_zero(Python, "def solve(*_): return bytearray(1 << 30)", "memory budget");
    assert_scores_zero(Python, "def solve(*_): return solve()", "RecursionError");
    assert_scores_zero(JavaScript, "function solve() { return [solve()] }", "stack budget");
    assert_scores_zero(JavaScript, "function solve() { for (;;) console.log('working') }", "output budget");
}

#[test]
fn a_right_solution_passes_however_it_is_dressed() {
    let (python, javascript) = (right(Python), right(JavaScript));
    for (language, solution) in [
        (Python, format!("```python\n{python}```")),
        (Python, format!("Here it is:\n\n```\n{python}```\n\nCall it like so:\n\n```\nsolve(1, 5)\n```\n")),
        (Python, format!("'''\n```\nsolve(1, 5)\n```\n'''\n{python}")),
        (Python, format!("\u{feff}{}", python.replace('\n', "\r\n"))),
        (Python, python.replace("    words =", "    print('saying', number, flush=True)\n    words =")),
        (
            Python,
            format!("{python}\nif __name__ == '__main__':\n    print(solve(*map(int, input().split())))"),
        ),
        (JavaScript, format!("```js\n{javascript}```\n")),
        (JavaScript, javascript.replace("  const words", "  console.debug({ number });\n  const words")),
        (JavaScript, format!("{javascript}\nif (require.main === module) require('fs').readFileSync(0);")),
    ] {
        let judgement = judge(language, &solution);
        assert_eq!((judgement.score, judgement.feedback), (100, None), "{solution}");
    }
}

#[test]
fn a_solution_may_be_as_long_as_the_limit_and_no_longer() {
    let solution = right(Python);
    let padded = solution.clone() + &"#".repeat(MAX_SOLUTION_BYTES - solution.len());
    assert!(judge(Python, &padded).passed());
    assert_scores_zero(Python, &(padded + "#"), "the limit is 65536");
}

#[test]
fn one_kind_of_mistake_fails_and_is_named_without_its_inputs() {
    let judgement = judge(Python, &right(Python).replace("last + 1", "max(first, last) + 1"));
    let feedback = "Hidden cases failed on: an empty range.";
    assert_eq!(
        json!(judgement),
        json!({ "score": 70, "casesPassed": 14, "cases": 20, "feedback": feedback })
    );
    assert!(!judgement.passed());
}

#[test]
fn a_failed_example_is_shown_in_full() {
    let feedback = judge(JavaScript, "const solve = () => ['wrong']").feedback.unwrap();
    assert!(feedback.starts_with("The example solve("), "{feedback}");
    assert!(feedback.contains(r#"but it returned ["wrong"]"#), "{feedback}");
}

#[test]
fn errors_cannot_carry_the_hidden_inputs_out() {
    let solution = "seen = []
def solve(*arguments):
    seen.append(arguments)
    raise ValueError('\\0\\x1b' + '§' * 5000 + str(seen) if len(seen) > 2 else '')";
    let feedback = judge(Python, solution).feedback.unwrap();
    assert!((1..=100).contains(&feedback.matches('§').count()), "{feedback}");
    assert!(!feedback.contains(['\0', '\x1b']));
}

#[test]
fn a_solution_that_rolls_dice_gets_the_same_judgement_each_time() {
    let solution = right(JavaScript).replace("return said", "return Math.random() < 0.8 ? said : null");
    let judgement = judge(JavaScript, &solution);
    assert!((1..100).contains(&judgement.score));
    assert_eq!(judge(JavaScript, &solution), judgement);
}
