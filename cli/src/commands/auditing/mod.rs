//! Checking, copying and restoring the log.

use anyhow::Result;

use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> Result<Report> {
        match self {}
    }
}
