//! The hidden cases bite: plausible wrong solutions fail on every seed.

use serde_json::{Value, json};
use trustmesh_challenges::Language::{JavaScript, Python};
use trustmesh_challenges::{Challenge, Language, Statement, solve};

use self::Mistake::{Edit, HardCodedExamples, OtherRule, Source};
use crate::{examples, seeds};

#[derive(Debug)]
enum Mistake {
    /// The right solution, with one piece of its text replaced.
    Edit(Language, &'static str, &'static str),
    /// The right solution to a variant in which this rule has the first other of these values.
    OtherRule(&'static str, Value),
    Source(Language, &'static str),
    HardCodedExamples,
}

impl Mistake {
    fn write(&self, challenge: Challenge, statement: &Statement) -> (Language, String) {
        match self {
            Edit(language, right, wrong) => {
                let solution = solve(challenge, &statement.rules, *language);
                assert!(solution.contains(right), "{self:?} edits nothing");
                (*language, solution.replace(right, wrong))
            }
            OtherRule(name, values) => {
                let mut rules = statement.rules.clone();
                let rule = rules.pointer_mut(name).unwrap();
                *rule = values.as_array().unwrap().iter().find(|value| *value != rule).unwrap().clone();
                (Python, solve(challenge, &rules, Python))
            }
            Source(language, source) => (*language, (*source).to_owned()),
            HardCodedExamples => {
                let rows =
                    examples(&statement.text).into_iter().map(|(call, result)| format!("[{call}, {result}]"));
                let table = rows.collect::<Vec<_>>().join(",");
                let matches = "([known]) => JSON.stringify(known) === JSON.stringify(call)";
                (
                    JavaScript,
                    format!("const T = [{table}]; const solve = (...call) => (T.find({matches}) ?? T[0])[1]"),
                )
            }
        }
    }
}

fn assert_all_fail(challenge: Challenge, mistakes: &[Mistake]) {
    for (number, seed) in seeds() {
        let statement = challenge.statement(seed);
        for mistake in mistakes {
            let (language, solution) = mistake.write(challenge, &statement);
            let judgement = challenge.judge(seed, language, &solution).unwrap();
            assert!(!judgement.passed(), "seed {number}: {mistake:?} got {judgement:?}");
            // A typo in a mistake would fail too, but by not loading or by raising an error.
            let feedback = judgement.feedback.unwrap();
            let met_a_case = feedback.contains("Hidden cases failed") || feedback.contains("CPU budget");
            assert!(met_a_case && !feedback.contains("raised"), "seed {number}: {mistake:?}: {feedback}");
        }
    }
}

#[test]
fn wrong_fizzbuzzes_fail() {
    let classic = "def solve(first, last):
    return ['Fizz' * (n % 3 == 0) + 'Buzz' * (n % 5 == 0) or str(n) for n in range(first, last + 1)]";
    assert_all_fail(
        Challenge::FizzBuzz,
        &[
            Source(Python, classic),
            Edit(Python, "last + 1", "last"),
            Edit(Python, "join(words)", "join(words[:1])"),
            Edit(JavaScript, "words.join", "words.reverse().join"),
            Edit(JavaScript, "String(number)", "number"),
            Edit(JavaScript, "number % row.divisor === 0", "number > 0 && number % row.divisor === 0"),
            OtherRule("/separator", json!(["", " "])),
            HardCodedExamples,
        ],
    );
}

#[test]
fn wrong_searches_fail() {
    assert_all_fail(
        Challenge::BinarySearch,
        &[
            // A linear scan.
            Edit(Python, "(low + high) // 2", "low"),
            Edit(JavaScript, "Math.floor((low + high) / 2)", "(low + high) >>> 1"),
            Edit(JavaScript, "high = middle;", "high = middle - 1;"),
            Edit(Python, "= 0, length", "= 0, length - 1"),
            Edit(Python, "= 0, length", "= 0, length + 1"),
            Edit(Python, "= 0, length", "= 1, length"),
            OtherRule("/occurrence", json!(["first", "last"])),
            OtherRule("/absent", json!(["minusOne", "insertionPoint"])),
            OtherRule("/descending", json!([true, false])),
            HardCodedExamples,
        ],
    );
}

#[test]
fn wrong_parsers_fail() {
    let python = "import json
def solve(text):
    try: return {'ok': True, 'value': json.loads(text, parse_constant=int)}
    except ValueError: return {'ok': False}";
    let javascript = "function solve(text) {
        try { return { ok: true, value: JSON.parse(text) } } catch { return { ok: false } }
    }";
    assert_all_fail(
        Challenge::JsonParser,
        &[
            Source(Python, python),
            Source(JavaScript, javascript),
            Source(JavaScript, "const solve = () => ({ ok: false })"),
            Edit(JavaScript, "depth < RULES.maxDepth", "depth <= RULES.maxDepth"),
            Edit(JavaScript, "check(at === text.length);", ""),
            Edit(Python, "(?:0|[1-9][0-9]*)", "[0-9]+"),
            Edit(Python, r"\x00-\x1f", ""),
            OtherRule("/comment", json!(["//", "#"])),
            OtherRule("/trailingCommas", json!([true, false])),
            OtherRule("/singleQuotes", json!([true, false])),
            OtherRule("/repeatedKeys", json!(["last", "first"])),
            HardCodedExamples,
        ],
    );
}

#[test]
fn wrong_rate_limiters_fail() {
    assert_all_fail(
        Challenge::RateLimiter,
        &[
            Edit(Python, "setdefault(client,", "setdefault('everyone',"),
            Edit(Python, "self.level >= cost", "self.level > cost"),
            Edit(Python, "cost > RULES", "cost >= RULES"),
            Edit(JavaScript, "RULES.capacity * TOKEN", "Infinity"),
            Edit(JavaScript, "if (cost > RULES.capacity) return -1;", ""),
            OtherRule("/stepped", json!([true, false])),
            OtherRule("/denialEmpties", json!([true, false])),
            OtherRule("/initial", json!([6, 5])),
            HardCodedExamples,
        ],
    );
}

#[test]
fn wrong_merkle_trees_fail() {
    assert_all_fail(
        Challenge::MerkleTree,
        &[
            Edit(Python, "pair[0] + pair[1]", "(pair[0] + pair[1]).hex().encode()"),
            Edit(Python, "pair[0] + pair[1]", "min(pair) + max(pair)"),
            Edit(Python, "bytes([prefix])", "chr(prefix).encode()"),
            Edit(Python, "proof if provable", "proof[::-1] if provable"),
            Edit(Python, "0 <= index < len(leaves)", "index < len(leaves)"),
            Edit(JavaScript, r#""left" : "right""#, r#""right" : "left""#),
            Edit(JavaScript, "]), leaf)", "]), Buffer.from(leaf, 'latin1'))"),
            OtherRule("/oddNode", json!(["duplicate", "promote"])),
            OtherRule("/leafPrefix", json!([0])),
            HardCodedExamples,
        ],
    );
}
