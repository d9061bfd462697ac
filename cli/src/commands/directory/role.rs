//! `trustmesh role`

use anyhow::Result;
use serde_json::{Value, json};
use trustmesh_protocol::{
    Did,
    documents::{Role, RoleChange},
    require,
};

use super::directory;
use crate::{
    connect::{Connect, did_or_key_file},
    report::Report,
};

/// Grant, withdraw and list roles; for admins
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh role grant auditor auditor.pem --key .trustmesh/admin.pem")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Give a key a role
    #[command(after_help = "Example:\n  trustmesh role grant auditor auditor.pem --key .trustmesh/admin.pem")]
    Grant(Holding),
    /// Take a role from a key; the last admin stays
    #[command(
        after_help = "Example:\n  trustmesh role withdraw auditor auditor.pem --key .trustmesh/admin.pem"
    )]
    Withdraw(Holding),
    /// List who holds which role; for auditors too
    #[command(after_help = "Example:\n  trustmesh role list --key .trustmesh/admin.pem")]
    List,
}

#[derive(clap::Args)]
struct Holding {
    /// The role, such as admin, auditor or service
    role: Role,
    /// A did:key, or the file of its private key
    #[arg(value_parser = did_or_key_file)]
    holder: Did,
}

pub async fn run(Args { command, connect }: Args) -> Result<Report> {
    let client = connect.client().await?;
    Ok(match command {
        Command::Grant(Holding { role, holder }) => {
            let index = client.submit(RoleChange { key: holder, role, granted: true }).await?;
            Report::logged(format!("Granted {role} to {holder}"), index)
        }
        Command::Withdraw(Holding { role, holder }) => {
            // Else naming the wrong key would look like success, and leave the right one in power.
            let roles = directory(&client).await?.roles;
            let holds = roles.iter().any(|it| it.key == holder.to_string() && it.role == role.as_str());
            require!(holds, NotFound, "{holder} does not hold the role {role}; see `trustmesh role list`");
            let index = client.submit(RoleChange { key: holder, role, granted: false }).await?;
            Report::logged(format!("Withdrew {role} from {holder}"), index)
        }
        Command::List => {
            let roles = directory(&client).await?.roles.into_iter();
            let (text, roles): (String, Vec<Value>) = roles
                .map(|it| (format!("{:<8} {}\n", it.role, it.key), json!({ "role": it.role, "key": it.key })))
                .unzip();
            Report::new(text, json!({ "roles": roles }))
        }
    })
}
