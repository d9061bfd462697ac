//! Runs untrusted Python and JavaScript as WebAssembly guests.
//!
//! A program defines a function `solve`, and [`run`] calls it. Only JSON crosses the boundary. A guest has no
//! files, network, environment or clock, and its budgets count instructions and bytes, never time, so the same
//! program and calls always give the same [`Run`].

mod budget;
mod engine;
mod guest;
mod language;

use std::{fmt, thread};

use serde_json::Value;

pub use crate::budget::{FUEL, Halt, MEMORY_BYTES, OUTPUT_BYTES};
use crate::guest::Guest;
pub use crate::language::{Language, UnknownLanguage};

/// The modules that a Python program can rely on, separated by spaces.
pub const PYTHON_MODULES: &str = include_str!("../guests/modules.txt").trim_ascii();

/// What one call returned, or the error that it raised. The program chooses that text and its length.
pub type Outcome = Result<Value, String>;

/// What a program did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// One for each call that ended, in order.
    pub outcomes: Vec<Outcome>,
    /// Why the remaining calls did not end.
    pub halt: Option<Halt>,
    /// How much of [`FUEL`] it used.
    pub fuel: u64,
}

/// A failure of the host, such as having no memory or threads left. It says nothing about the program.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the sandbox failed: {0}")]
pub struct Fault(String);

impl Fault {
    fn new(cause: impl fmt::Display) -> Self {
        Self(format!("{cause:#}"))
    }
}

/// Loads `source` into a fresh interpreter, and calls its `solve` once with each list of arguments.
///
/// The calls share the interpreter and the budgets. This blocks for as long as they take.
pub fn run(language: Language, source: &str, calls: &[&[Value]]) -> Result<Run, Fault> {
    // A guest runs on its caller's stack, and an ordinary thread's is smaller than the guest's budget.
    let roomy = thread::Builder::new().name("sandbox".into()).stack_size(4 * engine::STACK_BYTES);
    thread::scope(|scope| {
        let running = roomy.spawn_scoped(scope, || run_here(language, source, calls)).map_err(Fault::new)?;
        running.join().map_err(|_| Fault::new("its thread panicked"))?
    })
}

fn run_here(language: Language, source: &str, calls: &[&[Value]]) -> Result<Run, Fault> {
    let mut guest = Guest::start(language)?;
    let mut outcomes = Vec::with_capacity(calls.len());
    let ended = guest.load(source).and_then(|()| {
        calls.iter().try_for_each(|arguments| guest.call(arguments).map(|outcome| outcomes.push(outcome)))
    });
    let halt = ended.err().map(Halt::blame).transpose()?;
    Ok(Run { outcomes, halt, fuel: guest.fuel_used() })
}
