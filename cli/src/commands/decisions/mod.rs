//! Finding, explaining and replaying decisions.

pub(super) mod evidence;
pub(super) mod explain;
mod list;
pub(super) mod log;
pub(super) mod replay;
pub(super) mod search;

use anyhow::Result;

use super::block_on;
use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Command {
    Decisions(list::Args),
    Explain(explain::Args),
    Replay(replay::Args),
}

impl Command {
    pub fn run(self) -> Result<Report> {
        match self {
            Self::Decisions(args) => block_on(list::run(args)),
            Self::Explain(args) => block_on(explain::run(args)),
            Self::Replay(args) => block_on(replay::run(args)),
        }
    }
}

/// Lines whose cells stand in columns.
pub(super) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [_; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

/// A heading and its items, or nothing if there are none.
fn section(heading: &str, items: &[String]) -> String {
    let items: String = items.iter().map(|item| format!("  - {item}\n")).collect();
    if items.is_empty() { items } else { format!("\n{heading}:\n{items}") }
}
