//! Attestors: commands that measure an agent, whose readings are signed and logged as receipts that expire.

use std::{path::Path, process::Stdio};

use anyhow::{Context, Result, ensure};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use serde::Deserialize;
use tokio::{io::AsyncReadExt, process::Command};
use trustmesh_protocol::{
    Did, Digest, Name, Signed, Timestamp,
    disclosure::CLOCK_SKEW,
    documents::{Outcome, Receipt, ReceiptType},
    json,
};
use trustmesh_sdk::Client;

use super::mesh_file::Attestor;

const MAX_OUTPUT_BYTES: usize = 64 << 10;

/// What an attestor prints. Other keys are its own business.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reading {
    subject: Did,
    score: f64,
    issued_at: Timestamp,
}

/// An attestor's process group, which ends with it so that nothing that it started is left running.
struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        killpg(self.0, Signal::SIGKILL).ok();
    }
}

impl Attestor {
    /// Runs the command in `folder` and logs its reading as `issuer`; gives the score and the receipt's index.
    pub async fn attest(
        &self,
        folder: &Path,
        issuer: &Client,
        category: &Name,
        agent: Did,
    ) -> Result<(f64, u64)> {
        let Reading { subject, score, issued_at } = json::parse(&self.output(folder, agent).await?)
            .context("its output is not {subject, score, issuedAt}")?;
        let (now, max_age) = (issuer.now(), self.max_age.min(self.lifetime));
        ensure!(subject == agent, "its reading is about {subject}, not about {agent}");
        ensure!(now - issued_at <= max_age, "its reading is stale: {issued_at} is over {max_age} ago");
        ensure!(issued_at <= now + CLOCK_SKEW, "its reading is dated {issued_at}, in the future");

        let mut receipt =
            Receipt::new(ReceiptType::Attestation, agent, category.clone(), Outcome::Success, score);
        receipt.expires_at = Some(issued_at + self.lifetime);
        if receipt.is_negative() {
            receipt.outcome = Outcome::Failure;
        }
        // One reading is one document however often it is printed, so repeating it adds no evidence.
        let id = Digest::of([format!("{agent} {category} {issued_at} {score}")]).to_string();
        let signed = Signed::sign(issuer.key(), issued_at, &id, issuer.mesh(), receipt)?;
        Ok((score, issuer.append(vec![signed.bytes().clone()]).await?.remove(0)?))
    }

    async fn output(&self, folder: &Path, agent: Did) -> Result<Vec<u8>> {
        let (program, arguments) = self.command.split_first().context("`command` is empty")?;
        // Systems differ on whether a relative program is looked up before or after the change of folder.
        let program = if program.contains('/') { folder.join(program) } else { program.into() };
        let mut command = Command::new(&program);
        command.args(arguments).current_dir(folder).env("TRUSTMESH_SUBJECT", agent.to_string());
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).process_group(0).spawn();
        let mut child = child.with_context(|| format!("cannot run {}", program.display()))?;
        let _group = child.id().map(|id| Group(Pid::from_raw(id as i32)));

        let run = async {
            let (stdout, mut output) = (child.stdout.take().context("it has no output")?, Vec::new());
            stdout.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut output).await?;
            ensure!(output.len() <= MAX_OUTPUT_BYTES, "it printed more than {MAX_OUTPUT_BYTES} bytes");
            let status = child.wait().await?;
            ensure!(status.success(), "it failed with {status}");
            Ok(output)
        };
        let timeout = std::time::Duration::from_millis(self.timeout.millis().unsigned_abs());
        let ran = tokio::time::timeout(timeout, run).await.ok();
        ran.with_context(|| format!("it ran past its `timeout` of {}", self.timeout))?
    }
}
