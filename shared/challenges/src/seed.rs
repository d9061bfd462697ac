//! The one source of chance.

use std::fmt;

use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};
use sha2::{Digest, Sha256};

use crate::Challenge;

/// Decides the variant and the cases of every challenge. Whoever knows it knows the hidden answers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Seed(pub [u8; 32]);

impl Seed {
    /// A seed that nobody can guess.
    pub fn random() -> Self {
        Self(rand::random())
    }

    /// The cipher is named, since `StdRng` may change. What a statement shows of its stream tells nothing of the rest.
    pub(crate) fn dice(self, challenge: Challenge) -> Dice {
        Dice::from_seed(Sha256::new_with_prefix(self.0).chain_update(challenge.id()).finalize().into())
    }
}

/// A numbered seed, for practice.
impl From<u64> for Seed {
    fn from(number: u64) -> Self {
        let mut bytes = [0; 32];
        bytes[..8].copy_from_slice(&number.to_le_bytes());
        Self(bytes)
    }
}

/// Keeps the secret out of logs.
impl fmt::Debug for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Seed(..)")
    }
}

pub(crate) type Dice = ChaCha20Rng;

pub(crate) fn pick<T: Copy>(dice: &mut Dice, choices: &[T]) -> T {
    choices[dice.random_range(0..choices.len())]
}

/// A few lower-case letters.
pub(crate) fn word(dice: &mut Dice) -> String {
    (0..dice.random_range(3..=6)).map(|_| char::from(dice.random_range(b'a'..=b'z'))).collect()
}
