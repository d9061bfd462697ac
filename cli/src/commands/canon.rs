//! `trustmesh canon`

use std::{
    io::{self, ErrorKind, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use trustmesh_protocol::json;

use crate::{files, report::Report};

/// Print the canonical bytes of a JSON text (RFC 8785), with no newline
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  trustmesh canon receipt.json | sha256sum")]
pub struct Args {
    /// The JSON; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
}

/// Writes the bytes itself, since a report would escape some of them and add a newline.
pub fn run(args: Args) -> Result<Report> {
    let canonical = files::parse(&args.file, json::canonicalize)?;
    let mut out = io::stdout().lock();
    match out.write_all(canonical.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(Report::done()),
    }
}
