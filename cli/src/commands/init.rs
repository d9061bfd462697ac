//! `trustmesh init`

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::Result;
use http::uri::Authority;
use serde_json::json;
use trustmesh_runtime::Service;

use crate::{
    deployment::{Deployment, Layout, ROLES_SQL, random_hex},
    report::Report,
};

/// The gateway's usual port.
pub const PORT: u16 = 7443;
pub const DEFAULT_POSTGRES: &str = "127.0.0.1:5432/trustmesh";

/// Make the keys, certificates and configuration of a deployment
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh init mesh --name example.com/mesh --postgres db.internal:5432/trustmesh"
)]
pub struct Args {
    /// A new or empty folder
    dir: PathBuf,
    #[command(flatten)]
    shape: Shape,
}

#[derive(clap::Args)]
pub struct Shape {
    /// The mesh's name, for good; it must differ from every other mesh's [default: a random one]
    #[arg(long)]
    pub name: Option<String>,
    /// Postgres
    #[arg(long, value_name = "HOST:PORT/DATABASE", default_value = DEFAULT_POSTGRES)]
    postgres: String,
    /// Where clients reach the gateway
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7443")]
    public: Authority,
    /// Give each service a host of its own name, as containers have, instead of a port on loopback
    #[arg(long)]
    hosts: bool,
}

impl Shape {
    pub fn layout(self) -> Layout {
        let Self { name, postgres, public, hosts } = self;
        let addresses = Service::ALL.into_iter().zip(PORT + 1..).map(|(service, port)| {
            if hosts {
                return (
                    service,
                    (SocketAddr::from((Ipv4Addr::UNSPECIFIED, PORT)), format!("{service}:{PORT}")),
                );
            }
            let address = SocketAddr::from((
                Ipv4Addr::LOCALHOST,
                if service == Service::Gateway { PORT } else { port },
            ));
            (service, (address, address.to_string()))
        });
        let mesh = name.unwrap_or_else(|| format!("trustmesh.local/{}", random_hex::<8>()));
        Layout { mesh, postgres, addresses: addresses.collect(), public: public.to_string() }
    }
}

pub fn run(Args { dir, shape }: Args) -> Result<Report> {
    let layout = shape.layout();
    Deployment::at(&dir).create(&layout)?;

    let mesh = layout.mesh;
    let shown = dir.display();
    let text = format!(
        "Made the mesh {mesh} in {shown}. Each service's folder holds only its own secrets; keep admin.pem and ca.key apart.\n\n\
         Next:\n  \
         psql SUPERUSER_URL -f {shown}/{ROLES_SQL}\n  \
         trustmesh serve NAME --dir {shown}/NAME    for each of {}\n  \
         trustmesh provision benchmark {shown}\n  \
         export TRUSTMESH_DATA={shown} TRUSTMESH_KEY={shown}/admin.pem",
        Service::ALL.map(Service::name).join(", ")
    );
    Ok(Report::new(text, json!({ "mesh": mesh, "dir": dir.to_string_lossy() })))
}
