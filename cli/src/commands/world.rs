//! `trustmesh world`

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result};
use serde_json::json;
use trustmesh_api::{
    admission::ListSeatsRequest,
    gateway::{EvictRequest, ListWorldsRequest},
    registry::{GetWorldRequest, ListRecordsRequest},
};
use trustmesh_protocol::{
    Did, Name, Signed,
    documents::{Stage, WorldRecord, WorldRejection},
    require,
};
use trustmesh_sdk::Client;

use crate::{
    connect::{Connect, did_or_key_file},
    deployment::{NewWorld, load_world},
    local,
    report::Report,
};

/// Make, register, approve and list worlds
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh world list --key agent.pem")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make the folder that a world runs from, with a new key; the caller is its operator
    #[command(
        after_help = "Example:\n  trustmesh world init market --slug market --category trade --key operator.pem"
    )]
    Init {
        /// A new or empty folder
        dir: PathBuf,
        /// The world's name
        #[arg(long)]
        slug: Name,
        /// The category of its receipts
        #[arg(long)]
        category: Name,
        /// Where it listens [default: a free port on loopback]
        #[arg(long)]
        listen: Option<SocketAddr>,
        /// The URL at which the gateway reaches it [default: http://LISTEN]
        #[arg(long)]
        endpoint: Option<String>,
        /// The URL of its Postgres [default: a new schema in that of `trustmesh dev`]
        #[arg(long, env = "TRUSTMESH_DATABASE", hide_env_values = true)]
        database: Option<String>,
    },
    /// Sign the record in a world's folder with its key, countersign it as its operator, and log it
    #[command(after_help = "Example:\n  trustmesh world register market --key operator.pem")]
    Register {
        /// The world's folder
        dir: PathBuf,
    },
    /// Open a registered world to agents, and make its receipts count; for admins
    #[command(after_help = "Example:\n  trustmesh world approve market --key .trustmesh/admin.pem")]
    Approve {
        /// The world
        world: String,
        /// How far its receipts are believed: new, provisional or established [default: as it is, or new]
        #[arg(long)]
        stage: Option<Stage>,
        /// Refuse unless the record is still at this version, which `world show` gave
        #[arg(long = "at-version", value_name = "N")]
        at_version: Option<u64>,
    },
    /// Remove a world that was never approved, which frees its names; for admins
    #[command(after_help = "Example:\n  trustmesh world reject market --key .trustmesh/admin.pem")]
    Reject {
        /// The world's slug
        world: Name,
    },
    /// Print a world's record
    #[command(after_help = "Example:\n  trustmesh world show benchmark --key agent.pem")]
    Show {
        /// The world
        world: String,
    },
    /// List the registered worlds, and whether each is up
    #[command(after_help = "Example:\n  trustmesh world list --liveness live --key agent.pem")]
    List {
        /// Only this category
        #[arg(long)]
        category: Option<Name>,
        /// Only those that are this
        #[arg(long, value_parser = ["live", "stale", "offline", "unverified"])]
        liveness: Option<String>,
    },
    /// List the agents that are in a world; for its operator, admins and auditors
    #[command(after_help = "Example:\n  trustmesh world seats market --key operator.pem")]
    Seats {
        /// The world
        world: String,
    },
    /// Free an agent's seat; for the world's operator and admins
    #[command(after_help = "Example:\n  trustmesh world evict market did:key:z6Mk… --key operator.pem")]
    Evict {
        /// The world
        world: String,
        /// The agent
        #[arg(value_parser = did_or_key_file)]
        agent: Did,
    },
}

pub async fn run(Args { command, connect }: Args) -> Result<Report> {
    let client = connect.client().await?;
    Ok(match command {
        Command::Init { dir, slug, category, listen, endpoint, database } => {
            let database = match database {
                Some(database) => database,
                None => local::create_database(&connect.deployment().context("pass --database")?)
                    .await
                    .context("pass --database")?,
            };
            let world = NewWorld {
                slug,
                category,
                listen: listen.unwrap_or_else(local::free_address),
                endpoint,
                database: Some(database),
            };
            let record = world.create(&dir, &client, &connect.options()?)?.settings.record;
            Report::new(
                format!(
                    "Made {0} for the world {1}. Next: trustmesh world register {0}",
                    dir.display(),
                    record.slug
                ),
                &record,
            )
        }
        Command::Register { dir } => {
            let (key, record) = load_world(&dir)?;
            Report::logged(
                format!("Registered version {} of {}", record.version, record.slug),
                client.register_world(&key, record).await?,
            )
        }
        Command::Approve { world, stage, at_version } => {
            let (record, _, current) = find(&client, world).await?;
            let WorldRecord { slug, version, endpoint, category, operator, .. } = &record;
            require!(
                at_version.is_none_or(|seen| seen == *version),
                StateConflict,
                "{slug} is at version {version}; look at it again"
            );
            let stage = stage.or(current).unwrap_or(Stage::New);
            let done = format!(
                "Approved version {version} of {slug} at {endpoint}, run by {operator}, as {stage} in {category}"
            );
            Report::logged(done, client.approve_world(&record, stage).await?)
        }
        Command::Reject { world } => {
            Report::logged(format!("Removed {world}"), client.submit(WorldRejection { world }).await?)
        }
        Command::Show { world } => {
            let (record, approved, stage) = find(&client, world).await?;
            let text = format!(
                "{}approved = {approved}\n{}",
                toml::to_string(&record)?,
                stage.map(|it| format!("stage = \"{it}\"")).unwrap_or_default()
            );
            Report::new(text, json!({ "record": record, "approved": approved, "stage": stage }))
        }
        Command::List { category, liveness } => {
            list(&client, category.as_deref().unwrap_or_default(), liveness).await?
        }
        Command::Seats { world } => {
            let (mut agents, mut next) = (Vec::new(), Some(String::new()));
            while let Some(after) = next {
                let page = client
                    .rpc()
                    .list_seats(ListSeatsRequest { world: world.clone(), after, min_log_size: 0 })
                    .await?;
                agents.extend(page.agents);
                next = page.next;
            }
            Report::new(agents.join("\n"), json!({ "agents": agents }))
        }
        Command::Evict { world, agent } => {
            let released = client
                .rpc()
                .evict(EvictRequest { world: world.clone(), agent: agent.to_string(), joined: None })
                .await?
                .released;
            require!(released, NotJoined, "{agent} has no seat in {world}");
            Report::new(format!("Evicted {agent} from {world}."), json!({ "released": released }))
        }
    })
}

async fn find(client: &Client, world: String) -> Result<(WorldRecord, bool, Option<Stage>)> {
    let found =
        client.rpc().get_world(GetWorldRequest { world, min_log_size: 0 }).await?.world.unwrap_or_default();
    Ok((
        Signed::<WorldRecord>::parse(&found.record)?.into_parts().1,
        found.approved,
        found.stage.parse().ok(),
    ))
}

pub async fn list(client: &Client, category: &str, wanted: Option<String>) -> Result<Report> {
    let (mut heard, mut next) = (std::collections::HashMap::new(), Some(String::new()));
    while let Some(after) = next {
        let page = client
            .rpc()
            .list_worlds(ListWorldsRequest { category: category.to_owned(), after, ..Default::default() })
            .await?;
        heard.extend(page.worlds.into_iter().map(|world| (world.slug, world.liveness)));
        next = page.next;
    }
    let (mut text, mut worlds, mut next) = (String::new(), Vec::new(), Some(String::new()));
    while let Some(after) = next {
        let page = client
            .rpc()
            .list_records(ListRecordsRequest { category: category.to_owned(), after, min_log_size: 0 })
            .await?;
        for world in page.worlds {
            let (_, record) = Signed::<WorldRecord>::parse(&world.record)?.into_parts();
            let liveness = heard.get(&*record.slug).map_or("offline", String::as_str);
            if wanted.as_ref().is_none_or(|wanted| wanted == liveness) {
                let stage = if world.approved { &world.stage } else { "unapproved" };
                text += &format!(
                    "{:<20} {:<16} {liveness:<10} {stage:<12} {:?}\n",
                    record.slug, record.category, record.name
                );
                worlds.push(json!({ "record": record, "liveness": liveness, "approved": world.approved, "stage": world.stage }));
            }
        }
        next = page.next;
    }
    Ok(Report::new(text, json!({ "worlds": worlds })))
}
