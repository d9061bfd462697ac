//! Strict JSON in, RFC 8785 canonical bytes out. This is the only canonicalizer.

mod fields;
mod literal;
mod reader;

use std::{borrow::Cow, ops::Range};

use serde::{Serialize, de::DeserializeOwned};

pub use fields::Fields;
pub(crate) use literal::Literal;

use crate::{Result, limits, refusal, require};

/// One member of an object, and where it stands in the canonical text.
#[derive(Debug)]
pub(crate) struct Member<'a> {
    pub key: Cow<'a, str>,
    /// `"key":value`
    pub span: Range<usize>,
    /// Where the value starts.
    pub value_at: usize,
}

/// Canonical text, with its members in order if it is an object.
#[derive(Debug)]
pub(crate) struct Canonical<'a> {
    pub text: String,
    pub members: Vec<Member<'a>>,
}

pub(crate) fn read(input: &[u8], max_depth: usize) -> Result<Canonical<'_>> {
    reader::read(decode(input).map_err(|refusal| refusal.because(crate::Reason::JsonInvalid))?, max_depth)
}

/// The text of a file, without its byte-order mark.
pub fn decode(input: &[u8]) -> Result<&str> {
    let text = str::from_utf8(input).map_err(|error| refusal!(ArgumentInvalid, "not UTF-8: {error}"))?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

/// The canonical form of a JSON text.
///
/// Refuses what two readers could read differently: a repeated key, a lone surrogate, a number that is
/// not finite, and an integer that a double would change.
pub fn canonicalize(input: &[u8]) -> Result<String> {
    Ok(read(input, limits::NESTING)?.text)
}

/// The canonical form of a value.
pub fn to_canonical(value: &impl Serialize) -> Result<String> {
    canonicalize(&to_bytes(value)?)
}

/// Parses JSON as strictly as [`canonicalize`] does.
pub fn parse<T: DeserializeOwned>(input: &[u8]) -> Result<T> {
    let canonical = canonicalize(input)?;
    refuse_reserved_keys(&canonical)?;
    serde_json::from_str(&canonical).map_err(|error| {
        // Tracking the path allocates for every key, so only input that has failed pays for it.
        let tracked =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(&canonical));
        let refusal = refusal!(DocumentInvalid, "{}", describe(&error));
        match tracked {
            Err(tracked) if tracked.path().iter().len() > 0 => {
                refusal.about(format_args!("`{}`", tracked.path()))
            }
            _ => refusal,
        }
    })
}

/// Refuses canonical text with an object that serde_json reads as the JSON in its string, as no other reader does,
/// and will not hold as a `RawValue`.
pub fn refuse_reserved_keys(canonical: &str) -> Result<()> {
    let disguised = canonical.contains(r#"{"$serde_json::private::"#);
    require!(!disguised, JsonInvalid, "keys that start with `$serde_json::private::` are reserved");
    Ok(())
}

/// A double as ECMAScript prints it.
pub fn number(value: f64) -> Option<String> {
    value.is_finite().then(|| ryu_js::Buffer::new().format_finite(value).to_owned())
}

pub(crate) fn to_bytes(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| refusal!(JsonInvalid, "{error}"))
}

/// The error without its position, which is in the canonical text and would mislead.
fn describe(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(message, _)| message).to_owned()
}
