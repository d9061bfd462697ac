//! `trustmesh conformance`: other people's test vectors, run against the code that the mesh uses.
//!
//! Nothing is skipped. A folder or a file that has no runner fails, and so does one that holds no case.

mod canonical;
mod keys;
mod logs;
mod spore;
mod tally;
mod trust;
mod wallets;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use trustmesh_protocol::{Digest, json::decode, spore::conformance_receipt};

use self::tally::Tally;
use crate::{files, report::Report};

/// Run folders of public test vectors, and make a Spore conformance receipt if all pass
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  trustmesh conformance vectors --out conformance-receipt.json")]
pub struct Args {
    /// The folder that holds one folder of vectors for each format
    dir: PathBuf,
    /// Write the conformance receipt to this file; it is also in the JSON output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

/// Runs the cases of one file. An error means that the file itself is malformed.
type Runner = fn(&Path, &mut Tally) -> Result<()>;

/// A folder, how the path of a file in it starts, and what runs that file. The first match wins.
const RUNNERS: &[(&str, &str, Runner)] = &[
    ("caip10", "", wallets::accounts),
    ("did-key", "", keys::did_keys),
    ("eip191", "personal-sign", wallets::signatures),
    ("eip191", "siwe-verification_positive", wallets::sign_ins),
    ("eip55", "", wallets::checksums),
    ("rekor-v2", "", logs::logged_entry),
    ("rfc6962-merkle", "consistency/", logs::consistency),
    ("rfc6962-merkle", "inclusion/", logs::inclusion),
    ("rfc6962-merkle", "tree", logs::tree),
    ("rfc8032-ed25519", "", keys::signatures),
    ("rfc8037-jws", "", keys::jws),
    ("rfc8785-jcs", "appendix-b-numbers", canonical::listed_numbers),
    ("rfc8785-jcs", "es6-numbers", canonical::number_lines),
    ("rfc8785-jcs", "input/", canonical::input),
    ("rfc8785-jcs", "outhex/", canonical::hex_output),
    ("rfc8785-jcs", "output/", canonical::output),
    ("signed-note", "", logs::note),
    ("spore-envelope", "", spore::envelope),
    ("spore-receipts", "conformance-receipt", spore::receipt_pair),
    ("spore-receipts", "cross-runtime-vectors", spore::cross_runtime),
    ("ttp-aggregation", "", trust::aggregation),
];

/// Exits with 1 unless there were cases and all of them passed.
pub fn run(args: Args) -> Result<Report> {
    let (mut tallies, mut digests) = (BTreeMap::new(), Vec::new());
    for path in entries(&args.dir)?.into_iter().filter(|path| path.is_dir()) {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let tally = run_folder(&name, &path, &mut digests)?;
        tallies.insert(name, tally);
    }
    if tallies.is_empty() {
        let mut tally = Tally::default();
        tally.record("", Err(anyhow!("there is no folder of vectors here")));
        tallies.insert(args.dir.display().to_string(), tally);
    }

    let passed: usize = tallies.values().map(|tally| tally.passed).sum();
    let failed: usize = tallies.values().map(|tally| tally.failed).sum();
    let mut text: String = tallies.iter().map(|(folder, tally)| tally.describe(folder)).collect();
    text += &format!("{passed} passed, {failed} failed\n");

    let mut receipt = Value::Null;
    if failed == 0 {
        let payload = json!({
            "result": "PASS",
            "checks": { "total": passed, "passed": passed, "failed": 0 },
            "folders": tallies,
            "version": env!("CARGO_PKG_VERSION"),
        });
        let subject = format!("vectors:sha256:{}", Digest::of(digests));
        let canonical = conformance_receipt("trustmesh", &subject, &payload, SystemTime::now().into())?;
        receipt = serde_json::from_str(&canonical)?;
        text += &format!("conformance receipt {}\n", receipt["digest"].as_str().unwrap_or_default());
        args.out.map(|out| files::write(&out, canonical)).transpose()?;
    }
    let json = json!({ "passed": passed, "failed": failed, "folders": tallies, "receipt": receipt });
    Ok(Report::new(text, json).passing(failed == 0))
}

/// Adds the digest of each file that it runs to `digests`, so that the receipt names exactly these vectors.
fn run_folder(name: &str, folder: &Path, digests: &mut Vec<[u8; 32]>) -> Result<Tally> {
    let mut tally = Tally::default();
    let runners: Vec<_> = RUNNERS.iter().filter(|(known, ..)| *known == name).collect();
    if runners.is_empty() {
        let mut known: Vec<_> = RUNNERS.iter().map(|(known, ..)| *known).collect();
        known.dedup();
        tally.record("", Err(anyhow!("unknown folder; the known ones are {}", known.join(", "))));
        return Ok(tally);
    }
    for entry in entries(folder)? {
        for path in if entry.is_dir() { entries(&entry)? } else { vec![entry] } {
            let file = path.strip_prefix(folder)?.to_string_lossy();
            tally.run_file(&file, |tally| {
                let (.., runner) =
                    runners.iter().find(|(_, start, _)| file.starts_with(start)).context("unknown file")?;
                digests.push(Digest::of([files::read(&path)?]).0);
                runner(&path, tally)
            });
        }
    }
    if tally.cases() == 0 {
        tally.record("", Err(anyhow!("the folder holds no vectors")));
    }
    Ok(tally)
}

/// What a folder holds, in order, but for hidden files and notes on where the vectors came from.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut listed = listed.with_context(|| format!("cannot read {}", folder.display()))?;
    listed.retain(|entry| {
        let name = entry.file_name();
        ![".", "SOURCE", "README", "LICENSE"].iter().any(|start| name.to_string_lossy().starts_with(start))
    });
    listed.sort_by_key(fs::DirEntry::file_name);
    Ok(listed.iter().map(fs::DirEntry::path).collect())
}

fn read_text(path: &Path) -> Result<String> {
    Ok(decode(&files::read(path)?)?.to_owned())
}

/// Not through the canonicalizer, which is under test.
fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    Ok(serde_json::from_str(&read_text(path)?)?)
}

fn same<T: PartialEq<U> + std::fmt::Debug, U: std::fmt::Debug>(got: T, expected: U) -> Result<()> {
    ensure!(got == expected, "expected {expected:?} but got {got:?}");
    Ok(())
}
