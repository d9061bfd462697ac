//! What each entry changes. An entry is applied only after it has passed the check, so nothing here fails.

use trustmesh_protocol::{
    Did, Entry, Logged, Name, Signed,
    documents::{ReceiptState, Role, Stage, Suspension, WorldApproval, WorldRecord},
    note::VerifierKey,
    wallet::Claim,
};

use super::{Answer, Binding, Directory, Issuer, World};

impl Directory {
    /// Takes in the next entry of the log. Entries outside `Topic::Directory` change nothing, and may be skipped.
    pub fn apply(&mut self, logged: &Logged) {
        let (index, header) = (logged.index, logged.header());
        match logged.entry() {
            Entry::Genesis(genesis) => {
                self.log = VerifierKey::new(&header.mesh, header.issuer).ok();
                self.roles.insert((Role::Admin, genesis.admin));
                self.roles.extend(genesis.services.values().map(|key| (Role::Service, *key)));
            }
            Entry::RoleChange(change) if change.granted => _ = self.roles.insert((change.role, change.key)),
            Entry::RoleChange(change) => _ = self.roles.remove(&(change.role, change.key)),
            Entry::IssuerApproval(approval) => {
                self.approve_issuer(approval.key, approval.stage, index)
                    .categories
                    .clone_from(&approval.categories);
            }
            Entry::Revocation(revocation) => {
                if let Some(issuer) = self.issuers.get_mut(&self.counts_as(&revocation.key)) {
                    issuer.revoked = Some(issuer.revoked.unwrap_or(index).min(revocation.since));
                }
                self.last_discount = index;
            }
            Entry::Peer(peer) => {
                let origin = peer.log_key.name().to_owned();
                match peer.stage {
                    Some(stage) => self.peers.insert(origin, (peer.log_key.clone(), stage)),
                    None => self.peers.remove(&origin),
                };
                self.last_discount = index;
            }
            Entry::Suspension(suspension) => self.suspend(suspension, index),
            Entry::Registration(registration) => self.register(&registration.record, index),
            Entry::WorldApproval(approval) => self.approve_world(approval, index),
            Entry::WorldRejection(rejection) => self.remove_world(&rejection.world, index),
            Entry::Policy(policy) => {
                if let Some(world) = self.worlds.get_mut(&policy.world) {
                    world.policy = logged.as_policy().map(|policy| (index, policy.into()));
                }
            }
            Entry::Identity(identity) => {
                if let Claim::Account { wallet, .. } = identity.claim {
                    self.bindings.insert(header.issuer, Binding { wallet, registry: None, index });
                }
            }
            Entry::Ownership(ownership) => {
                if let Claim::Token { registry, .. } = ownership.identity.claim {
                    let binding = Binding { wallet: ownership.owner, registry: Some(registry), index };
                    self.bindings.insert(ownership.identity.header().issuer, binding);
                }
            }
            Entry::Receipt(receipt) if receipt.is_negative() => {
                self.last_against_key.insert(receipt.subject, index);
            }
            Entry::Receipt(_) => {}
            Entry::ReceiptChange(change) => {
                self.receipt_changes.insert(change.receipt, (change.state, logged.at));
                if change.state == ReceiptState::Voided {
                    self.last_discount = index;
                }
            }
            Entry::Decision(decision) => self.record_delegation(decision, index, logged.at),
            Entry::DelegationEnd(end) => self.end_delegation(end.delegation),
            Entry::Approval(approval) => {
                self.answers.insert(approval.decision, Answer { approved: approval.approved, at: logged.at });
            }
        }
    }

    /// Approving a revoked issuer lets it issue again; what was discounted stays so.
    fn approve_issuer(&mut self, key: Did, stage: Stage, index: u64) -> &mut Issuer {
        let new =
            Issuer { key, categories: Default::default(), stage, revoked: None, discounted: Vec::new() };
        let issuer = self.issuers.entry(self.counts_as(&key)).or_insert(new);
        if stage != issuer.stage {
            self.last_discount = index;
        }
        issuer.discounted.extend(issuer.revoked.take().map(|since| since..index));
        (issuer.key, issuer.stage) = (key, stage);
        issuer
    }

    fn suspend(&mut self, suspension: &Suspension, index: u64) {
        if suspension.suspended {
            self.suspended_keys.extend(suspension.key);
            self.suspended_wallets.extend(suspension.wallet);
            self.last_against_key.extend(suspension.key.map(|key| (key, index)));
            self.last_against_wallet.extend(suspension.wallet.map(|wallet| (wallet, index)));
        } else {
            self.suspended_keys.retain(|key| Some(*key) != suspension.key);
            self.suspended_wallets.retain(|wallet| Some(*wallet) != suspension.wallet);
        }
    }

    fn register(&mut self, record: &Signed<WorldRecord>, index: u64) {
        let new = || World { record: record.clone(), approved: false, issuer: None, policy: None };
        let world = self.worlds.entry(record.slug.clone()).or_insert_with(new);
        let approved_terms =
            |record: &WorldRecord| (record.world_key, record.endpoint.clone(), record.category.clone());
        world.approved &= approved_terms(&world.record) == approved_terms(record);
        world.record = record.clone();
        self.world_ids.insert(record.world_id.clone(), record.slug.clone());
        self.world_keys.insert(record.world_key, record.slug.clone());
        self.operators.entry(record.operator).or_default().insert(record.slug.clone());
        self.worlds_changed = index;
    }

    fn approve_world(&mut self, approval: &WorldApproval, index: u64) {
        let Some(world) = self.worlds.get_mut(&approval.world) else { return };
        world.approved = true;
        world.issuer.get_or_insert(approval.world_key);
        let category = world.record.category.clone();
        self.approve_issuer(approval.world_key, approval.stage, index).categories.insert(category);
        self.worlds_changed = index;
    }

    fn remove_world(&mut self, slug: &Name, index: u64) {
        if let Some(world) = self.worlds.remove(slug) {
            self.operators.entry(world.record.operator).or_default().remove(slug);
        }
        self.world_ids.retain(|_, world| world != slug);
        self.world_keys.retain(|_, world| world != slug);
        self.worlds_changed = index;
    }
}
