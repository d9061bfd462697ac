//! Actions from the tools that an MCP server lists.

use std::time::Duration;

use anyhow::{Error, Result};
use rmcp::{
    ClientLifecycleMode, ClientServiceExt,
    model::{ProtocolVersion, Tool},
    service::ClientInitializeError,
    transport::{StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig},
};
use trustmesh_protocol::{documents::Severity, refusal};

use super::Draft;

const PATIENCE: Duration = Duration::from_secs(30);

pub async fn add_tools(draft: &mut Draft) -> Result<()> {
    let credentials = draft.settings.credentials()?;
    let headers = credentials.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
    let url = draft.settings.upstream.clone().unwrap_or_default();
    let config = StreamableHttpClientTransportConfig::with_uri(&*url).custom_headers(headers);
    let listed = tokio::time::timeout(PATIENCE, list(config)).await.unwrap_or_else(|late| Err(late.into()));
    let mut tools =
        listed.map_err(|error| refusal!(Unavailable, "{url} did not list its MCP tools: {error:#}"))?;

    // Of two tools with one name, the more harmful is kept.
    tools.sort_by_key(|tool| (tool.name.clone(), std::cmp::Reverse(severity(tool))));
    tools.dedup_by_key(|tool| tool.name.clone());
    tools.iter().for_each(|tool| draft.add_tool(&tool.name, severity(tool)));
    let silent = |tool: &&Tool| {
        severity(tool) == Severity::High
            && tool.annotations.as_ref().is_none_or(|it| it.destructive_hint.is_none())
    };
    let silent = tools.iter().filter(silent).count();
    if silent > 0 {
        draft
            .warnings
            .push(format!("{silent} tool(s) do not say whether they can destroy anything, and so are high"));
    }
    Ok(())
}

async fn list(config: StreamableHttpClientTransportConfig) -> Result<Vec<Tool>> {
    let lifecycle =
        ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None };
    let server =
        ().serve_with_lifecycle(StreamableHttpClientTransport::from_config(config), lifecycle)
            .await
            .map_err(cause)?;
    let tools = server.list_all_tools().await?;
    server.cancel().await?;
    Ok(tools)
}

/// The library's own message leaves the cause out, or buries it in the names of types.
fn cause(error: ClientInitializeError) -> Error {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => cause(*fallback),
        ClientInitializeError::TransportError { error, .. } => Error::from_boxed(error.error),
        other => other.into(),
    }
}

/// By MCP's defaults, a tool that does not say otherwise writes and may destroy.
fn severity(tool: &Tool) -> Severity {
    match &tool.annotations {
        Some(hints) if hints.read_only_hint == Some(true) => Severity::Low,
        Some(hints) if !hints.is_destructive() => Severity::Medium,
        _ => Severity::High,
    }
}
