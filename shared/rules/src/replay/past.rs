//! What the directory has forgotten and a replay needs, and the checks of facts that came from the directory.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use trustmesh_protocol::{
    Did, Duration, Entry, Logged, Name,
    documents::{Decision, Link, Policy, Request},
    note::VerifierKey,
    wallet::Wallet,
};

use super::Case;
use crate::Directory;

/// Far longer than a request takes, together with how far two of the mesh's clocks may be apart.
pub(super) const IN_FLIGHT: Duration = Duration::seconds(60);

#[derive(Debug, Default)]
pub(super) struct Past {
    policies: HashMap<u64, Policy>,
    once_suspended_keys: HashSet<Did>,
    once_suspended_wallets: HashSet<Wallet>,
    /// Every route that was ever delegated, by world, action and delegate, then by the index of its last link.
    routes: HashMap<(Name, String, Did), BTreeMap<u64, Vec<Link>>>,
    /// Every log that was ever pinned.
    pub logs: Vec<VerifierKey>,
    /// The unique key of every receipt.
    pub receipts: HashSet<[u8; 16]>,
}

impl Past {
    /// `directory` has applied the entry.
    pub fn note(&mut self, directory: &Directory, logged: &Logged) {
        match logged.entry() {
            Entry::Receipt(_) => self.receipts.extend([logged.document().unique_key()]),
            Entry::Policy(policy) => self.policies.extend([(logged.index, (**policy).clone())]),
            Entry::Genesis(_) | Entry::Peer(_) => {
                let new: Vec<_> =
                    directory.pinned_logs().into_iter().filter(|it| !self.logs.contains(it)).collect();
                self.logs.extend(new);
            }
            Entry::Suspension(suspension) if suspension.suspended => {
                self.once_suspended_keys.extend(suspension.key);
                self.once_suspended_wallets.extend(suspension.wallet);
            }
            Entry::Decision(decision) => {
                if let Request::Delegation(request) = &decision.request
                    && let Some(route) = directory.route_made_at(&decision.world, &request.to, logged.index)
                {
                    let key = (decision.world.clone(), request.action.clone(), request.to);
                    self.routes.entry(key).or_default().insert(logged.index, route.to_vec());
                }
            }
            _ => {}
        }
    }

    /// The policy that a decision names, which must be its world's and come before its facts.
    pub fn policy_of(&self, decision: &Decision) -> Result<Option<&Policy>, String> {
        let found = decision.policy.map(|index| {
            let policy = self.policies.get(&index).filter(|policy| policy.world == decision.world);
            policy.ok_or_else(|| {
                format!("policy: entry {index} is not an earlier policy of {}", decision.world)
            })
        });
        found.transpose()
    }

    /// Every route by which the action of a decision has been delegated to its agent.
    pub fn routes(&self, decision: &Decision) -> impl Iterator<Item = &Vec<Link>> {
        let key = |action: &str| (decision.world.clone(), action.to_owned(), decision.agent);
        let routes = decision.request.action().and_then(|action| self.routes.get(&key(action)));
        routes.into_iter().flat_map(BTreeMap::values)
    }

    /// Checks the facts that came from a view no newer than `directory`.
    pub fn check_standing(&self, directory: &Directory, Case { decision, replayed, .. }: &mut Case) {
        let Decision { agent, world, facts, .. } = &*decision;
        match directory.world(world).map(|world| world.policy_index()) {
            Err(_) => replayed.differences.push(format!("world: {world} was not registered")),
            Ok(Some(newer)) if Some(newer) != decision.policy => {
                replayed.on_record.push(format!("admission had yet to see the policy in entry {newer}"));
            }
            Ok(_) => {}
        }

        let wallet = directory.binding(agent).map(|binding| binding.wallet);
        let once_suspended = self.once_suspended_keys.contains(agent)
            || wallet.is_some_and(|wallet| self.once_suspended_wallets.contains(&wallet));
        if facts.suspended && !once_suspended {
            replayed.differences.push("suspension: it records one, and the log has none".to_owned());
        } else if facts.suspended != directory.is_suspended(agent) {
            replayed
                .on_record
                .push("admission had yet to see the last change to the agent's suspension".to_owned());
        }

        if facts.wallet.is_some() {
            replayed.compare("wallet", facts.wallet, wallet, |it| {
                it.map_or("none".to_owned(), |it| it.to_string())
            });
        } else if wallet.is_some() && decision.request == Request::Join {
            replayed.on_record.push("admission had yet to see the agent's wallet".to_owned());
        }
    }

    /// Checks a decision against the log just before it, which no view that it read can be newer than.
    pub fn check_place(&self, directory: &Directory, case: &mut Case) {
        let Case { decision, replayed, at, logged_at, .. } = case;
        let facts = &decision.facts;
        if !facts.route.is_empty() && !self.routes(decision).any(|route| *route == facts.route) {
            replayed.differences.push("route: the log holds no such delegations to this agent".to_owned());
        } else if !facts.route.is_empty() {
            replayed.on_record.push("the delegators had kept their seats".to_owned());
        }
        if facts.route_closed && self.routes(decision).next().is_none() {
            replayed.differences.push("route: it records a closed one, and the log has none".to_owned());
        } else if facts.route_closed {
            replayed.on_record.push("no route to the agent held any more".to_owned());
        }
        if *logged_at - *at > IN_FLIGHT {
            replayed.on_record.push(format!("it was decided at {at}, though logged only at {logged_at}"));
        }
        if let Err(refusal) = directory.check_overtaken(decision, *logged_at.min(at)) {
            replayed
                .differences
                .push(format!("place: the ledger should have refused it: {}", refusal.message));
        }
    }
}
