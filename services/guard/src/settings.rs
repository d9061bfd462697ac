//! `guard.toml`: where the guard stands, and which calls are which actions.

use std::{collections::BTreeMap, env, fs, num::NonZeroU32, path::Path};

use anyhow::Context;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use trustmesh_protocol::{Duration, Result, limits, require, toml_file};

use crate::{routes::Routes, upstream::Address};

/// The file's name, beside the `config.toml` of the world's folder.
pub const SETTINGS_FILE: &str = "guard.toml";

/// How calls reach the guard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Front {
    /// It is the reverse proxy of an HTTP API.
    #[default]
    Http,
    /// It is the reverse proxy of an MCP server that speaks streamable HTTP.
    Mcp,
    /// Envoy asks it, through `ext_authz` over gRPC.
    Envoy,
    /// nginx or Traefik asks it, over HTTP.
    ForwardAuth,
}

/// What a route's requests carry in their body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BodyKind {
    /// Nothing.
    None,
    /// JSON, whose members are parameters.
    Json,
    /// A URL-encoded form, whose fields are parameters.
    Form,
    /// Anything. The guard does not read it, and its digest is a parameter.
    Opaque,
}

/// One operation of an HTTP API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// Its name in the policy.
    pub action: String,
    /// By default `json` for `POST`, `PUT` and `PATCH`, and `none` for other methods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<BodyKind>,
    /// The parameters that come in the query. A route whose body is `none` takes any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub query: Vec<String>,
    /// The keys of the query or the form that may be repeated. Each becomes an array.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lists: Vec<String>,
}

/// The whole file. What is `None` has its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How calls reach the guard.
    pub front: Front,
    /// The base URL of the API, or the whole URL of the MCP endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upstream: Option<String>,
    /// Whether the proxy that asks has been set up to send each request's body.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub proxy_sends_body: bool,
    /// How long the upstream may be silent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// The largest body of a request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_body_bytes: Option<usize>,
    /// Calls a second from one agent to one replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls_per_agent: Option<NonZeroU32>,
    /// Headers for the upstream, such as its credentials, each with the environment variable that holds its value.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers_from_env: BTreeMap<String, String>,
    /// The API's operations, each under a key such as `GET /invoices/{id}`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub routes: BTreeMap<String, Route>,
    /// The action of each MCP tool.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, String>,
    /// The action of each other MCP method that agents may call, such as `resources/read`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub methods: BTreeMap<String, String>,
}

impl Settings {
    /// Reads and checks the file in a world's folder.
    pub fn load(folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join(SETTINGS_FILE);
        let file = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let settings = toml_file::parse(&file).and_then(|it: Self| it.check().map(|()| it));
        Ok(settings.map_err(|refusal| refusal.about(path.display()))?)
    }

    /// Refuses settings that a guard could not run with, or that would do nothing.
    pub fn check(&self) -> Result<()> {
        if self.carries() {
            Address::parse(self.upstream.as_deref().unwrap_or_default())?;
            require!(!self.proxy_sends_body, ArgumentInvalid, "`proxy_sends_body` is for a proxy that asks");
        } else {
            require!(
                self.upstream.is_none() && self.timeout.is_none() && self.headers_from_env.is_empty(),
                ArgumentInvalid,
                "with this `front` the proxy calls the API; remove `upstream`, `timeout` and `headers_from_env`"
            );
        }
        if self.front == Front::Mcp {
            require!(self.routes.is_empty(), ArgumentInvalid, "an MCP server has `tools`, not `routes`");
        } else {
            require!(
                self.tools.is_empty() && self.methods.is_empty(),
                ArgumentInvalid,
                "`tools` and `methods` need `front = \"mcp\"`"
            );
        }
        require!(
            !self.methods.contains_key("tools/call"),
            ArgumentInvalid,
            "`methods` cannot map tools/call; name each tool under `tools`"
        );
        require!(
            self.timeout.is_none_or(|timeout| timeout.millis() > 0),
            ArgumentInvalid,
            "`timeout` must be more than 0"
        );
        for (name, action) in self.tools.iter().chain(&self.methods) {
            limits::identifier("action", action).map_err(|it| it.about(format_args!("{name:?}")))?;
        }
        Routes::new(&self.routes).map(drop)
    }

    /// The headers of `headers_from_env`, with their values.
    pub fn credentials(&self) -> anyhow::Result<HeaderMap> {
        let credentials = self.headers_from_env.iter().map(|(name, variable)| {
            let value = env::var(variable).ok().and_then(|value| HeaderValue::try_from(value.trim()).ok());
            let mut value = value
                .with_context(|| format!("`headers_from_env`: set {variable} to the value of {name}"))?;
            value.set_sensitive(true);
            let name = HeaderName::try_from(name).with_context(|| format!("`headers_from_env`: {name:?}"))?;
            Ok((name, value))
        });
        credentials.collect()
    }

    /// Whether the guard itself carries calls to the upstream, and so sees how they end.
    pub(crate) fn carries(&self) -> bool {
        matches!(self.front, Front::Http | Front::Mcp)
    }

    pub(crate) fn body_limit(&self) -> usize {
        self.max_body_bytes.unwrap_or(limits::PARAMS_BYTES)
    }

    pub(crate) fn sees_body(&self) -> bool {
        self.carries() || self.proxy_sends_body
    }
}
