//! The benchmark's challenges and their judge.
//!
//! A [`Seed`] decides a challenge's variant, its examples and its hidden cases. The sandbox gets a solution and
//! the inputs; the expected answers stay out here. The same seed and solution always get the same [`Judgement`].

mod binary_search;
mod challenge;
mod exam;
mod feedback;
mod fizzbuzz;
mod json_parser;
mod judge;
mod merkle_tree;
mod rate_limiter;
mod seed;
mod solutions;

pub use trustmesh_sandbox::{Fault as JudgeFault, Language, UnknownLanguage};

pub use crate::challenge::{Challenge, UnknownChallenge};
pub use crate::exam::Statement;
pub use crate::judge::{Judgement, MAX_SOLUTION_BYTES, PASS_SCORE};
pub use crate::seed::Seed;
pub use crate::solutions::solve;
