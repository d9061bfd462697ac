//! Holding a package to its limits before anything is built from it.
//!
//! An item of a list takes two bytes of JSON and tens in memory, so the limit on bytes alone bounds little.

use std::fmt;

use serde::de::{Deserializer, SeqAccess, Visitor};

use crate::{Result, limits, refusal};

/// No tree has a longer path.
const LONGEST_PATH: usize = u64::BITS as usize;
/// The members whose items are counted.
const LISTS: [&str; 2] = ["receipts", "proofs"];
/// Room for either name with every letter escaped, and for its quotes.
const NAME_BYTES: usize = 64;

/// Counts a package's receipts and proofs as its bytes go by, in pieces of any size, and keeps none of them.
/// Any other fault is left to the parser, which says more about it.
#[derive(Debug, Default)]
pub struct Tally {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The start of the package's last own string, as it is written. Where a list opens, that is its name.
    name: Vec<u8>,
    /// The list that is open, and how many of its items have begun.
    list: Option<(&'static str, usize)>,
}

impl Tally {
    /// A tally for a package of this many bytes, unless that is too many.
    pub fn new(bytes: usize) -> Result<Self> {
        limits::at_most("bytes in a disclosure", bytes, limits::DISCLOSURE_BYTES).map(|()| Self::default())
    }

    /// Takes the next piece, and refuses at the comma that announces one item too many.
    pub fn read(&mut self, mut piece: &[u8]) -> Result<()> {
        while let Some((&byte, rest)) = piece.split_first() {
            if self.in_string {
                piece = self.skip_string(piece);
                continue;
            }
            piece = rest;
            match (byte, self.depth) {
                (b'"', 1) => (self.in_string, self.name) = (true, vec![byte]),
                (b'"', _) => self.in_string = true,
                (b'[', 1) => (self.depth, self.list) = (2, self.named_list().map(|list| (list, 1))),
                (b'{', 1) => (self.depth, self.list) = (2, None),
                (b'[' | b'{', _) => self.depth += 1,
                (b']' | b'}', 1..) => self.depth -= 1,
                (b',', 2) => self.count_item()?,
                _ => {}
            }
        }
        Ok(())
    }

    /// What is left of a piece after the string's next quote or escape.
    fn skip_string<'a>(&mut self, piece: &'a [u8]) -> &'a [u8] {
        let mut length = 1;
        if !std::mem::take(&mut self.escaped) {
            length =
                piece.iter().position(|byte| matches!(byte, b'"' | b'\\')).map_or(piece.len(), |at| at + 1);
            (self.in_string, self.escaped) = (piece[length - 1] != b'"', piece[length - 1] == b'\\');
        }
        if self.depth == 1 {
            self.name.extend(&piece[..length.min(NAME_BYTES - self.name.len())]);
        }
        &piece[length..]
    }

    fn named_list(&self) -> Option<&'static str> {
        let name: String = serde_json::from_slice(&self.name).ok()?;
        LISTS.into_iter().find(|list| *list == name)
    }

    fn count_item(&mut self) -> Result<()> {
        match &mut self.list {
            Some((list, items @ limits::DISCLOSURE_RECEIPTS)) => {
                return Err(refusal!(
                    LimitExceeded,
                    "{list} in a disclosure: there are more than the limit of {items}"
                ));
            }
            Some((_, items)) => *items += 1,
            None => {}
        }
        Ok(())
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
