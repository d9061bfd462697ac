//! Who is who. The sequencer runs [`Directory::check`] on each entry in log order, which settles every race;
//! followers only [`Directory::apply`].

mod apply;
mod check;
mod grants;
mod lifecycle;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use trustmesh_protocol::{
    Did, Name, Result, Signed, Timestamp,
    documents::{Decision, DisclosureMode, Link, Policy, Receipt, ReceiptState, Role, Stage, WorldRecord},
    note::VerifierKey,
    refusal, require,
    wallet::Wallet,
};

pub use check::Pending;
pub use grants::{APPROVAL_WAIT, Answer, GRANT_LIFETIME};

/// A registered world.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct World {
    /// Its current record.
    pub record: Signed<WorldRecord>,
    /// Whether an admin has approved the record's key, endpoint and category.
    pub approved: bool,
    /// The issuer that its receipts count as: its first approved key, so that a new key is no new voice.
    pub issuer: Option<Did>,
    /// Its policy, with that entry's index.
    pub policy: Option<(u64, Arc<Signed<Policy>>)>,
}

/// A key whose receipts count.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Issuer {
    /// The key that signs for it now.
    pub key: Did,
    /// What it may issue receipts about.
    pub categories: BTreeSet<Name>,
    /// How far it is believed.
    pub stage: Stage,
    /// The index from which its receipts are discounted, if it stands revoked.
    pub revoked: Option<u64>,
    /// What earlier revocations discounted, up to the approval that ended each.
    discounted: Vec<Range<u64>>,
}

impl Issuer {
    /// Whether a revocation covers its receipt at this index.
    pub fn discounts(&self, index: u64) -> bool {
        self.revoked.is_some_and(|since| since <= index)
            || self.discounted.iter().any(|it| it.contains(&index))
    }
}

/// An agent's proven wallet.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Binding {
    /// The wallet.
    pub wallet: Wallet,
    /// The registry contract, if the claim was of a token.
    pub registry: Option<Wallet>,
    /// The index of the entry that proves it.
    pub index: u64,
}

/// A route that ends at some agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Delegation {
    action: String,
    until: Timestamp,
    route: Vec<Link>,
}

/// Everything that the log says about who may do what.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Directory {
    /// The mesh's name and its log's key; `None` before the first entry.
    log: Option<VerifierKey>,
    roles: BTreeSet<(Role, Did)>,
    issuers: HashMap<Did, Issuer>,
    peers: BTreeMap<String, (VerifierKey, Stage)>,
    worlds: BTreeMap<Name, World>,
    /// From `worldId` to slug.
    world_ids: HashMap<Name, Name>,
    /// From every key that a world has had to its slug.
    world_keys: HashMap<Did, Name>,
    /// From an operator to the slugs of its worlds.
    operators: HashMap<Did, BTreeSet<Name>>,
    /// The index of the last entry that changed a world's record or approval.
    worlds_changed: u64,
    bindings: HashMap<Did, Binding>,
    suspended_keys: HashSet<Did>,
    suspended_wallets: HashSet<Wallet>,
    /// The index of the last negative receipt about each key, or its last suspension.
    last_against_key: HashMap<Did, u64>,
    last_against_wallet: HashMap<Wallet, u64>,
    /// The index of the last entry that took evidence away or changed its weight.
    last_discount: u64,
    /// The last change to each receipt that has had one, and when it was logged.
    receipt_changes: HashMap<u64, (ReceiptState, Timestamp)>,
    /// By the index of the pending decision.
    answers: HashMap<u64, Answer>,
    /// By world and delegate.
    delegations: HashMap<(Name, Did), Vec<Delegation>>,
}

impl Directory {
    /// This mesh's log key, whose name is the mesh's; `None` before the first entry.
    pub fn log_key(&self) -> Option<&VerifierKey> {
        self.log.as_ref()
    }

    /// Whether a key holds a role. A suspended key holds none.
    pub fn has_role(&self, key: &Did, role: Role) -> bool {
        self.roles.contains(&(role, *key)) && !self.is_suspended(key)
    }

    /// Whether a key may read every entry.
    pub fn reads_all(&self, key: &Did) -> bool {
        self.has_role(key, Role::Admin) || self.has_role(key, Role::Auditor)
    }

    /// Every role that has been granted.
    pub fn roles(&self) -> impl Iterator<Item = &(Role, Did)> {
        self.roles.iter()
    }

    /// Whether a key, or the wallet that it has proven, is suspended.
    pub fn is_suspended(&self, key: &Did) -> bool {
        self.suspended_keys.contains(key)
            || self.binding(key).is_some_and(|it| self.suspended_wallets.contains(&it.wallet))
    }

    /// Refuses a suspended key.
    pub fn require_unsuspended(&self, key: &Did) -> Result<()> {
        require!(
            !self.is_suspended(key),
            Suspended,
            "{key} or its wallet is suspended; only an admin can lift that"
        );
        Ok(())
    }

    /// The keys and the wallets that are suspended.
    pub fn suspensions(&self) -> (impl Iterator<Item = &Did>, impl Iterator<Item = &Wallet>) {
        (self.suspended_keys.iter(), self.suspended_wallets.iter())
    }

    /// An agent's proven wallet.
    pub fn binding(&self, agent: &Did) -> Option<&Binding> {
        self.bindings.get(agent)
    }

    /// The issuer that a key speaks as.
    pub fn counts_as(&self, key: &Did) -> Did {
        self.world_of_key(key).and_then(|world| world.issuer).unwrap_or(*key)
    }

    /// The issuer that a receipt counts as: admission's receipts about acts in a world are that world's.
    pub fn issuer_of(&self, signer: &Did, receipt: &Receipt) -> Did {
        let world = receipt.world.as_ref().and_then(|world| self.worlds.get(world)?.issuer);
        world.unwrap_or_else(|| self.counts_as(signer))
    }

    /// The terms on which a key's receipts count.
    pub fn issuer(&self, key: &Did) -> Option<&Issuer> {
        self.issuers.get(&self.counts_as(key))
    }

    /// Every issuer, in no order.
    pub fn issuers(&self) -> impl Iterator<Item = &Issuer> {
        self.issuers.values()
    }

    /// The other meshes whose disclosures are accepted.
    pub fn peers(&self) -> impl Iterator<Item = &(VerifierKey, Stage)> {
        self.peers.values()
    }

    /// The logs whose checkpoints and statements are believed: the peers', and this mesh's own.
    pub fn pinned_logs(&self) -> Vec<VerifierKey> {
        self.peers().map(|(log, _)| log).chain(&self.log).cloned().collect()
    }

    /// Whose word a disclosed receipt counts as, if anyone's. `complete` is the log whose statement its package matched.
    pub fn disclosed_as(
        &self,
        mode: DisclosureMode,
        complete: Option<&VerifierKey>,
        receipt: &Signed<Receipt>,
    ) -> Option<(Did, Stage)> {
        if mode == DisclosureMode::Signed {
            let signer = &receipt.header().issuer;
            return self
                .require_issuer(signer, receipt)
                .ok()
                .map(|issuer| (self.counts_as(signer), issuer.stage));
        }
        self.peers().find(|(log, _)| Some(log) == complete).map(|(log, stage)| (log.did(), *stage))
    }

    /// A world, by its slug or its `worldId`.
    pub fn world(&self, name: &str) -> Result<&World> {
        let world = self.worlds.get(name).or_else(|| self.worlds.get(self.world_ids.get(name)?));
        world.ok_or_else(|| refusal!(WorldUnknown, "no world is registered as {name:?}"))
    }

    /// A world that is open to agents.
    pub fn approved_world(&self, name: &str) -> Result<&World> {
        let world = self.world(name)?;
        require!(
            world.approved,
            WorldNotApproved,
            "an admin has yet to approve version {} of {name}",
            world.record.version
        );
        require!(
            !self.is_suspended(&world.record.world_key),
            WorldNotApproved,
            "the key of {name} is suspended; only an admin can lift that"
        );
        Ok(world)
    }

    /// The worlds whose slugs come after `after`, in order.
    pub fn worlds_after<'a>(&'a self, after: &'a str) -> impl Iterator<Item = &'a World> {
        use std::ops::Bound::{Excluded, Unbounded};
        self.worlds.range::<str, _>((Excluded(after), Unbounded)).map(|(_, world)| world)
    }

    /// The worlds that a key is the key or the operator of.
    pub fn worlds_run_by<'a>(&'a self, key: &'a Did) -> impl Iterator<Item = &'a World> {
        let operated = self.operators.get(key).into_iter().flatten().filter_map(|slug| self.worlds.get(slug));
        let own = self.world_of_key(key).filter(|world| world.record.operator != *key);
        operated.chain(own).filter(|world| world.is_run_by(key))
    }

    /// The index of the last entry that changed a world's record or approval.
    pub fn worlds_changed(&self) -> u64 {
        self.worlds_changed
    }

    /// Whether evidence has been taken away, or its weight changed, since the log had this size.
    pub fn discounted_since(&self, log_size: u64) -> bool {
        self.last_discount >= log_size
    }

    /// The route that the delegation at `index` gave to `agent`, while it is kept.
    pub(crate) fn route_made_at(&self, world: &Name, agent: &Did, index: u64) -> Option<&[Link]> {
        let mut routes = self.delegations.get(&(world.clone(), *agent))?.iter().map(|it| it.route.as_slice());
        routes.find(|route| route.last().is_some_and(|link| link.decision == index))
    }

    /// The sequencer's check that nothing has overtaken an allow.
    pub(crate) fn check_overtaken(&self, decision: &Decision, now: Timestamp) -> Result<()> {
        self.check_decision(decision, now)
    }

    fn world_of_key(&self, key: &Did) -> Option<&World> {
        self.worlds.get(self.world_keys.get(key)?)
    }
}

impl World {
    /// Its policy.
    pub fn policy(&self) -> Option<&Policy> {
        self.policy.as_ref().map(|(_, policy)| policy.body())
    }

    /// The index of the entry that holds its policy.
    pub fn policy_index(&self) -> Option<u64> {
        self.policy.as_ref().map(|(index, _)| *index)
    }

    /// Whether a key is the world's own or its operator's.
    pub fn is_run_by(&self, key: &Did) -> bool {
        self.record.world_key == *key || self.record.operator == *key
    }
}
