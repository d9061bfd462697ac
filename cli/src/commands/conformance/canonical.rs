//! RFC 8785: whole texts, and doubles.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use trustmesh_protocol::json;

use super::{Tally, read_json, read_text, same};
use crate::files;

/// The JSON file of the same name in a neighbouring folder.
fn counterpart(file: &Path, folder: &str) -> PathBuf {
    file.with_file_name("..").join(folder).join(file.file_name().unwrap_or_default()).with_extension("json")
}

fn canonical(file: &Path) -> Result<String> {
    files::parse(file, json::canonicalize)
}

pub fn input(file: &Path, tally: &mut Tally) -> Result<()> {
    tally.record("", same(canonical(file)?, read_text(&counterpart(file, "output"))?));
    Ok(())
}

pub fn output(file: &Path, tally: &mut Tally) -> Result<()> {
    tally.record("its own canonical form", same(canonical(file)?, read_text(file)?));
    Ok(())
}

pub fn hex_output(file: &Path, tally: &mut Tally) -> Result<()> {
    let expected: String = read_text(file)?.to_lowercase().split_whitespace().collect();
    tally.record("", same(hex::encode(canonical(&counterpart(file, "input"))?), expected));
    Ok(())
}

pub fn listed_numbers(file: &Path, tally: &mut Tally) -> Result<()> {
    #[derive(Deserialize)]
    struct Case {
        ieee754_hex: String,
        expected: Option<String>,
    }

    for Case { ieee754_hex: bits, expected } in read_json::<Vec<Case>>(file)? {
        tally.record(&bits, number(&bits, expected.as_deref()));
    }
    Ok(())
}

pub fn number_lines(file: &Path, tally: &mut Tally) -> Result<()> {
    for line in read_text(file)?.lines().filter(|line| !line.is_empty()) {
        let (bits, expected) = line.split_once(',').context("a line is not `bits,text`")?;
        tally.record(bits, number(bits, Some(expected)));
    }
    Ok(())
}

/// The double must print as `expected`, and so must the reader's output for two spellings of it. `None` is a refusal.
fn number(bits: &str, expected: Option<&str>) -> Result<()> {
    let value = f64::from_bits(u64::from_str_radix(bits, 16)?);
    same(json::number(value).as_deref(), expected)?;
    let mut spellings = [format!("{value:e}")].into_iter().chain(expected.map(str::to_owned));
    spellings.try_for_each(|text| same(json::canonicalize(text.as_bytes()).ok().as_deref(), expected))
}
