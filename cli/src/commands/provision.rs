//! `trustmesh provision`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use trustmesh_protocol::require;

use super::init::{DEFAULT_POSTGRES, Shape};
use crate::{deployment::Deployment, report::Report};

/// Set a deployment up unattended. Each step does only what is left to do, however its last run ended
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh provision files mesh\n  trustmesh provision roles mesh\n  trustmesh provision benchmark mesh"
)]
pub struct Args {
    #[command(subcommand)]
    step: Step,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Make what `init` makes, and a password for a new Postgres; or change what the gateway shows to clients
    #[command(
        after_help = "Example:\n  trustmesh provision files mesh --hosts --public mesh.example.com:7443"
    )]
    Files {
        /// The deployment's folder, in which each service's may be a volume
        dir: PathBuf,
        #[command(flatten)]
        shape: Shape,
        /// Your own certificate chain for the gateway, as the gateway finds it [default: the mesh's]
        #[arg(long, env = "TRUSTMESH_CERTIFICATE", value_name = "FILE", requires = "private_key")]
        certificate: Option<String>,
        /// Its private key
        #[arg(long, env = "TRUSTMESH_PRIVATE_KEY", value_name = "FILE", requires = "certificate")]
        private_key: Option<String>,
    },
    /// Create each service's role and schema, as `postgres` with the password in DIR/postgres/password
    #[command(
        after_help = "Example:\n  trustmesh provision roles mesh --postgres db.internal:5432/trustmesh"
    )]
    Roles {
        /// The deployment's folder
        dir: PathBuf,
        /// Postgres
        #[arg(long, value_name = "HOST:PORT/DATABASE", default_value = DEFAULT_POSTGRES)]
        postgres: String,
    },
    /// Register and approve the benchmark world, and apply its policy
    #[command(after_help = "Example:\n  trustmesh provision benchmark mesh")]
    Benchmark {
        /// The deployment's folder
        dir: PathBuf,
        /// The gateway's URL, under a name in the mesh's own certificate [default: as the world dials it]
        #[arg(long, value_name = "URL")]
        gateway: Option<String>,
    },
}

pub async fn run(Args { step }: Args) -> Result<Report> {
    let (what, changed) = match step {
        Step::Files { dir, shape, certificate, private_key } => {
            let (deployment, named) = (Deployment::at(dir), shape.name.is_some());
            let layout = shape.layout();
            let made = deployment.provide_files(&layout)?;
            let mesh = deployment.mesh()?;
            require!(
                !named || mesh == layout.mesh,
                MeshMismatch,
                "this mesh is {mesh}, and cannot be renamed to {}",
                layout.mesh
            );
            let published = deployment.publish(&layout, certificate.zip(private_key))?;
            (format!("The files of {mesh}"), made || published)
        }
        Step::Roles { dir, postgres } => {
            ("The database roles".to_owned(), Deployment::at(dir).provide_roles(&postgres).await?)
        }
        Step::Benchmark { dir, gateway } => {
            let deployment = Deployment::at(dir);
            let visitor = deployment.visitor(gateway).await?;
            ("The benchmark world".to_owned(), deployment.open_benchmark(&visitor).await?)
        }
    };
    let text = format!("{what}: {}.", if changed { "set up" } else { "nothing to do" });
    Ok(Report::new(text, json!({ "changed": changed })))
}
