//! The commands. Each module has its `Args` and a `run`.

mod agent;
mod auditing;
mod authority;
mod bench;
mod canon;
mod completions;
mod conformance;
mod console;
mod decisions;
mod demo;
mod dev;
mod directory;
mod guard;
mod health;
mod init;
mod judge;
mod key;
mod mcp;
mod policy;
mod provision;
mod renew;
mod score;
mod scores;
mod serve;
mod soak;
mod token;
mod verify;
mod wallet;
mod world;

use anyhow::Result;
use tokio::{runtime::Runtime, signal::unix::SignalKind};
use trustmesh_runtime::telemetry;

use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Args),
    Dev(dev::Args),
    Init(init::Args),
    Provision(provision::Args),
    Serve(serve::Args),
    Health(health::Args),
    Renew(renew::Args),
    Guard(guard::Args),
    Console(console::Args),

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
    Mcp(mcp::Args),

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
    Soak(soak::Args),
    Completions(completions::Args),
}

impl Command {
    /// `json` is for the commands that print as they go.
    pub fn run(self, json: bool) -> Result<Report> {
        match self {
            Self::Demo(args) => block_on(demo::run(args, json)),
            Self::Dev(args) => block_on(dev::run(args, json)),
            Self::Init(args) => init::run(args),
            Self::Provision(args) => block_on(provision::run(args)),
            Self::Serve(args) => run_on(serve::runtime()?, serve::run(args)),
            Self::Health(args) => block_on(health::run(args)),
            Self::Renew(args) => block_on(renew::run(args)),
            Self::Guard(args) => block_on(guard::run(args)),
            Self::Console(args) => block_on(console::run(args)),

            Self::Key(args) => key::run(args),
            Self::Token(args) => block_on(token::run(args)),
            Self::Wallet(args) => block_on(wallet::run(args)),
            Self::World(args) => block_on(world::run(args)),
            Self::Policy(args) => block_on(policy::run(args)),

            Self::Join(args) => block_on(telemetry::command("trustmesh join", args.run())),
            Self::State(args) => block_on(telemetry::command("trustmesh state", args.run())),
            Self::Act(args) => block_on(telemetry::command("trustmesh act", args.run())),
            Self::Events(args) => block_on(args.run()),
            Self::Leave(args) => block_on(telemetry::command("trustmesh leave", args.run())),
            Self::Reputation(args) => block_on(args.run()),
            Self::Trust(args) => block_on(args.run()),
            Self::Disclose(args) => block_on(args.run()),
            Self::Mcp(args) => block_on(mcp::run(args)),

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
            Self::Soak(args) => block_on(soak::run(args)),
            Self::Completions(args) => completions::run(args),
        }
    }
}

fn block_on(command: impl Future<Output = Result<Report>>) -> Result<Report> {
    run_on(Runtime::new()?, command)
}

fn run_on(runtime: Runtime, command: impl Future<Output = Result<Report>>) -> Result<Report> {
    let report = runtime.block_on(command);
    runtime.shutdown_background();
    report
}

/// Ends at Ctrl-C, SIGTERM or a hang-up. From this call on, none of them ends the process before it has cleaned up.
fn interrupted() -> Result<impl Future<Output = ()>> {
    Ok(trustmesh_runtime::interrupted(&[SignalKind::hangup()])?)
}
