//! Runs a solution, and scores what it returned.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trustmesh_sandbox::{Halt, Outcome, Run};

use crate::exam::{CASES, Call, Exam};
use crate::{JudgeFault, Language, feedback};

/// The lowest score that passes a challenge.
pub const PASS_SCORE: u8 = 80;

/// The longest solution that is run.
pub const MAX_SOLUTION_BYTES: usize = 64 * 1024;

/// How a solution did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Judgement {
    /// The share of the hidden cases that passed, from 0 to 100.
    pub score: u8,
    /// How many hidden cases passed.
    pub cases_passed: u32,
    /// How many hidden cases there are.
    pub cases: u32,
    /// What went wrong, if anything did, in a few lines. It never holds a hidden answer.
    pub feedback: Option<String>,
}

impl Judgement {
    /// Whether the score reaches [`PASS_SCORE`].
    pub fn passed(&self) -> bool {
        self.score >= PASS_SCORE
    }

    fn new(cases_passed: usize, feedback: Option<String>) -> Self {
        let score = (100 * cases_passed / CASES) as u8;
        Self { score, cases_passed: cases_passed as u32, cases: CASES as u32, feedback }
    }
}

/// How one call ended.
pub(crate) enum Mark<'a> {
    Right,
    Wrong(&'a Value),
    Raised(&'a str),
    Halted(&'a Halt),
    NotReached,
}

pub(crate) fn judge(exam: &Exam, language: Language, solution: &str) -> Result<Judgement, JudgeFault> {
    if solution.len() > MAX_SOLUTION_BYTES {
        let size = solution.len();
        let refusal = format!("The solution is {size} bytes long, and the limit is {MAX_SOLUTION_BYTES}.");
        return Ok(Judgement::new(0, Some(refusal)));
    }

    // The examples go first. What the solution returns for them can then be quoted: it has seen nothing hidden yet.
    let calls: Vec<_> = exam.examples.iter().chain(exam.hidden.iter().map(|hidden| &hidden.call)).collect();
    let run = run(language, solution, &calls)?;
    if let (Some(halt), []) = (&run.halt, run.outcomes.as_slice()) {
        return Ok(Judgement::new(0, Some(feedback::on_false_start(halt))));
    }

    let marks = marks(&calls, &run);
    let (examples, hidden) = marks.split_at(exam.examples.len());
    let missed = exam.hidden.iter().zip(hidden).filter(|(_, mark)| !matches!(mark, Mark::Right));
    let failed_cases: BTreeSet<_> = missed.map(|(hidden, _)| hidden.case).collect();
    Ok(Judgement::new(CASES - failed_cases.len(), feedback::on_calls(exam, examples, hidden)))
}

fn run(language: Language, solution: &str, calls: &[&Call]) -> Result<Run, JudgeFault> {
    let solution = solution.trim_start_matches('\u{feff}');
    let arguments: Vec<_> = calls.iter().map(|call| call.arguments.as_slice()).collect();
    let run = trustmesh_sandbox::run(language, solution, &arguments)?;
    // Working code may have a fence in a comment, so only text that does not load is read as Markdown.
    match (&run.halt, fenced_code(solution)) {
        (Some(Halt::Load(_)), Some(code)) => trustmesh_sandbox::run(language, &code, &arguments),
        _ => Ok(run),
    }
}

/// The longest fenced block that mentions `solve`; the others tend to show how to call it.
fn fenced_code(markdown: &str) -> Option<String> {
    let lines: Vec<_> = markdown.lines().collect();
    let is_fence = |line: &&str| ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
    let blocks = lines.split(is_fence).skip(1).step_by(2).map(|block| block.join("\n"));
    blocks.filter(|block| block.contains("solve")).max_by_key(String::len)
}

fn marks<'a>(calls: &[&Call], run: &'a Run) -> Vec<Mark<'a>> {
    let mark = |(call, outcome): (&&Call, &'a Outcome)| match outcome {
        Ok(value) if same(value, &call.expected) => Mark::Right,
        Ok(value) => Mark::Wrong(value),
        Err(error) => Mark::Raised(error),
    };
    let mut marks: Vec<_> = calls.iter().zip(&run.outcomes).map(mark).collect();
    marks.extend(run.halt.as_ref().map(Mark::Halted));
    marks.resize_with(calls.len(), || Mark::NotReached);
    marks
}

/// Equality as JavaScript sees it, where 3 and 3.0 are one number. Every expected number fits a double.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}
