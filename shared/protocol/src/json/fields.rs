//! Typed reading of an object's members, with errors that name the field.

use std::ops::Range;

use serde::de::{self, Deserialize, DeserializeOwned, IntoDeserializer, value::MapAccessDeserializer};

use super::{Canonical, Member, describe};
use crate::{Result, refusal, require};

/// The members of a canonical object that have not been read yet.
#[derive(Debug)]
pub struct Fields<'a> {
    text: &'a str,
    unread: Vec<&'a Member<'a>>,
}

impl<'a> Fields<'a> {
    pub(crate) fn of(canonical: &'a Canonical<'a>) -> Result<Self> {
        require!(canonical.text.starts_with('{'), DocumentInvalid, "a document is a JSON object");
        Ok(Self { text: &canonical.text, unread: canonical.members.iter().collect() })
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.unread.iter().any(|member| member.key == key)
    }

    /// Reads a field that must be there, and says where it stands.
    pub(crate) fn take<T: Deserialize<'a>>(&mut self, key: &str) -> Result<(T, Range<usize>)> {
        let position = self.unread.iter().position(|member| member.key == key);
        let member =
            self.unread.remove(position.ok_or_else(|| refusal!(DocumentInvalid, "missing field `{key}`"))?);
        let value = serde_json::from_str(self.value(member))
            .map_err(|error| refusal!(DocumentInvalid, "`{key}`: {}", describe(&error)))?;
        Ok((value, member.span.clone()))
    }

    /// Reads all that is left as one value.
    pub(crate) fn finish<T: DeserializeOwned>(mut self) -> Result<T> {
        self.unread.reverse();
        T::deserialize(MapAccessDeserializer::new(self)).map_err(|error| refusal!(DocumentInvalid, "{error}"))
    }

    fn value(&self, member: &Member<'_>) -> &'a str {
        &self.text[member.value_at..member.span.end]
    }
}

impl<'de> de::MapAccess<'de> for Fields<'de> {
    type Error = de::value::Error;

    fn next_key_seed<K: de::DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Self::Error> {
        self.unread.last().map(|member| seed.deserialize((*member.key).into_deserializer())).transpose()
    }

    fn next_value_seed<V: de::DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Self::Error> {
        let member = self.unread.pop().ok_or_else(|| de::Error::custom("a value was read before its key"))?;
        seed.deserialize(&mut serde_json::Deserializer::from_str(self.value(member)))
            .map_err(|error| de::Error::custom(format_args!("`{}`: {}", member.key, describe(&error))))
    }
}
