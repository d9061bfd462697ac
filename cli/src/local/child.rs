//! A child process that cannot outlive this one.

use std::{
    fs::{self, File},
    net::{SocketAddr, TcpStream},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
const START_TIMEOUT: Duration = Duration::from_secs(120);
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

/// A process that stops when its standard input closes: when this is dropped, or when this process dies in any way.
#[derive(Debug)]
pub struct Child {
    process: std::process::Child,
    log: PathBuf,
}

impl Child {
    /// Starts it in a process group of its own, so that Ctrl-C reaches only this process, which stops them in order.
    pub fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        let file = File::options()
            .create(true)
            .append(true)
            .open(log)
            .with_context(|| format!("cannot write {}", log.display()))?;
        let process = command.stdin(Stdio::piped()).stderr(file).process_group(0).spawn();
        Ok(Self {
            process: process.with_context(|| format!("cannot run {:?}", command.get_program()))?,
            log: log.to_owned(),
        })
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Fails, with the end of its log, if it has stopped.
    pub fn check(&mut self) -> Result<()> {
        let Some(status) = self.process.try_wait()? else { return Ok(()) };
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let last: Vec<_> = log.lines().rev().take(5).collect();
        bail!(
            "it stopped with {status}; {} ends:\n{}",
            self.log.display(),
            last.into_iter().rev().collect::<Vec<_>>().join("\n")
        )
    }

    /// Waits until it listens.
    pub async fn listening(&mut self, address: SocketAddr) -> Result<()> {
        let started = Instant::now();
        while TcpStream::connect(address).is_err() {
            self.check()?;
            ensure!(
                started.elapsed() < START_TIMEOUT,
                "it is still not listening on {address}; see {}",
                self.log.display()
            );
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    /// Ends it with SIGKILL.
    pub fn kill(mut self) {
        self.process.kill().ok();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let asked = Instant::now();
        while matches!(self.process.try_wait(), Ok(None)) {
            if asked.elapsed() > STOP_TIMEOUT {
                self.process.kill().ok();
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}
