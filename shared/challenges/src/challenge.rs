//! The five challenges, and what each is worth.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::exam::Exam;
use crate::{JudgeFault, Judgement, Language, Seed, Statement};
use crate::{binary_search, fizzbuzz, json_parser, judge, merkle_tree, rate_limiter};

/// A programming task. It is written, parsed and serialized as its id, such as `binary-search`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "&'static str", try_from = "String")]
pub enum Challenge {
    /// Words for the multiples of three divisors.
    FizzBuzz,
    /// A search of a sorted list that is too long to build.
    BinarySearch,
    /// A parser for a dialect of JSON.
    JsonParser,
    /// A token bucket for each client.
    RateLimiter,
    /// A Merkle root and an inclusion proof.
    MerkleTree,
}

impl Challenge {
    /// Every challenge, the easiest first.
    pub const ALL: [Self; 5] =
        [Self::FizzBuzz, Self::BinarySearch, Self::JsonParser, Self::RateLimiter, Self::MerkleTree];

    /// The name that agents know it by.
    pub fn id(self) -> &'static str {
        match self {
            Self::FizzBuzz => "fizzbuzz",
            Self::BinarySearch => "binary-search",
            Self::JsonParser => "json-parser",
            Self::RateLimiter => "rate-limiter",
            Self::MerkleTree => "merkle-tree",
        }
    }

    /// `easy`, `medium` or `hard`.
    pub fn difficulty(self) -> &'static str {
        self.tier().difficulty
    }

    /// Its weight in a session's mean score.
    pub fn weight(self) -> u32 {
        self.tier().weight
    }

    /// How long after joining a solution is still accepted.
    pub fn time_limit(self) -> Duration {
        Duration::from_mins(self.tier().minutes)
    }

    /// States the variant that `seed` draws.
    pub fn statement(self, seed: Seed) -> Statement {
        self.exam(seed).statement
    }

    /// Runs a solution on the hidden cases that `seed` draws, and blocks until it ends or is stopped.
    ///
    /// Whatever the solution does, it gets a score. An error is a fault of the host, never of the agent.
    pub fn judge(self, seed: Seed, language: Language, solution: &str) -> Result<Judgement, JudgeFault> {
        judge::judge(&self.exam(seed), language, solution)
    }

    fn exam(self, seed: Seed) -> Exam {
        match self {
            Self::FizzBuzz => Exam::draw::<fizzbuzz::Rules>(self, seed),
            Self::BinarySearch => Exam::draw::<binary_search::Rules>(self, seed),
            Self::JsonParser => Exam::draw::<json_parser::Rules>(self, seed),
            Self::RateLimiter => Exam::draw::<rate_limiter::Rules>(self, seed),
            Self::MerkleTree => Exam::draw::<merkle_tree::Rules>(self, seed),
        }
    }

    fn tier(self) -> Tier {
        match self {
            Self::FizzBuzz | Self::BinarySearch => Tier { difficulty: "easy", weight: 15, minutes: 5 },
            Self::JsonParser | Self::RateLimiter => Tier { difficulty: "medium", weight: 25, minutes: 10 },
            Self::MerkleTree => Tier { difficulty: "hard", weight: 35, minutes: 15 },
        }
    }
}

struct Tier {
    difficulty: &'static str,
    weight: u32,
    minutes: u64,
}

/// An id that names no [`Challenge`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown challenge {:?}; use one of {}", .0, Challenge::ALL.map(Challenge::id).join(", "))]
pub struct UnknownChallenge(String);

impl fmt::Display for Challenge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}

impl FromStr for Challenge {
    type Err = UnknownChallenge;

    fn from_str(id: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|challenge| challenge.id() == id);
        found.ok_or_else(|| UnknownChallenge(id.to_owned()))
    }
}

impl From<Challenge> for &'static str {
    fn from(challenge: Challenge) -> Self {
        challenge.id()
    }
}

impl TryFrom<String> for Challenge {
    type Error = UnknownChallenge;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        id.parse()
    }
}
