//! The formats of trustmesh: canonical JSON, keys, signed documents, Merkle proofs, checkpoints and wallets.
//!
//! Nothing here does I/O or reads a clock. Bytes become a [`Signed`] document by parsing, and a
//! [`Verified`] one only through the verifier.

#[macro_use]
mod text;

pub mod checkpoint;
pub mod cosignature;
pub mod disclosure;
pub mod documents;
pub mod inspect;
pub mod json;
pub mod limits;
pub mod merkle;
pub mod note;
pub mod spore;
pub mod tiles;
pub mod token;
pub mod toml_file;
pub mod wallet;

mod entry;
mod key;
mod name;
mod refusal;
mod score;
mod signed;
mod time;
mod verified;

pub use entry::{Entry, Logged, Topic};
pub use key::{Did, Key};
pub use name::{Digest, Name};
pub use refusal::{Citation, Reason, Refusal, Result};
pub use score::Score;
pub use signed::{Body, Content, Form, Header, Signed, schema_of};
pub use time::{Duration, Timestamp};
pub use verified::Verified;
