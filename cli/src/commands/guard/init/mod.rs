//! `trustmesh guard init`

mod draft;
mod openapi;
mod references;
mod tools;

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;
use trustmesh_guard::{Front, SETTINGS_FILE, Settings};
use trustmesh_protocol::{Did, Name, require};

use self::draft::Draft;
use crate::{
    commands::decisions::table,
    connect::{Connect, did_or_key_file},
    deployment::NewWorld,
    files, local,
    report::Report,
};

/// Make a guard's folder, with its settings and a policy in shadow mode drafted from an OpenAPI file or an MCP server's tools
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source").required(true),
    after_help = "Example:\n  \
        trustmesh guard init billing --slug billing --openapi openapi.yaml --upstream http://127.0.0.1:8000 --key operator.pem\n  \
        trustmesh guard init files --slug files --mcp --upstream http://127.0.0.1:8000/mcp --key operator.pem\n\n\
        What only reads is drafted as low, what deletes or may destroy as high, and the rest as medium."
)]
pub struct Args {
    /// A new or empty folder
    dir: PathBuf,
    /// The world's name
    #[arg(long)]
    slug: Name,
    /// Draft from this OpenAPI 3 file, in JSON or YAML
    #[arg(long, group = "source", value_name = "FILE")]
    openapi: Option<PathBuf>,
    /// Draft from the tools that the upstream lists, over streamable HTTP
    #[arg(long, group = "source", conflicts_with = "front")]
    mcp: bool,
    /// The API's base URL or the MCP endpoint; without a path, an API's routes start with that of its `servers`
    #[arg(long, value_name = "URL", required_unless_present = "front", required_if_eq("front", "http"))]
    upstream: Option<String>,
    /// How an API's calls reach the guard [default: http, its own reverse proxy]
    #[arg(long, value_parser = PossibleValuesParser::new(["http", "envoy", "forward-auth"])
        .try_map(|front| serde_json::from_value::<Front>(front.into())))]
    front: Option<Front>,
    /// A header for the upstream, with the environment variable that holds its value; may be repeated
    #[arg(long, value_name = "HEADER=VARIABLE", value_parser = header_and_variable)]
    header_from_env: Vec<(String, String)>,
    /// An agent that holds the authority for the high actions, as a did:key or its key file; may be repeated
    #[arg(long, value_parser = did_or_key_file)]
    agent: Vec<Did>,
    /// The category of the world
    #[arg(long, default_value = "service")]
    category: Name,
    /// Where it listens [default: a free port on loopback]
    #[arg(long)]
    listen: Option<SocketAddr>,
    /// The URL at which the gateway reaches it [default: http://LISTEN]
    #[arg(long)]
    endpoint: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

fn header_and_variable(text: &str) -> Result<(String, String)> {
    let (header, variable) = text.split_once('=').context("it has no `=`")?;
    Ok((header.parse::<http::HeaderName>()?.to_string(), variable.to_owned()))
}

pub async fn run(args: Args) -> Result<Report> {
    let Args { dir, slug, category, endpoint, connect, .. } = args;
    let settings = Settings {
        front: if args.mcp { Front::Mcp } else { args.front.unwrap_or_default() },
        upstream: args.upstream,
        headers_from_env: args.header_from_env.into_iter().collect(),
        ..Settings::default()
    };
    settings.check()?;
    let mut draft = Draft::new(settings);
    match &args.openapi {
        Some(file) => openapi::add_operations(&mut draft, file)?,
        None => tools::add_tools(&mut draft).await?,
    }
    let why: String = draft.warnings.iter().map(|warning| format!("; {warning}")).collect();
    require!(!draft.actions.is_empty(), ArgumentInvalid, "there is no operation or tool to guard{why}");
    let policy = draft.policy(&slug, &args.agent)?;

    // Nothing is written until all has been read, so a failed call can simply be made again.
    let (operator, listen) = (connect.client().await?, args.listen.unwrap_or_else(local::free_address));
    let world = NewWorld { slug: slug.clone(), category, listen, endpoint, database: None };
    let record = world.create(&dir, &operator, &connect.options()?)?.settings.record;
    files::write(&dir.join(SETTINGS_FILE), toml::to_string(&draft.settings)?)?;
    files::write(&dir.join("policy.toml"), policy)?;

    let (dir, Draft { actions, warnings, .. }) = (dir.display(), draft);
    let listed = table(actions.iter().map(|it| [it.call.clone(), it.name.clone(), it.severity.to_string()]));
    let warned: String = warnings.iter().map(|warning| format!("warning: {warning}\n")).collect();
    let text = format!(
        "Made {dir} for the world {slug}, which will listen on {listen}.\n{listed}{warned}\n\
         Read {dir}/policy.toml, whose severities are guesses. Next:\n  \
         trustmesh world register {dir}\n  \
         trustmesh world approve {slug}    with an admin's key\n  \
         trustmesh policy apply {dir}/policy.toml\n  \
         trustmesh guard run {dir}"
    );
    Ok(Report::new(
        text,
        json!({ "record": record, "listen": listen, "actions": actions, "warnings": warnings }),
    ))
}
