//! A call's parameters, read so that no common parser could find other values in the same bytes.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    fmt,
};

use percent_encoding::percent_decode_str;
use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Map, Number, Value, value::RawValue};
use trustmesh_protocol::{Refusal, Result, limits, refusal, require};

/// Express and PHP drop, with no error, the fields past this many. A limited one would then take its default.
const MAX_FIELDS: usize = 1000;

/// The members of a JSON object, in order, each as it was written.
pub type Members<'a> = Vec<(String, &'a RawValue)>;

/// Parameters whose names no framework takes for one another.
#[derive(Debug, Default)]
pub struct Params {
    pub values: Map<String, Value>,
    /// Each name, under its [`outline`].
    names: HashMap<String, String>,
    /// Each name with brackets, under the outline of what stands before them.
    stems: HashMap<String, String>,
}

impl Params {
    pub fn add(&mut self, name: String, value: Value) -> Result<()> {
        let (stem, brackets) = name.split_at(name.find(['[', ']']).unwrap_or(name.len()));
        let tidy = brackets.is_empty()
            || (!stem.trim().is_empty() && brackets.starts_with('[') && brackets.ends_with(']'));
        require!(
            tidy && !name.contains(char::is_control),
            ArgumentInvalid,
            "the parameter {name:?} has a control character or a stray bracket in its name"
        );
        let (whole, stem) = (outline(&name), outline(stem));
        require!(
            stem != "_method",
            ArgumentInvalid,
            "{name:?} could override the method; use the method itself"
        );
        if let Some(other) = self.names.get(&whole).or(self.names.get(&stem)).or(self.stems.get(&whole)) {
            return Err(repeated(other, &name));
        }
        if !brackets.is_empty() {
            self.stems.insert(stem, name.clone());
        }
        self.names.insert(whole, name.clone());
        self.values.insert(name, value);
        Ok(())
    }

    /// The members of a JSON object.
    pub fn of<'a>(members: impl IntoIterator<Item = (String, &'a RawValue)>) -> Result<Self> {
        let mut params = Self::default();
        members.into_iter().try_for_each(|(name, raw)| params.add(name, value(raw)?))?;
        Ok(params)
    }
}

/// What is left of a name once frameworks have ignored its case and its separators. `_id` is still not `id`.
pub fn outline(name: &str) -> String {
    let (name, separators) = (caseless(name.trim()), ['_', '-', '.', ' ']);
    let lead = if name.starts_with(separators) { "_" } else { "" };
    format!("{lead}{}", name.replace(separators, ""))
}

/// Go reads `ſ` as `s`, and Java `İ` as `i`.
pub fn caseless(text: &str) -> String {
    text.to_uppercase().to_lowercase().replace('\u{307}', "")
}

fn repeated(first: &str, second: &str) -> Refusal {
    match first == second {
        true => refusal!(ArgumentInvalid, "{first:?} is given twice; send it once"),
        false => {
            refusal!(ArgumentInvalid, "{first:?} and {second:?} could be read as one name; send only one")
        }
    }
}

/// The fields of a query or a form. Only the keys in `lists` become arrays.
pub fn fields(text: &str, lists: &[String]) -> Result<Vec<(String, Value)>> {
    require!(!text.contains(';'), ArgumentInvalid, "some servers split fields at `;`; write it as %3B");
    require!(
        !text.starts_with(['?', '\u{feff}']),
        ArgumentInvalid,
        "some servers skip a `?` or a byte-order mark before the first field; leave it out"
    );
    limits::at_most("fields in a query or a form", text.split('&').count(), MAX_FIELDS)?;
    let (mut single, mut listed) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for field in text.replace('+', " ").split('&').filter(|field| !field.is_empty()) {
        let (name, value) = field.split_once('=').unwrap_or((field, ""));
        let (name, value) = (decode(name)?.into_owned(), scalar(&decode(value)?));
        match lists.contains(&name) {
            true => listed.entry(name).or_default().push(value),
            false => single.push((name, value)),
        }
    }
    Ok(single.into_iter().chain(listed.into_iter().map(|(name, values)| (name, values.into()))).collect())
}

/// Percent-decodes, and refuses what decoders mend in different ways.
pub fn decode(text: &str) -> Result<Cow<'_, str>> {
    let escapes =
        text.split('%').skip(1).all(|rest| rest.bytes().take_while(u8::is_ascii_hexdigit).count() >= 2);
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|_| escapes);
    decoded.ok_or_else(|| refusal!(ArgumentInvalid, "{text:?} is not percent-encoded UTF-8"))
}

/// A value from a URL or a form. Only a plain decimal is a number: `parseInt` reads 9999e-2 as 9999, and 010 can be 8.
pub fn scalar(text: &str) -> Value {
    let plain = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'.'));
    if plain && text.parse::<Number>().is_ok() { number(text) } else { text.into() }
}

/// A value from a path. That names something, and release 1.10 is not 1.1, so a number has only one spelling here.
pub fn segment(text: &str) -> Value {
    let shortest = |value: &Value| value.as_f64().is_some_and(|number| (number + 0.0).to_string() == text);
    Some(scalar(text)).filter(shortest).unwrap_or_else(|| text.into())
}

/// A literal that a double would round stays text, so a limit never passes it and its digest has every digit.
fn number(literal: &str) -> Value {
    let digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    let exact =
        literal.parse::<f64>().ok().filter(|double| digits(&format!("{double:e}")) == digits(literal));
    exact.map_or_else(|| literal.into(), Value::from)
}

/// One JSON text.
pub fn document(body: &[u8]) -> Result<&RawValue> {
    serde_json::from_slice(body).map_err(invalid)
}

/// A JSON value with no key repeated at any depth, in any letter case.
pub fn value(raw: &RawValue) -> Result<Value> {
    nested(raw, 1)
}

fn nested(raw: &RawValue, depth: usize) -> Result<Value> {
    limits::at_most("arrays and objects inside one another", depth, limits::NESTING)?;
    let text = raw.get();
    match text.bytes().next() {
        Some(b'{') => {
            members(raw)?.into_iter().map(|(key, raw)| Ok((key, nested(raw, depth + 1)?))).collect()
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(invalid)?;
            items.into_iter().map(|raw| nested(raw, depth + 1)).collect()
        }
        Some(b'-' | b'0'..=b'9') => Ok(number(text)),
        _ => serde_json::from_str(text).map_err(invalid),
    }
}

/// The members of an object whose keys differ in more than letter case.
pub fn members(raw: &RawValue) -> Result<Members<'_>> {
    let members = serde_json::Deserializer::from_str(raw.get()).deserialize_map(Every).map_err(invalid)?;
    let mut seen = HashSet::new();
    if let Some((second, _)) = members.iter().find(|(key, _)| !seen.insert(caseless(key))) {
        let first = members.iter().map(|(key, _)| key).find(|key| caseless(key) == caseless(second));
        return Err(repeated(first.unwrap_or(second), second));
    }
    Ok(members)
}

fn invalid(error: serde_json::Error) -> Refusal {
    refusal!(JsonInvalid, "the body: {error}")
}

/// Keeps every member, where a map would keep the last of two.
struct Every;

impl<'a> Visitor<'a> for Every {
    type Value = Members<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<Access: MapAccess<'a>>(self, mut map: Access) -> Result<Members<'a>, Access::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
