//! The rules, on logs that are built in memory.

#![allow(clippy::unwrap_used)]

mod decide;
mod log;
mod naive;
mod properties;
mod reach;
mod replay;
mod scores;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run, so that a failure always comes back.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(6962), failure_persistence: None, ..Config::default() }
}
