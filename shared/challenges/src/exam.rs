//! What a seed makes of a challenge: a statement, examples and hidden cases.

use std::fmt;

use rand::seq::SliceRandom;
use serde::Serialize;
use serde_json::{Value, json};
use trustmesh_sandbox::{FUEL, MEMORY_BYTES, OUTPUT_BYTES, PYTHON_MODULES};

use crate::seed::Dice;
use crate::{Challenge, MAX_SOLUTION_BYTES, PASS_SCORE, Seed};

/// A case is a few calls, and it passes if all of them are right.
pub(crate) const CASES: usize = 20;

/// All that an agent is told about one variant of a challenge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Statement {
    /// The whole task in Markdown, with examples.
    pub text: String,
    /// The same variant, for a program to read.
    pub rules: Value,
}

/// The rules of one variant of a challenge. They are published in their serialized form.
pub(crate) trait Variant: Serialize + Sized + 'static {
    /// The kinds of call that a solution must get right.
    const KINDS: &'static [Kind<Self>];
    /// How many of the first kinds also get an example.
    const SHOWN: usize;
    /// How many cases get a call of each kind.
    const DEALT: usize = 6;

    fn draw(dice: &mut Dice) -> Self;

    /// The part of the statement that is this challenge's own.
    fn task(&self) -> String;
}

/// The name that feedback uses, and how to draw such a call.
pub(crate) type Kind<V> = (&'static str, fn(&V, &mut Dice) -> Call);

/// One call of `solve`, and the right answer.
pub(crate) struct Call {
    pub(crate) arguments: Vec<Value>,
    pub(crate) expected: Value,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments: Vec<_> = self.arguments.iter().map(Value::to_string).collect();
        write!(f, "solve({})", arguments.join(", "))
    }
}

pub(crate) struct HiddenCall {
    pub(crate) call: Call,
    pub(crate) kind: &'static str,
    pub(crate) case: usize,
}

pub(crate) struct Exam {
    pub(crate) statement: Statement,
    pub(crate) examples: Vec<Call>,
    pub(crate) hidden: Vec<HiddenCall>,
}

impl Exam {
    pub(crate) fn draw<V: Variant>(challenge: Challenge, seed: Seed) -> Self {
        const {
            assert!(V::KINDS.len() * V::DEALT >= CASES, "a case with no calls would be a free pass");
            assert!(
                100 * (CASES - (V::DEALT - 1)) < PASS_SCORE as usize * CASES,
                "getting one kind wrong must fail, even with one lucky answer"
            );
        };

        let dice = &mut seed.dice(challenge);
        let variant = V::draw(dice);
        let examples: Vec<_> = V::KINDS[..V::SHOWN].iter().map(|(_, draw)| draw(&variant, dice)).collect();
        let mut hidden: Vec<_> = (0..V::KINDS.len() * V::DEALT)
            .map(|slot| {
                let (kind, draw) = V::KINDS[slot / V::DEALT];
                HiddenCall { call: draw(&variant, dice), kind, case: slot % CASES }
            })
            .collect();
        // Otherwise a solution could tell the kind of a call by counting.
        hidden.shuffle(dice);

        let statement = Statement { text: text(&variant.task(), &examples), rules: json!(variant) };
        Self { statement, examples, hidden }
    }
}

fn text(task: &str, examples: &[Call]) -> String {
    let examples: Vec<_> = examples.iter().map(|call| format!("{call}\n=> {}", call.expected)).collect();
    format!(
        include_str!("../statements/frame.md"),
        task = task.trim_end(),
        examples = examples.join("\n\n"),
        cases = CASES,
        pass_score = PASS_SCORE,
        solution_kib = MAX_SOLUTION_BYTES >> 10,
        billions = FUEL / 1_000_000_000,
        memory_mib = MEMORY_BYTES >> 20,
        output_mib = OUTPUT_BYTES >> 20,
        modules = PYTHON_MODULES.replace(' ', ", "),
    )
}
