//! `trustmesh console`: pages rendered here, from what the public API tells the user's own key.

mod agent;
mod agents;
mod approvals;
mod decision;
mod decisions;
mod disputes;
mod door;
mod names;
mod overview;
mod page;
mod parts;
mod plots;
mod receipts;
mod shadow;
mod span;
pub(super) mod timing;

use std::{net::Ipv4Addr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, ensure};
use axum::{Router, middleware, routing::MethodFilter};
use serde_json::json;
use tokio::net::TcpListener;
use trustmesh_api::scoring::Window;
use trustmesh_protocol::Duration;
use trustmesh_sdk::Client;

use self::names::Names;
use crate::{
    connect::Connect,
    deployment::random_hex,
    report::{Report, say},
};

const TRACE_ID: &str = "{trace}";
const JAEGER: &str = "http://127.0.0.1:16686/trace/{trace}";

/// Look at decisions, agents, approvals and disputes in a browser, as the caller's key
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh console --mesh-file mesh.toml --key .trustmesh/admin.pem")]
pub struct Args {
    /// The mesh file, which names agents and issuers and declares trust
    #[arg(long, value_name = "FILE")]
    mesh_file: Option<PathBuf>,
    /// How far back trust is measured against what is declared, at most 24h
    #[arg(long, value_name = "SPAN", default_value = "5m")]
    window: Duration,
    /// Where a trace is shown; its id takes the place of {trace}
    #[arg(long, env = "TRUSTMESH_TRACE_URL", value_name = "URL", default_value = JAEGER, value_parser = trace_url)]
    trace_url: String,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,
    #[arg(from_global)]
    json: bool,
    #[command(flatten)]
    connect: Connect,
}

fn trace_url(text: &str) -> Result<String> {
    let web = text.starts_with("http://") || text.starts_with("https://");
    ensure!(web && text.contains(TRACE_ID), "it must be an http:// or https:// URL with {TRACE_ID} in it");
    Ok(text.to_owned())
}

/// What every page is made from.
struct Console {
    client: Client,
    names: Names,
    window: Duration,
    trace_url: String,
}

pub async fn run(Args { mesh_file, window, trace_url, port, json, connect }: Args) -> Result<Report> {
    let names = mesh_file.as_deref().map(Names::load).transpose()?.unwrap_or_default();
    let console = Console { client: connect.client().await?, names, window, trace_url };
    trustmesh_rules::scores::Window::try_from(console.window()).map_err(|it| anyhow::anyhow!(it.message))?;
    let (mesh, key) = (console.client.mesh().to_owned(), console.client.did());
    let (interrupted, (url, serving)) = (super::interrupted()?, console.open(port.unwrap_or(0)).await?);
    say(&if json {
        json!({ "url": url, "mesh": mesh, "key": key }).to_string()
    } else {
        format!(
            "The console of {mesh} is at\n\n  {url}\n\nWhoever has that address can act as {key}. Ctrl-C stops it."
        )
    });
    tokio::select! {
        () = interrupted => {}
        failed = serving => failed?,
    }
    Ok(Report::done())
}

impl Console {
    /// Listens on loopback, and gives the address of the overview. Every page is beside it, so links are relative.
    async fn open(self, port: u16) -> Result<(String, impl Future<Output = std::io::Result<()>>)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.with_context(|| format!("cannot listen on 127.0.0.1:{port}"))?;
        let secret: Arc<str> = random_hex::<16>().into();
        let url = format!("http://{}/{secret}/", listener.local_addr()?);

        let (read, write) = (MethodFilter::GET, MethodFilter::POST);
        let routes = Router::new()
            .route("/{secret}/", page::on(read, overview::show))
            .route("/{secret}/agents", page::on(read, agents::show))
            .route("/{secret}/agent", page::on(read, agent::show))
            .route("/{secret}/receipts", page::on(read, receipts::list))
            .route("/{secret}/receipt", page::on(read, receipts::show))
            .route("/{secret}/decisions", page::on(read, decisions::show))
            .route("/{secret}/decision", page::on(read, decision::show))
            .route("/{secret}/approvals", page::on(read, approvals::show))
            .route("/{secret}/approvals", page::on(write, approvals::answer))
            .route("/{secret}/disputes", page::on(read, disputes::show))
            .route("/{secret}/disputes", page::on(write, disputes::rule))
            .route("/{secret}/shadow", page::on(read, shadow::show))
            .fallback(|| async { (http::StatusCode::NOT_FOUND, "There is no such page.\n") })
            .layer(middleware::from_fn_with_state(secret, door::admit))
            .with_state(Arc::new(self));
        Ok((url, axum::serve(listener, routes).into_future()))
    }

    fn window(&self) -> Window {
        Window { millis: self.window.millis(), ..Window::default() }
    }
}
