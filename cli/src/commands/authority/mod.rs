//! Checks, delegations, approvals, and declared against measured trust.

mod apply;
pub(super) mod approve;
pub(super) mod attest;
mod attestor;
pub(super) mod bars;
pub(super) mod check;
mod delegate;
pub(super) mod mesh_file;

use anyhow::Result;

use super::block_on;
use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Command {
    Check(check::Args),
    Delegate(delegate::Delegate),
    Undelegate(delegate::Undelegate),
    Approve(approve::Args),
    Apply(apply::Args),
    Attest(attest::Args),
}

impl Command {
    pub fn run(self) -> Result<Report> {
        match self {
            Self::Check(args) => block_on(check::run(args)),
            Self::Delegate(args) => block_on(args.run()),
            Self::Undelegate(args) => block_on(args.run()),
            Self::Approve(args) => block_on(approve::run(args)),
            Self::Apply(args) => block_on(apply::run(args)),
            Self::Attest(args) => block_on(attest::run(args)),
        }
    }
}
