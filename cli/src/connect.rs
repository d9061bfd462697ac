//! How a command finds its mesh, and whose key it speaks with.

use std::path::PathBuf;

use anyhow::{Context, Result};
use trustmesh_api::ledger::GetCheckpointRequest;
use trustmesh_protocol::{Did, Key, note::VerifierKey};
use trustmesh_sdk::{Client, Options};

use crate::{deployment::Deployment, files};

/// The folder of `trustmesh dev`, unless another is named.
pub const DEFAULT_FOLDER: &str = ".trustmesh";

/// The options of every command that talks to a mesh.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Connection")]
pub struct Connect {
    /// The private key to act as
    #[arg(long, global = true, env = "TRUSTMESH_KEY", value_name = "FILE")]
    key: Option<PathBuf>,
    /// The folder of `trustmesh dev` or `init`, which gives the gateway, its authority and the log's key
    #[arg(long, global = true, env = "TRUSTMESH_DATA", value_name = "DIR", default_value = DEFAULT_FOLDER)]
    pub data: PathBuf,
    /// The gateway's URL, instead of --data
    #[arg(long, global = true, env = "TRUSTMESH_GATEWAY", value_name = "URL")]
    gateway: Option<String>,
    /// The authority of that gateway's certificate, if the system does not trust it
    #[arg(long, global = true, env = "TRUSTMESH_CA", value_name = "FILE")]
    ca: Option<PathBuf>,
    /// The verifier key of the mesh that is meant; a gateway that names another gets no login
    #[arg(long = "log-key", global = true, env = "TRUSTMESH_LOG_KEY", value_name = "FILE")]
    pin: Option<PathBuf>,
}

impl Connect {
    /// How to reach the gateway.
    pub fn options(&self) -> Result<Options> {
        let options = match &self.gateway {
            Some(url) => Options::new(url),
            None => Deployment::at(&self.data)
                .client_options()
                .context("no mesh is named: run `trustmesh dev`, or pass --data or --gateway")?,
        };
        Ok(Options {
            authority: self.ca.as_deref().map(files::read).transpose()?.or(options.authority.clone()),
            log_key: self.log_key()?.or(options.log_key.clone()),
            add_headers: trustmesh_runtime::telemetry::inject,
            ..options
        })
    }

    /// The key of `--log-key`.
    pub fn log_key(&self) -> Result<Option<VerifierKey>> {
        self.pin.as_deref().map(files::log_key).transpose()
    }

    /// The same connection, pinned to the key in this file unless `--log-key` names one.
    #[must_use]
    pub fn or_pinned(&self, file: Option<PathBuf>) -> Self {
        Self { pin: self.pin.clone().or(file), ..self.clone() }
    }

    /// The folder of the mesh, unless a gateway is named instead.
    pub fn deployment(&self) -> Option<Deployment> {
        self.gateway.is_none().then(|| Deployment::at(&self.data))
    }

    /// The key of `--key`.
    pub fn key(&self) -> Result<Key> {
        let file = self.key.as_deref();
        files::key(file.context("pass --key FILE or set TRUSTMESH_KEY; `trustmesh key new FILE` makes one")?)
    }

    /// A client for `--key`.
    pub async fn client(&self) -> Result<Client> {
        self.client_for(self.key()?).await
    }

    /// A client that sees all that earlier commands have written.
    pub async fn client_for(&self, key: Key) -> Result<Client> {
        let client = Client::connect(self.options()?, key).await?;
        client.rpc().get_checkpoint(GetCheckpointRequest::default()).await?;
        Ok(client)
    }
}

/// Parses an argument that is a `did:key`, or the file of a private key whose name is meant.
pub fn did_or_key_file(text: &str) -> Result<Did> {
    if text.trim().starts_with("did:") {
        Ok(text.trim().parse()?)
    } else {
        Ok(files::key(text.as_ref())?.did())
    }
}
