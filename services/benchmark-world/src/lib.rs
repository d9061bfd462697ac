//! The benchmark world, where an unproven agent earns its first receipt.
//!
//! It is written with the world kit and uses only the public API. Each session draws its own variant of five
//! challenges; solutions are run in a sandbox, and leaving yields one receipt.

mod session;
mod submissions;

use anyhow::Result;
use tonic::service::Routes;
use trustmesh_protocol::{Did, Name, documents::WorldRecord};
use trustmesh_runtime::{Config, Process, Server};
pub use trustmesh_world_kit::Settings;

use crate::submissions::Benchmark;

/// The policy that it runs under: anyone may join, and submit.
pub const POLICY: &str = "world = \"benchmark\"\n\n[actions.submit-solution]\nseverity = \"low\"\n";

/// Its binding record.
pub fn record(endpoint: String, operator: Did, world_key: Did) -> WorldRecord {
    WorldRecord {
        world_id: "code-bench-v1".parse().expect("it is a name"),
        name: "Code benchmark".to_owned(),
        ..WorldRecord::new(Name::BENCHMARK, Name::BENCHMARK, endpoint, operator, world_key)
    }
}

/// Loads the interpreters, and starts the kit.
pub async fn start(process: &mut Process, config: Config<Settings>) -> Result<(Server, Routes)> {
    trustmesh_world_kit::start(process, config, Benchmark::new().await?).await
}
