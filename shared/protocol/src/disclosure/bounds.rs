//! Holding a package to its limits before anything is built from it.
//!
//! An item of a list takes two bytes of JSON and tens in memory, so the limit on bytes alone bounds little.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::{Result, limits, require};

/// No tree has a longer path.
const LONGEST_PATH: usize = u64::BITS as usize;

/// Refuses a package that is past a limit, and reads no further than the item that takes it there.
/// Any other fault is left to the parser, which says more about it.
pub(super) fn check(package: &[u8]) -> Result<()> {
    limits::at_most("bytes in a disclosure", package.len(), limits::DISCLOSURE_BYTES)?;
    let text = package.strip_prefix("\u{feff}".as_bytes()).unwrap_or(package);
    let mut too_long = None;
    serde_json::Deserializer::from_slice(text).deserialize_map(Package(&mut too_long)).ok();
    require!(
        too_long.is_none(),
        LimitExceeded,
        "{} in a disclosure: there are more than the limit of {}",
        too_long.unwrap_or_default(),
        limits::DISCLOSURE_RECEIPTS
    );
    Ok(())
}

/// Looks for a list that is too long, and notes its name.
struct Package<'a>(&'a mut Option<String>);

impl<'de> Visitor<'de> for Package<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(name) = members.next_key::<String>()? {
            if matches!(&*name, "receipts" | "proofs") {
                members.next_value_seed(List { name, too_long: self.0 })?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

struct List<'a> {
    name: String,
    too_long: &'a mut Option<String>,
}

impl<'de> DeserializeSeed<'de> for List<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for List<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for _ in 0..=limits::DISCLOSURE_RECEIPTS {
            if items.next_element::<IgnoredAny>()?.is_none() {
                return Ok(());
            }
        }
        *self.too_long = Some(self.name);
        Err(de::Error::custom("too long"))
    }
}

/// Reads a proof's hashes. Of too many it keeps one too many, so that the proof still fails.
pub(super) fn path<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    struct Path;

    impl<'de> Visitor<'de> for Path {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of hashes")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<String>, A::Error> {
            let mut hashes = Vec::new();
            while let Some(hash) = items.next_element()? {
                if hashes.len() <= LONGEST_PATH {
                    hashes.push(hash);
                }
            }
            Ok(hashes)
        }
    }

    input.deserialize_seq(Path)
}
