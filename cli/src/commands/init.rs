//! `trustmesh init`

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::Result;
use serde_json::json;
use trustmesh_runtime::Service;

use crate::{
    deployment::{Deployment, Layout, ROLES_SQL, random_hex},
    report::Report,
};

/// The gateway's usual port.
pub const PORT: u16 = 7443;

/// Make the keys, certificates and configuration of a deployment
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh init mesh --name example.com/mesh --postgres db.internal:5432/trustmesh"
)]
pub struct Args {
    /// A new or empty folder
    dir: PathBuf,
    /// The mesh's name, for good; it must differ from every other mesh's [default: a random one]
    #[arg(long)]
    name: Option<String>,
    /// Postgres
    #[arg(long, value_name = "HOST:PORT/DATABASE", default_value = "127.0.0.1:5432/trustmesh")]
    postgres: String,
    /// Where clients reach the gateway
    #[arg(long, value_name = "HOST:PORT", default_value_t = format!("127.0.0.1:{PORT}"))]
    public: String,
    /// Give each service a host of its own name, as containers have, instead of a port on loopback
    #[arg(long)]
    hosts: bool,
}

pub fn run(Args { dir, name, postgres, public, hosts }: Args) -> Result<Report> {
    let addresses = Service::ALL.into_iter().zip(PORT + 1..).map(|(service, port)| {
        if hosts {
            return (service, (SocketAddr::from((Ipv4Addr::UNSPECIFIED, PORT)), format!("{service}:{PORT}")));
        }
        let address =
            SocketAddr::from((Ipv4Addr::LOCALHOST, if service == Service::Gateway { PORT } else { port }));
        (service, (address, address.to_string()))
    });
    let mesh = name.unwrap_or_else(|| format!("trustmesh.local/{}", random_hex::<8>()));
    Deployment::at(&dir).create(&Layout {
        mesh: mesh.clone(),
        postgres,
        addresses: addresses.collect(),
        public,
    })?;

    let shown = dir.display();
    let text = format!(
        "Made the mesh {mesh} in {shown}. Each service's folder holds only its own secrets; keep admin.pem and ca.key apart.\n\n\
         Next:\n  \
         psql SUPERUSER_URL -f {shown}/{ROLES_SQL}\n  \
         trustmesh serve NAME --dir {shown}/NAME    for each of {}\n  \
         export TRUSTMESH_DATA={shown} TRUSTMESH_KEY={shown}/admin.pem\n  \
         trustmesh world register {shown}/benchmark-world\n  \
         trustmesh world approve benchmark\n  \
         trustmesh policy apply {shown}/benchmark-world/policy.toml",
        Service::ALL.map(Service::name).join(", ")
    );
    Ok(Report::new(text, json!({ "mesh": mesh, "dir": dir.to_string_lossy() })))
}
