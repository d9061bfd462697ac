//! What a command answers, as text or as JSON, and with which exit status.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use serde::Serialize;
use serde_json::{Value, json};
use trustmesh_protocol::Refusal;

/// A command's answer.
#[derive(Debug)]
pub struct Report {
    text: String,
    /// `None` prints nothing, while `null` is an answer like any other.
    json: Option<Value>,
    yes: bool,
}

impl Report {
    /// A yes, for people and for programs.
    pub fn new(text: impl Into<String>, json: impl Serialize) -> Self {
        Self { text: text.into(), json: Some(json!(json)), yes: true }
    }

    /// A change that is now the log's entry `index`.
    pub fn logged(done: impl std::fmt::Display, index: u64) -> Self {
        Self::new(format!("{done} (entry {index})."), json!({ "index": index }))
    }

    /// A yes from a command that has written all that it has to say.
    pub fn done() -> Self {
        Self { text: String::new(), json: None, yes: true }
    }

    /// The same report, which exits with 1 unless `yes`.
    #[must_use]
    pub fn passing(self, yes: bool) -> Self {
        Self { yes, ..self }
    }

    /// The text and the JSON.
    pub fn into_parts(self) -> (String, Value) {
        (self.text, self.json.unwrap_or_default())
    }
}

/// A refusal for programs, with the logged decision that it comes from, if there is one.
pub fn describe(refusal: &Refusal) -> Value {
    let mut json = json!(refusal);
    if let Some(decision) = &refusal.decision {
        (json["decision"], json["decisionId"]) = (json!(decision.index), json!(decision.id));
    }
    json
}

/// Prints an answer. A [`Refusal`] exits with 1, and any other error, a wrong call or an unreadable path, with 2.
pub fn finish(answer: anyhow::Result<Report>, as_json: bool) -> ExitCode {
    let (report, status) = match answer {
        Ok(report) => {
            let status = u8::from(!report.yes);
            (report, status)
        }
        Err(error) => {
            let refusal = error.downcast_ref::<Refusal>();
            let json = refusal.map_or_else(|| json!({ "error": format!("{error:#}") }), describe);
            if !as_json {
                eprintln!("trustmesh: {}", inert(&format!("{error:#}")));
            }
            (Report::new("", json), if refusal.is_some() { 1 } else { 2 })
        }
    };
    match (as_json, &report.json) {
        (true, None) => {}
        (true, Some(json)) => say(&format!("{json:#}")),
        (false, _) if report.text.is_empty() => {}
        (false, _) => say(report.text.trim_end()),
    }
    ExitCode::from(status)
}

/// Prints a line. A reader that has gone away, as `head` does, is not an error.
pub fn say(line: &str) {
    writeln!(io::stdout(), "{}", inert(line)).ok();
}

/// Text that cannot drive a terminal, reorder what it shows or hide a part of itself. The escapes are JSON's, so
/// JSON keeps its meaning.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let hides = matches!(c, '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}');
        if reorders || hides || (c.is_control() && c != '\n') {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(c);
        }
    }
    shown
}
