//! Whether an entry may be the log's next.

use foldhash::HashSet;
use trustmesh_protocol::{
    Did, Duration, Entry, Header, Logged, Result, Timestamp, Topic, Verified,
    disclosure::CLOCK_SKEW,
    documents::{Receipt, ReceiptType, Role, Suspension, WorldRecord},
    refusal, require,
    wallet::{Claim, Wallet},
};

use super::{Directory, World};

/// How long after it was signed a document can still be logged.
const MAX_AGE: Duration = Duration::days(30);

impl Directory {
    /// Checks an entry against everything before it. `referent` is the entry at [`Entry::refers_to`].
    pub fn check(&self, entry: &Verified<Entry>, referent: Option<&Logged>, now: Timestamp) -> Result<()> {
        let Header { issuer: signer, issued_at, mesh, .. } = entry.header();
        let Some(log) = &self.log else {
            require!(
                matches!(entry.body(), Entry::Genesis(_)),
                StateConflict,
                "a log starts with its genesis entry"
            );
            return Ok(());
        };
        require!(
            *issued_at <= now + CLOCK_SKEW,
            DocumentExpired,
            "`issuedAt` {issued_at} is over 30 s ahead of {now}"
        );
        let fresh = now - *issued_at <= MAX_AGE;
        if let Entry::Receipt(_) = entry.body() {
            require!(fresh, ReceiptStale, "`issuedAt` {issued_at} is more than 30 days ago");
        } else {
            require!(
                fresh,
                DocumentExpired,
                "`issuedAt` {issued_at} is more than 30 days ago; sign it again"
            );
            require!(mesh == log.name(), MeshMismatch, "`mesh` is {mesh:?}, but this is {}", log.name());
        }
        self.require_unsuspended(signer)?;

        match entry.body() {
            Entry::Genesis(_) => Err(refusal!(StateConflict, "the log already has its genesis entry")),
            Entry::Receipt(receipt) => self.check_receipt(signer, receipt),
            Entry::ReceiptChange(change) => self.check_receipt_change(signer, change, referent, now),
            Entry::Decision(decision) => {
                self.require_role(signer, Role::Service).and(self.check_decision(decision, now))
            }
            Entry::Approval(approval) => self.check_approval(signer, approval, referent, now),
            Entry::DelegationEnd(end) => self.check_delegation_end(signer, end, referent),
            Entry::Registration(registration) => self.check_record(&registration.record),
            Entry::Policy(policy) => {
                let operator = self.world_by_slug(&policy.world)?.record.operator;
                require!(
                    *signer == operator,
                    PermissionDenied,
                    "only its operator, {operator}, sets the policy of {}",
                    policy.world
                );
                Ok(())
            }
            Entry::Identity(identity) => {
                let Claim::Account { wallet, .. } = identity.claim else {
                    return Err(refusal!(
                        WalletProofInvalid,
                        "a token's claim goes to the registry, which reads its owner"
                    ));
                };
                self.check_binding(signer, wallet)
            }
            Entry::Ownership(ownership) => {
                let agent = &ownership.identity.header().issuer;
                self.require_role(signer, Role::Service)
                    .and(self.require_unsuspended(agent))
                    .and(self.check_binding(agent, ownership.owner))
            }
            by_admin => {
                self.require_role(signer, Role::Admin).and_then(|()| self.check_admin_entry(signer, by_admin))
            }
        }
    }

    fn check_admin_entry(&self, admin: &Did, entry: &Entry) -> Result<()> {
        match entry {
            Entry::RoleChange(change) if change.role == Role::Admin && !change.granted => {
                let another =
                    self.roles().any(|(_, key)| *key != change.key && self.has_role(key, Role::Admin));
                require!(
                    another,
                    StateConflict,
                    "{} is the last admin; grant the role to another key first",
                    change.key
                );
            }
            Entry::Suspension(suspension) => self.check_suspension(admin, suspension)?,
            Entry::Revocation(revocation) => {
                require!(
                    self.issuer(&revocation.key).is_some(),
                    IssuerUnknown,
                    "{} was never an issuer",
                    revocation.key
                );
            }
            Entry::Peer(peer) => {
                let same = |log: &&trustmesh_protocol::note::VerifierKey| {
                    log.did() == peer.log_key.did() || log.name() == peer.log_key.name()
                };
                require!(
                    self.log.as_ref().filter(same).is_none(),
                    StateConflict,
                    "a mesh cannot be its own peer"
                );
            }
            Entry::WorldApproval(approval) => {
                let WorldRecord { slug, version, world_key, .. } =
                    self.world_by_slug(&approval.world)?.record.body();
                require!(
                    (approval.version, approval.world_key) == (*version, *world_key),
                    StateConflict,
                    "the record of {slug} is at version {version}, with the key {world_key}; look at it again"
                );
            }
            Entry::WorldRejection(rejection) => {
                let never_approved = self.world_by_slug(&rejection.world)?.issuer.is_none();
                require!(
                    never_approved,
                    StateConflict,
                    "{} has been approved; revoke or suspend its key",
                    rejection.world
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// An admin cannot shut itself out, so one always remains.
    fn check_suspension(&self, admin: &Did, suspension: &Suspension) -> Result<()> {
        let own_wallet = self.binding(admin).is_some_and(|binding| Some(binding.wallet) == suspension.wallet);
        let own = suspension.key == Some(*admin) || own_wallet;
        require!(!(own && suspension.suspended), StateConflict, "an admin cannot suspend itself");
        Ok(())
    }

    pub(super) fn require_role(&self, key: &Did, role: Role) -> Result<()> {
        require!(self.has_role(key, role), PermissionDenied, "{key} does not hold the role {role}");
        Ok(())
    }

    /// Entries name a world by its slug alone, so that it has one name in the log.
    fn world_by_slug(&self, name: &str) -> Result<&World> {
        let world = self.world(name)?;
        require!(
            *world.record.slug == *name,
            WorldUnknown,
            "name the world {name:?} by its slug, {}",
            world.record.slug
        );
        Ok(world)
    }

    fn check_binding(&self, agent: &Did, wallet: Wallet) -> Result<()> {
        require!(
            !(self.has_role(agent, Role::Admin) && self.suspended_wallets.contains(&wallet)),
            StateConflict,
            "{wallet} is suspended, and an admin cannot suspend itself; lift that first"
        );
        let Some(binding) = self.binding(agent) else { return Ok(()) };
        Err(refusal!(
            StateConflict,
            "{agent} is bound to {}, and an agent has one wallet for good",
            binding.wallet
        ))
    }

    fn check_receipt(&self, signer: &Did, receipt: &Receipt) -> Result<()> {
        require!(receipt.subject != *signer, ReceiptInvalid, "an issuer cannot issue a receipt about itself");
        if let Some(world) = &receipt.world {
            require!(
                self.has_role(signer, Role::Service),
                IssuerUnknown,
                "only admission issues execution receipts"
            );
            require!(
                self.world_by_slug(world)?.issuer.is_some(),
                IssuerUnknown,
                "the world {world} was never approved"
            );
            return Ok(());
        }
        self.require_issuer(signer, receipt).map(drop)
    }

    /// The issuer, if `signer` is approved for such a receipt.
    pub(super) fn require_issuer(&self, signer: &Did, receipt: &Receipt) -> Result<&super::Issuer> {
        let category = &receipt.category;
        let issuer = self
            .issuer(signer)
            .filter(|it| it.key == *signer && it.revoked.is_none() && it.categories.contains(category));
        let issuer = issuer.ok_or_else(|| {
            refusal!(IssuerUnknown, "{signer} is not an approved issuer in {category}; ask an admin")
        })?;
        let is_world = self.world_of_key(signer).is_some_and(|world| world.issuer.is_some());
        match receipt.kind {
            ReceiptType::Attestation => Ok(issuer),
            ReceiptType::WorldAttestation if is_world => Ok(issuer),
            kind => Err(refusal!(
                IssuerUnknown,
                "{signer} cannot issue receipts of type {kind}; use `attestation`"
            )),
        }
    }

    fn check_record(&self, record: &WorldRecord) -> Result<()> {
        let WorldRecord { slug, world_id, world_key, .. } = record;
        if let Some(other) = self.world_keys.get(world_key).filter(|other| *other != slug) {
            return Err(refusal!(
                StateConflict,
                "{world_key} is the key of the world {other}; each world needs its own"
            ));
        }
        let Some(current) = self.worlds.get(slug) else {
            let taken = [slug, world_id].into_iter().find(|name| self.world(name).is_ok());
            return taken
                .map_or(Ok(()), |name| Err(refusal!(StateConflict, "another world has the name {name}")));
        };
        let WorldRecord { operator, version, world_id: current_id, .. } = current.record.body();
        require!(
            record.operator == *operator,
            PermissionDenied,
            "only its operator, {operator}, replaces the record of {slug}"
        );
        require!(
            record.version > *version,
            StateConflict,
            "{slug} is at version {version}; a new record needs a higher one"
        );
        require!(
            world_id == current_id,
            StateConflict,
            "the `worldId` of {slug} is {current_id}, and stays so"
        );
        require!(
            self.world_keys.contains_key(world_key) || !self.issuers.contains_key(world_key),
            StateConflict,
            "{world_key} is an issuer in its own name; give the world a fresh key"
        );
        Ok(())
    }
}

/// Entries that have passed the check but are not applied yet, because their commit may still fail.
/// Another entry can be checked beside them only if they could not change its result.
#[derive(Debug, Default)]
pub struct Pending {
    /// Keys whose wallet or standing is changing.
    keys: HashSet<Did>,
    /// Something wider is changing.
    everything: bool,
}

impl Pending {
    /// Notes an entry that passed.
    pub fn add(&mut self, entry: &Verified<Entry>) {
        match entry.body() {
            body if body.topic() != Topic::Directory => {}
            Entry::Identity(_) => self.keys.extend([entry.header().issuer]),
            body @ (Entry::Receipt(_) | Entry::Ownership(_)) => self.keys.extend(body.subject()),
            _ => self.everything = true,
        }
    }

    /// Whether `entry` must wait until these are applied.
    pub fn blocks(&self, entry: &Verified<Entry>) -> bool {
        let changing = |key: &Did| self.keys.contains(key);
        self.everything
            || changing(&entry.header().issuer)
            || match entry.body() {
                Entry::Receipt(_) => false,
                Entry::Decision(decision) => {
                    super::grants::may_go_ahead(decision)
                        && super::grants::agents(decision).any(|agent| changing(&agent))
                }
                _ => entry.subject().is_some_and(|subject| changing(&subject)),
            }
    }
}
