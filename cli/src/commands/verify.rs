//! `trustmesh verify`

use std::{path::PathBuf, time::SystemTime};

use anyhow::Result;
use serde_json::{Value, json};
use trustmesh_protocol::{
    Did, Reason, Refusal, Timestamp,
    checkpoint::LogProof,
    inspect::{Check, Given, Inspection, Place, inspect},
};

use crate::{files, report::Report};

/// Check a signed document, a disclosure or a Spore document, offline
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh verify receipt.json --proof receipt.tlog-proof --log-key log.vkey"
)]
pub struct Args {
    /// The document; `-` is standard input
    file: PathBuf,
    /// A tlog-proof that the document is logged
    #[arg(long, value_name = "FILE")]
    proof: Option<PathBuf>,
    /// The verifier key of a log that you believe; may be repeated
    #[arg(long, value_name = "FILE")]
    log_key: Vec<PathBuf>,
    /// Who must have signed: a file with a did:key, or with a public key in PEM
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// The JSON that a Spore receipt.v1 must be about
    #[arg(long, value_name = "FILE")]
    subject: Option<PathBuf>,
    /// Whom the document must be for, if it names an audience, a recipient or a mesh
    #[arg(long)]
    audience: Option<String>,
    /// Check as of this time, such as 2027-01-02T09:00:00Z [default: now]
    #[arg(long, value_name = "TIME", value_parser = Timestamp::from_typed)]
    at: Option<Timestamp>,
    /// Fail on any warning
    #[arg(long)]
    strict: bool,
}

/// A refusal is an answer here too, so that the JSON always has `valid`, `reason` and `warnings`.
pub fn run(args: Args) -> Result<Report> {
    Ok(match check(&args) {
        Ok(inspection) => {
            let fatal = inspection.warnings.first().filter(|_| args.strict);
            report(Some(&inspection), fatal)
        }
        Err(error) => {
            let mut refusal = error.downcast::<Refusal>()?;
            if refusal.reason == Reason::CheckpointInvalid && args.log_key.is_empty() {
                refusal.message.push_str("; name the log's verifier key with --log-key");
            }
            report(None, Some(&refusal))
        }
    })
}

fn check(args: &Args) -> Result<Inspection> {
    let document = files::read(&args.file)?;
    let subject = args.subject.as_deref().map(files::read).transpose()?;
    let log_keys = args.log_key.iter().map(|path| files::log_key(path)).collect::<Result<Vec<_>>>()?;
    let key = args.key.as_deref().map(|path| files::parse(path, Did::from_file)).transpose()?;
    let proof = args.proof.as_deref().map(|path| files::parse(path, LogProof::from_file)).transpose()?;
    let given = Given {
        proof: proof.as_ref(),
        log_keys: &log_keys,
        key,
        subject: subject.as_deref(),
        audience: args.audience.as_deref(),
        now: args.at.unwrap_or_else(|| SystemTime::now().into()),
    };
    Ok(inspect(&document, given)?)
}

fn report(inspection: Option<&Inspection>, refusal: Option<&Refusal>) -> Report {
    let warnings = inspection.map_or(&[][..], |it| &it.warnings);
    let coded = |warning: &Refusal| json!({ "code": warning.reason, "message": warning.message });
    let json = json!({
        "valid": refusal.is_none(),
        "reason": refusal.map(|refusal| refusal.reason),
        "message": refusal.map(|refusal| &refusal.message),
        "warnings": warnings.iter().map(coded).collect::<Value>(),
        "checked": inspection.map_or(&[][..], |it| &it.checked),
        "format": inspection.map(|it| it.format),
        "issuer": inspection.map(|it| &it.issuer),
        "signer": inspection.map(|it| it.signer),
        "logged": inspection.map(|it| &it.logged),
        "kept": inspection.map(|it| it.kept),
    });
    let mut lines = vec![refusal.map_or_else(|| "valid".to_owned(), |refusal| format!("invalid: {refusal}"))];
    lines.extend(inspection.into_iter().flat_map(describe));
    lines.extend(warnings.iter().map(|warning| format!("  warning  {warning}")));
    Report::new(lines.join("\n"), json).passing(refusal.is_none())
}

fn describe(inspection: &Inspection) -> Vec<String> {
    let Inspection { format, issuer, signer, checked, logged, kept, .. } = inspection;
    let checked: Vec<_> = checked.iter().copied().map(Check::as_str).collect();
    // A Spore issuer is any text, so it is quoted and cannot pass for a line of this report.
    let author = match signer {
        Some(signer) if signer.to_string() == *issuer => issuer.clone(),
        Some(signer) => format!("{issuer:?}, signed by {signer}"),
        None => format!("{issuer:?}, as it claims; authorship is not checked, since it is not signed"),
    };
    let mut lines = vec![
        format!("  format   {format}"),
        format!("  issuer   {author}"),
        format!("  checked  {}", checked.join(", ")),
    ];
    if let Some(Place { origin, index, tree_size }) = logged {
        lines.push(format!("  logged   at index {index} of {tree_size} in {origin}"));
    }
    lines.extend(kept.map(|kept| format!("  receipts {kept} kept")));
    lines
}
