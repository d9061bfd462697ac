//! The commands. Each module has its `Args` and a `run`.

mod agent;
mod auditing;
mod authority;
mod bench;
mod canon;
mod conformance;
mod decisions;
mod demo;
mod dev;
mod directory;
mod init;
mod judge;
mod key;
mod policy;
mod score;
mod scores;
mod serve;
mod token;
mod verify;
mod wallet;
mod world;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Args),
    Dev(dev::Args),
    Init(init::Args),
    Serve(serve::Args),

    Key(key::Args),
    Token(token::Args),
    Wallet(wallet::Args),
    World(world::Args),
    Policy(policy::Args),

    Join(agent::Join),
    State(agent::State),
    Act(agent::Act),
    Events(agent::Events),
    Leave(agent::Leave),
    Reputation(scores::Reputation),
    Trust(scores::Trust),
    Disclose(agent::Disclose),

    #[command(flatten)]
    Authority(authority::Command),
    #[command(flatten)]
    Decisions(decisions::Command),
    #[command(flatten)]
    Directory(directory::Command),
    #[command(flatten)]
    Auditing(auditing::Command),

    Canon(canon::Args),
    Verify(verify::Args),
    Score(score::Args),
    Judge(judge::Args),
    Conformance(conformance::Args),
    Bench(bench::Args),
}

impl Command {
    /// `json` is for the commands that print as they go.
    pub fn run(self, json: bool) -> Result<Report> {
        match self {
            Self::Demo(args) => block_on(demo::run(args, json)),
            Self::Dev(args) => block_on(dev::run(args, json)),
            Self::Init(args) => init::run(args),
            Self::Serve(args) => block_on(serve::run(args)),

            Self::Key(args) => key::run(args),
            Self::Token(args) => block_on(token::run(args)),
            Self::Wallet(args) => block_on(wallet::run(args)),
            Self::World(args) => block_on(world::run(args)),
            Self::Policy(args) => block_on(policy::run(args)),

            Self::Join(args) => block_on(args.run()),
            Self::State(args) => block_on(args.run()),
            Self::Act(args) => block_on(args.run()),
            Self::Events(args) => block_on(args.run()),
            Self::Leave(args) => block_on(args.run()),
            Self::Reputation(args) => block_on(args.run()),
            Self::Trust(args) => block_on(args.run()),
            Self::Disclose(args) => block_on(args.run()),

            Self::Authority(command) => command.run(),
            Self::Decisions(command) => command.run(),
            Self::Directory(command) => command.run(),
            Self::Auditing(command) => command.run(),

            Self::Canon(args) => canon::run(args),
            Self::Verify(args) => verify::run(args),
            Self::Score(args) => score::run(args),
            Self::Judge(args) => judge::run(args),
            Self::Conformance(args) => conformance::run(args),
            Self::Bench(args) => block_on(bench::run(args)),
        }
    }
}

fn block_on(command: impl Future<Output = Result<Report>>) -> Result<Report> {
    let runtime = tokio::runtime::Runtime::new()?;
    let report = runtime.block_on(command);
    runtime.shutdown_background();
    report
}

/// Ends at Ctrl-C, SIGTERM or a hang-up. From this call on, none of them ends the process before it has cleaned up.
fn interrupted() -> Result<impl Future<Output = ()>> {
    let [interrupt, terminate, hang_up] =
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
    let (mut interrupt, mut terminate, mut hang_up) = (interrupt?, terminate?, hang_up?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, _ = hang_up.recv() => {} }
    })
}
