//! Short names and digests.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr};

use sha2::{Digest as _, Sha256};
use smol_str::SmolStr;

use crate::{Refusal, Result, refusal, require};

/// A category or a world's name: 1 to 64 lower-case letters, digits, `.` and `-`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(SmolStr);

impl Name {
    /// The category of the benchmark world's receipts.
    pub const BENCHMARK: Self = Self(SmolStr::new_inline("benchmark"));
    /// The category of admission's receipts about single actions.
    pub const EXECUTION: Self = Self(SmolStr::new_inline("execution"));
}

impl FromStr for Name {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-');
        require!(
            (1..=64).contains(&text.len()) && text.bytes().all(allowed),
            ArgumentInvalid,
            "{text:?} must be 1 to 64 lower-case letters, digits, `.` and `-`"
        );
        Ok(Self(text.into()))
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

serde_as_text!(Name);

/// A SHA-256 digest, written in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// The digest of the parts, joined.
    pub fn of<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Self {
        Self(parts.into_iter().fold(Sha256::new(), Sha256::chain_update).finalize().into())
    }
}

impl FromStr for Digest {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        hex::FromHex::from_hex(text)
            .map(Self)
            .map_err(|_| refusal!(ArgumentInvalid, "{text:?} is not 64 hex digits"))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&alloy_primitives::hex::encode(self.0))
    }
}

serde_as_text_or_raw!(Digest);
