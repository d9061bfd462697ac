//! The languages that the sandbox runs.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The language of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Language {
    /// CPython 3.14.
    Python,
    /// QuickJS.
    JavaScript,
}

impl Language {
    /// Both languages.
    pub const ALL: [Self; 2] = [Self::Python, Self::JavaScript];

    fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::JavaScript => "javascript",
        }
    }
}

/// A name that is not a [`Language`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown language {0:?}; use python or javascript")]
pub struct UnknownLanguage(String);

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Language {
    type Err = UnknownLanguage;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|language| language.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| UnknownLanguage(name.to_owned()))
    }
}

impl TryFrom<String> for Language {
    type Error = UnknownLanguage;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.parse()
    }
}
