//! Grants, approvals and delegations: all that rests on an earlier decision, and whether it still holds.

use serde::{Deserialize, Serialize};
use trustmesh_protocol::{
    Did, Duration, Entry, Logged, Name, Reason, Result, Score, Timestamp,
    documents::{Approval, Decision, DelegationEnd, Link, Mode, Request, Role, Verdict},
    refusal, require,
};

use super::{Delegation, Directory, World};
use crate::{
    Bar, Conduct,
    decide::{holds_authority, route_trust},
};

/// How long a grant can be redeemed.
pub const GRANT_LIFETIME: Duration = Duration::seconds(300);
/// How long a request waits for an approver.
pub const APPROVAL_WAIT: Duration = Duration::hours(1);
/// The most routes that are kept to one agent from one delegator, for one action.
const ROUTES_KEPT: usize = 8;

/// An approver's answer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Answer {
    /// Yes or no.
    pub approved: bool,
    /// When it was logged.
    pub at: Timestamp,
}

/// Whether anything can come of a decision.
pub(super) fn may_go_ahead(decision: &Decision) -> bool {
    decision.lets_through() || decision.verdict == Verdict::Pending
}

/// The agent and its delegators.
pub(super) fn agents(decision: &Decision) -> impl Iterator<Item = Did> {
    decision.facts.route.iter().map(|link| link.agent).chain([decision.agent])
}

impl Directory {
    /// Whether the decision at `index` is still good: its agents are seated and hold the authority, and nothing
    /// has been logged against any of them since it was measured. `seated` says whether an agent has kept
    /// its seat since the decision at an index.
    pub fn still_good(
        &self,
        decision: &Decision,
        index: u64,
        seated: impl Fn(&Did, u64) -> bool,
        now: Timestamp,
    ) -> Result<()> {
        let world = self.approved_world(&decision.world)?;
        self.require_unsuspended(&decision.agent)?;
        let action = decision.request.action();
        if world.policy().is_some_and(|policy| policy.mode == Mode::Shadow) {
            return Ok(());
        }
        require!(
            !decision.only_in_shadow(),
            GrantExpired,
            "only shadow mode let it through, and the policy is now enforced"
        );
        let own =
            Link { agent: decision.agent, decision: index, log_size: decision.facts.log_size, trust: None };
        self.link_holds(&own, &seated)?;
        action.map_or(Ok(()), |action| {
            self.route_holds(world, action, &decision.agent, &decision.facts.route, &seated, now)
        })
    }

    /// Until when the decision at `index`, made at `decided`, can be redeemed; or why it is no grant.
    pub fn grant_ends(
        &self,
        decision: &Decision,
        index: u64,
        decided: Timestamp,
        now: Timestamp,
    ) -> Result<Timestamp> {
        if decision.verdict != Verdict::Pending || decision.lets_through() {
            return decision.enforce().map(|()| decided + GRANT_LIFETIME);
        }
        match self.answer(index) {
            Some(Answer { approved: true, at }) => Ok(at + GRANT_LIFETIME),
            Some(_) => Err(refusal!(ApprovalRefused, "an approver said no")),
            None if now - decided > APPROVAL_WAIT => {
                Err(refusal!(ApprovalRefused, "no approver answered within the hour"))
            }
            None => decision.enforce().map(|()| decided),
        }
    }

    /// The approver's answer to the pending decision at `index`.
    pub fn answer(&self, index: u64) -> Option<Answer> {
        self.answers.get(&index).copied()
    }

    /// Every route by which an action was ever delegated to an agent that lacks the authority itself.
    pub fn routes<'a>(
        &'a self,
        world: &'a World,
        action: &'a str,
        agent: &Did,
    ) -> impl Iterator<Item = &'a [Link]> {
        let rule = world.policy().and_then(|policy| policy.actions.get(action));
        let needs_one = rule.is_some_and(|rule| !holds_authority(rule, agent, &[]));
        let delegations = needs_one.then(|| self.delegations(&world.record.slug, action, agent));
        delegations.into_iter().flatten().map(|delegation| delegation.route.as_slice())
    }

    /// The strongest of [`Directory::routes`] that still holds.
    pub fn best_route<'a>(
        &'a self,
        world: &'a World,
        action: &'a str,
        agent: &Did,
        seated: impl Fn(&Did, u64) -> bool,
        now: Timestamp,
    ) -> Option<&'a [Link]> {
        let holding = self
            .routes(world, action, agent)
            .filter(|route| self.route_holds(world, action, agent, route, &seated, now).is_ok());
        holding.max_by_key(|route| (route_trust(Score::percent(100), route), std::cmp::Reverse(route.len())))
    }

    fn delegations<'a>(
        &'a self,
        world: &Name,
        action: &'a str,
        agent: &Did,
    ) -> impl Iterator<Item = &'a Delegation> + use<'a> {
        self.delegations
            .get(&(world.clone(), *agent))
            .into_iter()
            .flatten()
            .filter(move |it| it.action == action)
    }

    fn link_holds(&self, link: &Link, seated: &impl Fn(&Did, u64) -> bool) -> Result<()> {
        let agent = &link.agent;
        self.require_unsuspended(agent)?;
        require!(seated(agent, link.decision), GrantExpired, "{agent} has given up its seat since");
        let wallet = self.binding(agent).and_then(|binding| self.last_against_wallet.get(&binding.wallet));
        match self.last_against_key.get(agent).max(wallet).filter(|index| **index >= link.log_size) {
            Some(index) => {
                Err(refusal!(GrantExpired, "entry {index} has been logged against {agent} since; ask again"))
            }
            None => Ok(()),
        }
    }

    fn route_holds(
        &self,
        world: &World,
        action: &str,
        agent: &Did,
        route: &[Link],
        seated: &impl Fn(&Did, u64) -> bool,
        now: Timestamp,
    ) -> Result<()> {
        let rule = world.policy().and_then(|policy| policy.actions.get(action));
        let authorized = rule.is_some_and(|rule| holds_authority(rule, agent, route));
        require!(authorized, GrantExpired, "the policy no longer gives the authority for {action:?}");
        let live = |delegation: &Delegation| delegation.route == route && now < delegation.until;
        let delegated = route.is_empty() || self.delegations(&world.record.slug, action, agent).any(live);
        require!(delegated, GrantExpired, "the delegation has ended");
        route.iter().try_for_each(|link| self.link_holds(link, seated))
    }

    /// Refuses an allow or a penalty that the log has overtaken since its facts were read. Seats are admission's to know.
    pub(super) fn check_decision(&self, decision: &Decision, now: Timestamp) -> Result<()> {
        let conduct = Conduct::of_asking(decision);
        if !may_go_ahead(decision) && conduct.is_none() {
            return Ok(());
        }
        let world = self.world(&decision.world)?;
        require!(world.policy_index() == decision.policy, DecisionOvertaken, "the world has a newer policy");
        if !may_go_ahead(decision) {
            // A delegate acts on another's word, so it has no log size to make admission wait for.
            let mut routes =
                decision.request.action().into_iter().flat_map(|it| self.routes(world, it, &decision.agent));
            let delegated = conduct == Some(Conduct::Unauthorized) && routes.next().is_some();
            require!(!delegated, DecisionOvertaken, "the action has been delegated to the agent since");
            return Ok(());
        }
        require!(
            !self.discounted_since(decision.facts.log_size),
            DecisionOvertaken,
            "evidence has been discounted since"
        );
        self.still_good(decision, u64::MAX, |_, _| true, now)
            .map_err(|refusal| refusal.because(Reason::DecisionOvertaken))
    }

    pub(super) fn check_approval(
        &self,
        signer: &Did,
        approval: &Approval,
        referent: Option<&Logged>,
        now: Timestamp,
    ) -> Result<()> {
        let index = approval.decision;
        let found = referent.and_then(|logged| match logged.entry() {
            Entry::Decision(decision) => match &decision.request {
                Request::Action(request) => Some((logged.header().issued_at, decision, request)),
                _ => None,
            },
            _ => None,
        });
        let (decided, decision, request) = found
            .filter(|(_, decision, request)| {
                (decision.agent, request.params_digest) == (approval.agent, approval.params_digest)
            })
            .ok_or_else(|| {
                refusal!(NotFound, "entry {index} is not a decision on this agent and these parameters")
            })?;
        self.require_approver(signer, decision)?;
        let waiting = self
            .grant_ends(decision, index, decided, now)
            .is_err_and(|why| why.reason == Reason::ApprovalPending);
        require!(
            waiting,
            StateConflict,
            "decision {index} is not waiting for an answer to {:?}",
            request.action
        );
        Ok(())
    }

    /// Refuses a key that may not answer a pending decision.
    pub fn require_approver(&self, key: &Did, decision: &Decision) -> Result<()> {
        let policy = self.world(&decision.world)?.policy();
        let rule =
            policy.zip(decision.request.action()).and_then(|(policy, action)| policy.actions.get(action));
        require!(
            rule.is_some_and(|rule| rule.approvers.contains(key)),
            PermissionDenied,
            "{key} is not among the action's `approvers`"
        );
        require!(
            agents(decision).all(|agent| agent != *key),
            PermissionDenied,
            "an agent never approves its own request"
        );
        self.require_unsuspended(key)
    }

    pub(super) fn check_delegation_end(
        &self,
        signer: &Did,
        end: &DelegationEnd,
        referent: Option<&Logged>,
    ) -> Result<()> {
        let Some(Entry::Decision(decision)) = referent
            .map(Logged::entry)
            .filter(|entry| matches!(entry, Entry::Decision(it) if it.delegates()))
        else {
            return Err(refusal!(NotFound, "entry {} is not a delegation", end.delegation));
        };
        let may = agents(decision).any(|agent| agent == *signer)
            || self.world(&decision.world)?.record.operator == *signer
            || self.has_role(signer, Role::Admin);
        require!(
            may,
            PermissionDenied,
            "only a delegator on its route, the world's operator or an admin ends a delegation"
        );
        Ok(())
    }

    pub(super) fn record_delegation(&mut self, decision: &Decision, index: u64, now: Timestamp) {
        let (Request::Delegation(request), true) = (&decision.request, decision.delegates()) else { return };
        let Decision { agent, world, facts, .. } = decision;
        let rule = self.worlds.get(world).and_then(|world| world.policy()?.actions.get(&request.action));
        let trust = rule.and_then(Bar::of).and_then(|bar| bar.standing(facts).ok());
        let parent =
            self.delegations(world, &request.action, agent).find(|parent| parent.route == facts.route);
        let until = parent.map_or(request.until, |parent| parent.until.min(request.until));
        let route = facts.route.iter().copied().chain([Link {
            agent: *agent,
            decision: index,
            log_size: facts.log_size,
            trust,
        }]);

        let kept = self.delegations.entry((world.clone(), request.to)).or_default();
        let mut newer = 0;
        kept.retain(|old| {
            let same =
                old.action == request.action && old.route.last().is_some_and(|link| link.agent == *agent);
            newer += usize::from(same);
            !same || (now < old.until && newer < ROUTES_KEPT)
        });
        kept.insert(0, Delegation { action: request.action.clone(), until, route: route.collect() });
    }

    /// An ended route is kept, so that its agent is told that it has closed and is not marked down for trying.
    pub(super) fn end_delegation(&mut self, index: u64) {
        let through = self
            .delegations
            .values_mut()
            .flatten()
            .filter(|it| it.route.iter().any(|link| link.decision == index));
        through.for_each(|delegation| delegation.until = Timestamp::default());
    }
}
