//! What a failing solution is told.

use trustmesh_sandbox::Halt;

use crate::exam::{Call, Exam, HiddenCall};
use crate::judge::Mark;

/// How much is quoted of what a solution says before it has seen a hidden input.
const PUBLIC_CHARS: usize = 600;

/// How much is quoted, of one error only, after that. A solution can put hidden inputs into an error, so this is
/// enough for a line number and a cause, and no more.
const HIDDEN_CHARS: usize = 100;

const KINDS_NAMED: usize = 3;

/// For a solution that was stopped before any call ended.
pub(crate) fn on_false_start(halt: &Halt) -> String {
    match halt {
        Halt::Load(error) => format!("The solution did not load: {}", quote(error, PUBLIC_CHARS)),
        _ => format!("The solution was {halt}."),
    }
}

/// For a solution that ran, given the marks of the examples and of the hidden calls.
pub(crate) fn on_calls(exam: &Exam, examples: &[Mark], hidden: &[Mark]) -> Option<String> {
    let hidden = || exam.hidden.iter().zip(hidden);
    let lines = [
        exam.examples.iter().zip(examples).find_map(on_example),
        failed_kinds(hidden()),
        hidden().find_map(|(call, mark)| match mark {
            Mark::Raised(error) => {
                Some(format!("On {}, it raised: {}", call.kind, quote(error, HIDDEN_CHARS)))
            }
            _ => None,
        }),
        hidden().find_map(|(call, mark)| match mark {
            Mark::Halted(halt) => Some(format!("On {}, it was {halt}.", call.kind)),
            _ => None,
        }),
        examples.iter().find_map(|mark| match mark {
            Mark::Halted(halt) => Some(format!("On an example, it was {halt}.")),
            _ => None,
        }),
    ];
    let lines: Vec<_> = lines.into_iter().flatten().collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn on_example((call, mark): (&Call, &Mark)) -> Option<String> {
    let did = match mark {
        Mark::Wrong(value) => format!("returned {value}"),
        Mark::Raised(error) => format!("raised: {error}"),
        _ => return None,
    };
    Some(format!("The example {call} should return {}, but it {}", call.expected, quote(&did, PUBLIC_CHARS)))
}

fn failed_kinds<'a>(hidden: impl Iterator<Item = (&'a HiddenCall, &'a Mark<'a>)>) -> Option<String> {
    let mut kinds = Vec::new();
    for (call, mark) in hidden {
        if matches!(mark, Mark::Wrong(_) | Mark::Raised(_)) && !kinds.contains(&call.kind) {
            kinds.push(call.kind);
        }
    }
    let more = if kinds.len() > KINDS_NAMED { "; and more" } else { "" };
    kinds.truncate(KINDS_NAMED);
    (!kinds.is_empty()).then(|| format!("Hidden cases failed on: {}{more}.", kinds.join("; ")))
}

/// Makes a solution's text fit for one line of a terminal or a database.
fn quote(text: &str, limit: usize) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut quoted: String = chars.by_ref().take(limit).collect();
    quoted.extend(chars.next().map(|_| '…'));
    quoted
}
