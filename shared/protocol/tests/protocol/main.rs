//! The formats, on cases of our own. `trustmesh conformance` runs other people's.

#![allow(clippy::unwrap_used)]

mod canonical;
mod checkpoints;
mod disclosures;
mod documents;
mod inspection;
mod merkle;
mod mutations;
mod policies;
mod samples;
mod signatures;
mod spore;
mod tokens;
mod wallets;

use proptest::test_runner::{Config, RngSeed};
use trustmesh_protocol::{Reason, Result};

/// The same cases on every run, so that a failure always comes back.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(8785), failure_persistence: None, ..Config::default() }
}

/// The reason of a refusal, or `None` for a pass.
fn reason<T>(result: Result<T>) -> Option<Reason> {
    result.err().map(|refusal| refusal.reason)
}
