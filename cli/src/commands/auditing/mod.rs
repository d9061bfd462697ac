//! Checking, copying and restoring the log.

mod audit;
mod cosigning;
mod history;
mod mirror;
mod restore;
mod signed_log;
mod source;
mod witness;

use anyhow::Result;

use super::block_on;
use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Command {
    Audit(audit::Args),
    Witness(witness::Args),
    Mirror(mirror::Args),
    Restore(restore::Args),
}

impl Command {
    pub fn run(self) -> Result<Report> {
        match self {
            Self::Audit(args) => block_on(audit::run(args)),
            Self::Witness(args) => block_on(witness::run(args)),
            Self::Mirror(args) => block_on(mirror::run(args)),
            Self::Restore(args) => block_on(restore::run(args)),
        }
    }
}
