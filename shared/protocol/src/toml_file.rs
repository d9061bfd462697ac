//! Reading the TOML files that people write.

use serde::de::DeserializeOwned;

use crate::{Result, json, refusal};

/// Parses a file. An error gives the line and, for a misspelt key, the likely one.
pub fn parse<T: DeserializeOwned>(file: &[u8]) -> Result<T> {
    let text = json::decode(file)?;
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let (line, message) = (before.matches('\n').count() + 1, error.message());
        match likely_key(message) {
            Some((typed, likely)) => {
                refusal!(ArgumentInvalid, "line {line}: unknown key `{typed}`; did you mean `{likely}`?")
            }
            None => refusal!(ArgumentInvalid, "line {line}: {message}"),
        }
    })
}

/// serde quotes the unknown key first, and then each that it knows.
fn likely_key(message: &str) -> Option<(&str, &str)> {
    let mut quoted = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    let typed = quoted.next()?;
    let likeness = |known: &str| strsim::jaro(&typed.to_lowercase(), &known.to_lowercase());
    let likely = quoted.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(likely) > 0.8).then_some((typed, likely))
}
