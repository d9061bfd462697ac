//! What agents leave behind in a mesh besides receipts: seats, wallets, decisions and requests that wait.

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use trustmesh_api::admission::ListApprovalsRequest;
use trustmesh_protocol::{
    Did, Key, Reason,
    documents::{Outcome, Policy, Receipt, ReceiptType, Role, RoleChange, Stage},
    wallet::WalletKey,
};
use trustmesh_sdk::{Client, new_id};

use super::{
    fleet::{CATEGORY, Fleet},
    world::{self, WORLD},
};
use crate::local::free_address;

/// A second world, which limits seats by wallet and counts disclosed receipts.
pub const CLUB: &str = "trustmesh-bench-club";
/// Two more actions of [`WORLD`], which need no trust. The second waits for the approver.
const FREE: &str = "order.read";
const GUARDED: &str = "order.refund";

/// A mesh has one of each for each this many entries.
const PER_SEAT: u64 = 200;
const PER_WALLET: u64 = 1000;
const PER_DECISION: u64 = 50;
const PER_WAITING: u64 = 2000;
const PER_ACTION: u64 = 10_000;
const IN_FLIGHT: usize = 256;

pub struct Crowd {
    pub approver: Client,
    pub witness: Client,
    _club: world::Opened,
}

impl Crowd {
    pub async fn gather(fleet: &Fleet) -> Result<Self> {
        let admin = &fleet.admin;
        let [approver, witness] = [(); 2].map(|()| admin.with_key(Key::generate()));
        admin.submit(RoleChange { key: witness.did(), role: Role::Witness, granted: true }).await?;
        let policy = format!("world = '{CLUB}'\n[join]\nmax_agents_per_wallet = 1\ndisclosure = 'signed'");
        let policy = Policy::from_toml(policy.as_bytes())?;
        let _club = world::serve(admin, free_address(), CLUB.parse()?, Stage::New, policy).await?;
        Ok(Self { approver, witness, _club })
    }

    /// The policy of [`WORLD`] in a mesh of this many entries. Its limit is never reached.
    pub fn policy(&self, entries: u64) -> String {
        let (actions, approver) = (world::policy(entries / PER_ACTION), self.approver.did());
        format!(
            "{actions}[actions.'{FREE}']\nseverity = 'low'\n\
             [actions.'{GUARDED}']\nseverity = 'low'\napprovers = ['{approver}']\n\
             [join]\nmax_agents = 1_000_000_000\n"
        )
    }

    /// Takes the crowd from the measure of one number of entries to that of another.
    pub async fn grow(&self, fleet: &Fleet, from: u64, to: u64) -> Result<()> {
        fleet.admin.submit(Policy::from_toml(self.policy(to).as_bytes())?).await?;
        let more = |per: u64| ((to - from) / per) as usize;
        let connections = fleet.agents.iter().cycle().take(more(PER_SEAT));
        let agents: Vec<_> = connections.map(|it| it.with_key(Key::generate())).collect();
        agents.iter().for_each(|agent| agent.observe(fleet.admin.log_size()));

        in_turn(&agents, agents.len(), async |agent| Ok(agent.join(WORLD).await.map(drop)?)).await?;
        in_turn(&agents, more(PER_WALLET), async |agent| {
            agent.bind_wallet(1, &WalletKey::generate()).await?;
            Ok(agent.join(CLUB).await.map(drop)?)
        })
        .await?;
        in_turn(&agents, more(PER_DECISION), async |agent| {
            Ok(agent.grant(&new_id(), WORLD, FREE, &json!({})).await.map(drop)?)
        })
        .await?;
        in_turn(&agents, more(PER_WAITING), async |agent| ask(agent, &new_id()).await).await
    }

    /// Has an agent make a request, with no parameters, that waits for the approver. Gives its decision's index.
    pub async fn file(&self, agent: &Client, request_id: &str) -> Result<u64> {
        let start = agent.rpc().get_checkpoint(Default::default()).await?.log_size;
        ask(agent, request_id).await?;
        let mut page =
            self.approver.rpc().list_approvals(ListApprovalsRequest { start, min_log_size: 0 }).await?;
        Ok(page.requests.pop().and_then(|it| it.decision).context("a request is not in the inbox")?.index)
    }
}

/// A good receipt that any issuer of the fleet may sign.
pub fn attestation(subject: Did) -> Result<Receipt> {
    Ok(Receipt::new(ReceiptType::Attestation, subject, CATEGORY.parse()?, Outcome::Success, 0.95))
}

async fn ask(agent: &Client, request_id: &str) -> Result<()> {
    match agent.grant(request_id, WORLD, GUARDED, &json!({})).await {
        Err(refusal) if refusal.reason == Reason::ApprovalPending => Ok(()),
        Err(refusal) => Err(refusal.into()),
        Ok(_) => bail!("{GUARDED} was allowed with no approval"),
    }
}

/// Has the agents take turns at a step, `count` times in all.
async fn in_turn(agents: &[Client], count: usize, step: impl AsyncFn(&Client) -> Result<()>) -> Result<()> {
    let step = &step;
    let steps = agents.iter().cycle().take(count).map(|agent| async move { step(agent).await });
    stream::iter(steps).buffer_unordered(IN_FLIGHT).try_collect().await
}
