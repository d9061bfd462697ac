//! `trustmesh mcp`: what an agent does from the command line, as the tools of an MCP server.

mod arguments;
mod tools;
mod unsettled;

use anyhow::{Context, Result};
use rmcp::{
    ServerHandler, ServiceExt,
    model::{CallToolResult, Implementation, ServerCapabilities, ServerConfig},
    service::ServerInitializeError,
    tool_handler,
};
use trustmesh_protocol::{Key, refusal};
use trustmesh_sdk::Client;

use self::unsettled::Unsettled;
use crate::{
    connect::Connect,
    report::{Report, describe},
};

/// Serve the mesh to an assistant over MCP, on standard input and output, acting as the key
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh mcp --key /home/me/agent.pem --data /home/me/.trustmesh")]
pub struct Args {
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(Args { connect }: Args) -> Result<Report> {
    // A wrong call ends here. A mesh that is down does not, since a host starts its servers only once.
    connect.options()?;
    let server = Server { key: connect.key()?, connect, unsettled: Unsettled::default() };
    match server.serve(rmcp::transport::stdio()).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        running => drop(running.context("the MCP handshake failed")?.waiting().await?),
    }
    Ok(Report::done())
}

struct Server {
    connect: Connect,
    key: Key,
    unsettled: Unsettled,
}

impl Server {
    /// Each call connects as a command would, so it sees what other programs have written since the last.
    async fn client(&self) -> Result<Client, CallToolResult> {
        self.connect.client_for(self.key.clone()).await.map_err(refused)
    }
}

#[tool_handler]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("trustmesh", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!(
                "You act as the agent {}.\n{}",
                self.key.did(),
                include_str!("instructions.md")
            ))
    }
}

/// What a tool gives. A refusal is a result and no protocol error, so that the model reads it.
type Answer = Result<CallToolResult, CallToolResult>;

/// A command's `--json`.
fn answer(report: Result<Report>) -> Answer {
    let (_, json) = report.map_err(refused)?.into_parts();
    Ok(CallToolResult::structured(json))
}

/// As on the command line, an error that is no refusal is a wrong call.
fn refused(error: impl Into<anyhow::Error>) -> CallToolResult {
    let refusal = error.into().downcast().unwrap_or_else(|error| refusal!(ArgumentInvalid, "{error:#}"));
    CallToolResult::structured_error(describe(&refusal))
}
