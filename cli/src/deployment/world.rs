//! The folder that a world runs from.

use std::{fs, net::SocketAddr, path::Path};

use anyhow::Result;
use trustmesh_protocol::{Key, Name, documents::WorldRecord};
use trustmesh_runtime::{Clock, Config, tls};
use trustmesh_sdk::{Client, Options};
use trustmesh_world_kit::Settings;

/// A world that is yet to have a folder.
#[derive(Clone)]
pub struct NewWorld {
    /// Its slug, and its `worldId`.
    pub slug: Name,
    /// The category of its receipts.
    pub category: Name,
    /// Where it listens.
    pub listen: SocketAddr,
    /// The URL at which the gateway reaches it; by default plain HTTP/2 at `listen`.
    pub endpoint: Option<String>,
    /// The URL of its database, if it has one.
    pub database: Option<String>,
}

impl NewWorld {
    /// Writes the folder, with a new key, for the mesh that `operator` reaches through `options`.
    pub fn create(self, folder: &Path, operator: &Client, options: &Options) -> Result<Config<Settings>> {
        let Self { slug, category, listen, endpoint, database } = self;
        let key = Key::generate();
        let endpoint = endpoint.unwrap_or_else(|| format!("http://{listen}"));
        let record = WorldRecord::new(slug, category, endpoint, operator.did(), key.did());
        let config = Config {
            log_key: operator.log_key().clone(),
            listen,
            database,
            clock_offset: Clock(options.clock_offset),
            peers: Default::default(),
            settings: Settings { gateway: options.url.clone(), record },
            folder: folder.to_owned(),
        };
        super::write_folder(&config, Some(&key))?;
        options.authority.as_ref().map(|authority| fs::write(folder.join(tls::CA), authority)).transpose()?;
        Ok(config)
    }
}

/// The key and the record in a world's folder.
pub fn load_world(folder: &Path) -> Result<(Key, WorldRecord)> {
    let config = Config::<Settings>::load(folder)?;
    Ok((config.key()?, config.settings.record))
}
