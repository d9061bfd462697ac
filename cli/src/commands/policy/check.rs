//! `trustmesh policy check`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use trustmesh_protocol::{
    Score,
    documents::{ActionRule, Policy},
};
use trustmesh_rules::{Bar, out_of_reach};

use crate::{commands::decisions::table, files, report::Report};

/// Check a policy file offline: print what each action needs, and warn of what no agent could reach
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh policy check payments.toml --strict")]
pub struct Args {
    /// The policy, in TOML
    file: PathBuf,
    /// Fail on any warning
    #[arg(long)]
    strict: bool,
}

pub fn run(Args { file, strict }: &Args) -> Result<Report> {
    let policy = files::parse(file, Policy::from_toml)?;
    let warnings = out_of_reach(&policy);
    let mut text = format!("The policy of {} is well formed, in mode {}.\n", policy.world, policy.mode);
    text += &table(
        policy.actions.iter().map(|(name, rule)| [name.clone(), rule.severity.to_string(), needs(rule)]),
    );
    text.extend(warnings.iter().map(|(key, why)| format!("warning: {key}: {why}\n")));

    let passes = !strict || warnings.is_empty();
    let warnings: Vec<_> = warnings.iter().map(|(key, why)| json!({ "key": key, "message": why })).collect();
    Ok(Report::new(text, json!({ "world": policy.world, "valid": passes, "warnings": warnings }))
        .passing(passes))
}

fn needs(rule: &ActionRule) -> String {
    let mut needs = "no trust".to_owned();
    if let Some(Bar { trust, window, receipts, issuers, floor, or_reputation }) = Bar::of(rule) {
        needs =
            format!("trust {trust} over {}, from {receipts} receipt(s) of {issuers} issuer(s)", window.span);
        needs.extend((floor > Score::default()).then(|| format!(", none below {floor}")));
        needs.extend(or_reputation.map(|bar| format!(", or a reputation of {bar}")));
    }
    needs.extend((!rule.approvers.is_empty()).then_some(", and an approval"));
    needs
}
