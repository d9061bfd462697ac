//! The count of one folder's cases.

use std::fmt::Display;

use anyhow::{Result, anyhow};
use serde::Serialize;

/// One fault can fail ten thousand cases; the first few say all that there is to say.
const FAILURES_KEPT: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failures: Vec<String>,
    /// Cases that passed by differing from their vector in exactly the known way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub divergences: Vec<String>,
    #[serde(skip)]
    file: String,
}

impl Tally {
    pub fn cases(&self) -> usize {
        self.passed + self.failed
    }

    /// Runs one file, which fails if it is malformed or holds no case.
    pub fn run_file(&mut self, file: &str, run: impl FnOnce(&mut Self) -> Result<()>) {
        let before = self.cases();
        self.file = file.to_owned();
        match run(self) {
            Ok(()) if self.cases() > before => {}
            Ok(()) => self.record("", Err(anyhow!("the file holds no case"))),
            malformed => self.record("", malformed),
        }
    }

    /// Runs one case, whose failure does not stop the others.
    pub fn check(&mut self, case: impl Display, check: impl FnOnce() -> Result<()>) {
        self.record(case, check());
    }

    pub fn record(&mut self, case: impl Display, result: Result<()>) {
        let Err(error) = result else { return self.passed += 1 };
        self.failed += 1;
        if self.failures.len() < FAILURES_KEPT {
            let parts = [self.file.clone(), case.to_string(), format!("{error:#}")];
            self.failures
                .push(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": "));
        }
    }

    pub fn describe(&self, folder: &str) -> String {
        let mut text = format!("{folder:<16} {:>6} passed, {} failed\n", self.passed, self.failed);
        text.extend(self.divergences.iter().map(|divergence| format!("  known divergence: {divergence}\n")));
        text.extend(self.failures.iter().map(|failure| format!("  FAILED: {failure}\n")));
        text
    }
}
