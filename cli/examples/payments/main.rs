//! The payments world of `docs/payments-guide.md`. It runs from a folder that `trustmesh world init` has made:
//!
//! ```sh
//! cargo run --example payments -- FOLDER
//! ```

mod world;

use anyhow::{Context, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let folder = std::env::args_os().nth(1).context("name the folder that `trustmesh world init` made")?;
    trustmesh_runtime::tls::install_provider();
    trustmesh_world_kit::run(world::Payments, folder).await
}
