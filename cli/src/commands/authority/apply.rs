//! `trustmesh apply`

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::PathBuf,
};

use anyhow::Result;
use serde_json::json;
use tokio::sync::OnceCell;
use trustmesh_api::{
    admission::ListSeatsRequest,
    registry::{self, GetDirectoryRequest, GetWorldRequest, GetWorldResponse},
};
use trustmesh_protocol::{
    Did, Key, Name, Reason, Refusal, Signed,
    documents::{IssuerApproval, Policy, Stage, WorldRecord},
    require,
};
use trustmesh_sdk::Client;

use super::mesh_file::{Issuer, MeshFile, World};
use crate::{connect::Connect, deployment::load_world, files, report::Report};

/// Make the mesh match a file of worlds, policies, issuers and agents; what already matches is left alone
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh apply mesh.toml --key .trustmesh/admin.pem")]
pub struct Args {
    /// The mesh file
    #[arg(default_value = "mesh.toml")]
    file: PathBuf,
    /// Only list the changes, and exit with 1 if there are any
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connect: Connect,
}

/// One difference between the file and the mesh, with the client that may settle it.
enum Change {
    Register(Client, Box<Key>, WorldRecord),
    Approve(WorldRecord, Stage),
    Policy(Client, Policy),
    Issuer(Name, IssuerApproval),
    Join(Client, Name, Name),
}

pub async fn run(Args { file, dry_run, connect }: Args) -> Result<Report> {
    let (file, caller) = (MeshFile::load(&file)?, connect.client().await?);
    // All is read before anything is logged, so a fault in any file changes nothing.
    let changes = plan(&file, &caller).await?;

    let (mut text, mut results, mut matches) = (String::new(), Vec::new(), true);
    for change in changes {
        let what = change.describe();
        let made = if dry_run { None } else { Some(change.make(&caller).await) };
        text += &match &made {
            None => format!("would {what}\n"),
            Some(Ok(index)) => format!("{what}: done (entry {index})\n"),
            Some(Err(refusal)) => format!("{what}: {refusal}\n"),
        };
        let (index, refusal) = made.map_or((None, None), |made| (made.clone().ok(), made.err()));
        matches &= index.is_some();
        let (reason, message) = refusal.map(|it| (it.reason, it.message)).unzip();
        results.push(json!({ "change": what, "index": index, "reason": reason, "message": message }));
    }
    let text = if text.is_empty() { "The mesh already matches.".to_owned() } else { text };
    Ok(Report::new(text, json!({ "matches": matches, "changes": results })).passing(matches))
}

impl Change {
    fn describe(&self) -> String {
        match self {
            Self::Register(_, _, record) => format!("register version {} of {}", record.version, record.slug),
            Self::Approve(record, stage) => {
                format!("approve {} at {} as {stage}", record.slug, record.endpoint)
            }
            Self::Policy(_, policy) => format!("set the policy of {}", policy.world),
            Self::Issuer(name, approval) => format!("approve the issuer {name} as {}", approval.stage),
            Self::Join(_, agent, world) => format!("seat {agent} in {world}"),
        }
    }

    async fn make(self, admin: &Client) -> Result<u64, Refusal> {
        match self {
            Self::Register(operator, key, record) => operator.register_world(&key, record).await,
            Self::Approve(record, stage) => admin.approve_world(&record, stage).await,
            Self::Policy(operator, policy) => operator.submit(policy).await,
            Self::Issuer(_, approval) => admin.submit(approval).await,
            Self::Join(agent, _, world) => Ok(agent.join(&world).await?.decision.index),
        }
    }
}

/// The mesh's issuers. They are read once, and only if they are needed, since an operator may not read them.
struct Issuers<'a> {
    caller: &'a Client,
    by_key: OnceCell<HashMap<String, registry::Issuer>>,
}

async fn plan(file: &MeshFile, caller: &Client) -> Result<Vec<Change>> {
    let issuers = Issuers { caller, by_key: OnceCell::new() };
    let mut changes = Vec::new();
    for (slug, world) in &file.worlds {
        changes.extend(plan_world(file, caller, &issuers, slug, world).await?);
    }
    let mut named = BTreeMap::new();
    for (name, issuer) in &file.issuers {
        let key = file.did(&issuer.key)?;
        if let Some(other) = named.insert(key, name) {
            let twice = format!("the issuers {other} and {name} have one key; give each its own");
            return Err(Refusal::new(Reason::ArgumentInvalid, twice).into());
        }
        changes.extend(plan_issuer(&issuers, name, key, issuer).await?);
    }
    let mut seats = BTreeMap::new();
    for (name, agent) in &file.agents {
        let did = file.did(&agent.key)?.to_string();
        for world in &agent.worlds {
            if !seats.contains_key(world) {
                seats.insert(world, seated(caller, world).await?);
            }
            if !seats[world].contains(&did) {
                let agent = caller.with_key(file.private_key(&agent.key)?);
                changes.push(Change::Join(agent, name.clone(), world.clone()));
            }
        }
    }
    Ok(changes)
}

async fn plan_world(
    file: &MeshFile,
    caller: &Client,
    issuers: &Issuers<'_>,
    slug: &Name,
    world: &World,
) -> Result<Vec<Change>> {
    let (key, record) = load_world(&file.folder.join(&world.folder))?;
    require!(record.slug == *slug, ArgumentInvalid, "worlds.{slug}: `folder` is that of {}", record.slug);
    let policy = world.policy.as_ref().map(|it| files::parse(&file.folder.join(it), Policy::from_toml));
    let operator = world.operator.as_deref().map(|key| file.private_key(key)).transpose()?;
    let operator = operator.map_or_else(|| caller.clone(), |key| caller.with_key(key));

    let request = GetWorldRequest { world: slug.to_string(), min_log_size: 0 };
    let GetWorldResponse { world: found, policy: logged, .. } =
        or_nothing(caller.rpc().get_world(request).await)?;
    let current = found.as_ref().map(|it| Signed::<WorldRecord>::parse(&it.record)).transpose()?;
    let (current, found) = (current.as_deref(), found.unwrap_or_default());

    let mut changes = Vec::new();
    if current != Some(&record) {
        changes.push(Change::Register(operator.clone(), Box::new(key), record.clone()));
    }
    let stage = found.stage.parse().ok();
    let wanted = world.stage.or(stage).unwrap_or(Stage::New);
    let terms = |it: &WorldRecord| (it.world_key, it.endpoint.clone(), it.category.clone());
    if !found.approved || stage != Some(wanted) || current.map(terms) != Some(terms(&record)) {
        issuers.unrevoked(slug, current.unwrap_or(&record).world_key).await?;
        changes.push(Change::Approve(record, wanted));
    }
    if let Some(policy) = policy.transpose()? {
        require!(policy.world == *slug, PolicyInvalid, "worlds.{slug}: `policy` is that of {}", policy.world);
        if logged.is_empty() || *Signed::<Policy>::parse(&logged)? != policy {
            changes.push(Change::Policy(operator, policy));
        }
    }
    Ok(changes)
}

async fn plan_issuer(
    issuers: &Issuers<'_>,
    name: &Name,
    key: Did,
    issuer: &Issuer,
) -> Result<Option<Change>> {
    let current = issuers.unrevoked(name, key).await?.unwrap_or_default();
    let stage = issuer.stage.or(current.stage.parse().ok()).unwrap_or(Stage::New);
    let same = current.stage == stage.as_str()
        && current.categories.iter().map(String::as_str).eq(issuer.categories.iter().map(|it| &**it));
    let approval = IssuerApproval { key, categories: issuer.categories.clone(), stage };
    Ok((!same).then(|| Change::Issuer(name.clone(), approval)))
}

impl Issuers<'_> {
    /// An issuer's present terms. Approving lifts a revocation, which a file that is out of date must never do.
    async fn unrevoked(&self, name: &Name, key: Did) -> Result<Option<registry::Issuer>> {
        let read = async || {
            let all = self.caller.rpc().get_directory(GetDirectoryRequest::default()).await?.issuers;
            anyhow::Ok(all.into_iter().map(|issuer| (issuer.key.clone(), issuer)).collect())
        };
        let issuer = self.by_key.get_or_try_init(read).await?.get(&key.to_string());
        require!(
            issuer.is_none_or(|issuer| issuer.revoked_since.is_none()),
            StateConflict,
            "an admin has revoked {name}; take it out of the file, or approve it again by hand"
        );
        Ok(issuer.cloned())
    }
}

async fn seated(caller: &Client, world: &Name) -> Result<HashSet<String>> {
    let (mut agents, mut next) = (HashSet::new(), Some(String::new()));
    while let Some(after) = next {
        let request = ListSeatsRequest { world: world.to_string(), after, min_log_size: 0 };
        let page = or_nothing(caller.rpc().list_seats(request).await)?;
        agents.extend(page.agents);
        next = page.next;
    }
    Ok(agents)
}

/// An empty answer about a world that is yet to be registered.
pub fn or_nothing<T: Default>(answer: Result<T, Refusal>) -> Result<T, Refusal> {
    match answer {
        Err(refusal) if refusal.reason == Reason::WorldUnknown => Ok(T::default()),
        answer => answer,
    }
}
