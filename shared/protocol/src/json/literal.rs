//! Free-form JSON, read as it is written.

use std::{collections::BTreeMap, fmt, iter};

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Any value. `Value`'s own reader takes an object that starts with the key `$serde_json::private::RawValue` for
/// the JSON in its string, as no other reader does; this one keeps it an object.
#[derive(Debug)]
pub(crate) struct Literal(pub Value);

impl Literal {
    pub(crate) fn value<'de, D: Deserializer<'de>>(input: D) -> Result<Value, D::Error> {
        input.deserialize_any(AsWritten)
    }

    pub(crate) fn object<'de, D: Deserializer<'de>>(input: D) -> Result<Map<String, Value>, D::Error> {
        let members = BTreeMap::<String, Self>::deserialize(input)?;
        Ok(members.into_iter().map(|(key, Self(value))| (key, value)).collect())
    }
}

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::value(input).map(Self)
    }
}

struct AsWritten;

macro_rules! scalars {
    ($($visit:ident: $type:ty),+) => {
        $(fn $visit<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        })+
    };
}

impl<'de> Visitor<'de> for AsWritten {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let items = iter::from_fn(|| items.next_element().transpose());
        items.map(|item| item.map(|Literal(value)| value)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let members = iter::from_fn(|| members.next_entry::<String, _>().transpose());
        members.map(|member| member.map(|(key, Literal(value))| (key, value))).collect()
    }
}
