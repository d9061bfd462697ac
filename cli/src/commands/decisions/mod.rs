//! Finding, explaining and replaying decisions.

use anyhow::Result;

use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> Result<Report> {
        match self {}
    }
}
