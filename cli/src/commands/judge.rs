//! `trustmesh judge`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;
use trustmesh_challenges::{Challenge, Judgement, Language, PASS_SCORE};
use trustmesh_protocol::json;

use crate::{files, report::Report};

/// Practise for the benchmark, with no mesh: print a challenge, or run a solution to it
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh judge fizzbuzz --seed 1\n  trustmesh judge fizzbuzz solution.py --seed 1"
)]
pub struct Args {
    /// fizzbuzz, binary-search, json-parser, rate-limiter or merkle-tree
    challenge: Challenge,
    /// A .py or .js solution; `-` is standard input. Left out, the challenge is printed
    file: Option<PathBuf>,
    /// Which variant of the challenge
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// python or javascript, where the file's name does not say
    #[arg(long)]
    language: Option<Language>,
}

/// Exits with 1 if the solution does not pass.
pub fn run(args: Args) -> Result<Report> {
    let Args { challenge, seed, .. } = args;
    let Some(file) = args.file else {
        let statement = challenge.statement(seed.into());
        let json =
            json!({ "challenge": challenge, "seed": seed, "text": statement.text, "rules": statement.rules });
        return Ok(Report::new(statement.text, json));
    };
    let language = args.language.or_else(|| language_of(&file)).with_context(|| {
        format!("{} is not a .py or .js file; add --language python or --language javascript", file.display())
    })?;
    let solution = files::parse(&file, |file| json::decode(file).map(str::to_owned))?;
    let judgement = challenge.judge(seed.into(), language, &solution)?;

    let passed = judgement.passed();
    let mut json = json!(judgement);
    json["challenge"] = json!(challenge);
    json["seed"] = json!(seed);
    json["passed"] = json!(passed);
    let Judgement { score, cases_passed, cases, feedback } = judgement;
    let verdict = if passed { "passed".to_owned() } else { format!("failed; a pass needs {PASS_SCORE}") };
    let text = format!(
        "{challenge}, seed {seed}: score {score} ({cases_passed} of {cases} cases), {verdict}\n{}",
        feedback.unwrap_or_default()
    );
    Ok(Report::new(text, json).passing(passed))
}

fn language_of(file: &Path) -> Option<Language> {
    match file.extension()?.to_ascii_lowercase().to_str()? {
        "py" => Some(Language::Python),
        "js" | "mjs" | "cjs" => Some(Language::JavaScript),
        _ => None,
    }
}
