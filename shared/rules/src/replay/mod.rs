//! Deriving logged decisions again, from the entries before them.
//!
//! A decision's scores are of one exact log size, and must come out the same. Its other facts were read from
//! views that may be a little older or newer, so they differ only if no such view could have shown them.

mod draft;
mod package;
mod past;

use std::{collections::BTreeMap, fmt::Debug};

use trustmesh_protocol::{
    Entry, Logged, Name, Score, Timestamp,
    documents::{Decision, Facts, Policy, Request, TrustFacts},
};

pub use draft::Trial;
use past::Past;

use crate::{RULES_VERSION, Scores, decide, question, scores::Measured};

/// What became of one decision when it was derived again.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Replayed {
    /// Its index in the log.
    pub index: u64,
    /// Where it says one thing and the log another. It stands only if there are none.
    pub differences: Vec<String>,
    /// The facts that the log cannot confirm, which were taken as the decision gives them.
    pub on_record: Vec<String>,
    /// What the draft of [`Replayer::trying`] would have answered, if it is for this decision's world.
    pub trial: Option<Trial>,
}

impl Replayed {
    fn compare<T: PartialEq>(&mut self, what: &str, recorded: T, derived: T, show: impl Fn(T) -> String) {
        if recorded != derived {
            self.differences.push(format!(
                "{what}: it records {}; the log gives {}",
                show(recorded),
                show(derived)
            ));
        }
    }
}

/// A decision on its way through the replay.
#[derive(Debug)]
struct Case {
    decision: Decision,
    id: String,
    /// Its `issuedAt`, which is the time of its scores.
    at: Timestamp,
    logged_at: Timestamp,
    package: Option<Vec<u8>>,
    replayed: Replayed,
}

/// Reads a log once, in order, and derives the decisions that it has been told to expect.
#[derive(Debug, Default)]
pub struct Replayer {
    scores: Scores,
    past: Past,
    draft: Option<Policy>,
    /// One past the last index that was pushed.
    size: u64,
    /// By the log size of their facts, then by index.
    unmeasured: BTreeMap<(u64, u64), Case>,
    /// By index.
    measured: BTreeMap<u64, Case>,
}

impl Replayer {
    /// A replayer that also decides each case of the draft's world under the draft.
    pub fn trying(draft: Policy) -> Self {
        Self { draft: Some(draft), ..Self::default() }
    }

    /// Announces a decision, before any entry at or past its `facts.log_size` is pushed. `package` is the
    /// disclosure that its facts name, if that can be had. An entry that is no decision is ignored.
    pub fn expect(&mut self, decision: &Logged, package: Option<&[u8]>) {
        let (index, header) = (decision.index, decision.header());
        let Entry::Decision(body) = decision.entry() else { return };
        let case = Case {
            decision: (**body).clone(),
            id: header.id.clone(),
            at: header.issued_at,
            logged_at: decision.at,
            package: package.map(<[u8]>::to_vec),
            replayed: Replayed { index, ..Replayed::default() },
        };
        self.unmeasured.insert((body.facts.log_size.min(index), index), case);
    }

    /// Takes in the next entry, and gives the expected decisions up to and including it. Other decisions
    /// that delegate nothing, and receipts about other agents, may be skipped.
    pub fn push(&mut self, entry: &Logged) -> Vec<Replayed> {
        while let Some(next) = self.unmeasured.first_entry().filter(|it| it.key().0 <= entry.index) {
            let mut case = next.remove();
            self.derive(&mut case);
            self.measured.insert(case.replayed.index, case);
        }
        let mut done = Vec::new();
        while let Some(next) = self.measured.first_entry().filter(|it| *it.key() <= entry.index) {
            let mut case = next.remove();
            self.past.check_place(self.scores.directory(), &mut case);
            done.push(case.replayed);
        }
        self.scores.apply(entry);
        self.past.note(self.scores.directory(), entry);
        self.size = entry.index + 1;
        done
    }

    /// Runs while the fold stands at the log size of the case's facts.
    fn derive(&self, case: &mut Case) {
        let Decision { rules, facts, .. } = &case.decision;
        let fault = if *rules != RULES_VERSION {
            Some(format!("rules: it was decided under version {rules}, and this program has {RULES_VERSION}"))
        } else if facts.log_size > case.replayed.index {
            Some(format!(
                "facts: they claim a log of {} entries, which takes in the decision",
                facts.log_size
            ))
        } else if facts.log_size < self.size {
            Some(format!("facts: the log had been read past their size, {}", facts.log_size))
        } else {
            None
        };
        let policy = match fault.map_or_else(|| self.past.policy_of(&case.decision), Err) {
            Ok(policy) => policy,
            Err(fault) => return case.replayed.differences.push(fault),
        };
        self.past.check_standing(self.scores.directory(), case);
        check_request(policy, case);

        let Measured { reputation, trust } = self.measure(policy, case);
        let Case { decision, replayed, at, .. } = case;
        replayed.compare("reputation", &decision.facts.reputation, &reputation, show_reputation);
        replayed.compare("trust", decision.facts.trust, trust, show_trust);
        replayed.compare("mode", decision.mode, policy.map(|it| it.mode).unwrap_or_default(), |it| {
            it.to_string()
        });

        let facts = Facts { reputation, trust, ..decision.facts.clone() };
        let ruling = decide(policy, &decision.agent, &decision.request, &facts, *at);
        // The wording of a refusal may change between releases; its reason may not.
        let recorded = (decision.verdict, decision.why.as_ref().map(|why| why.reason));
        replayed.compare("verdict", recorded, (ruling.verdict, ruling.why.map(|why| why.reason)), |it| {
            match it {
                (verdict, Some(reason)) => format!("{verdict} ({reason})"),
                (verdict, None) => verdict.to_string(),
            }
        });

        let draft = self.draft.as_ref().filter(|draft| draft.world == case.decision.world);
        case.replayed.trial = draft.map(|draft| self.try_draft(draft, policy, case));
        case.package = None;
    }

    fn measure(&self, policy: Option<&Policy>, case: &mut Case) -> Measured {
        let mode = policy.map(|policy| policy.join.disclosure).unwrap_or_default();
        let disclosed = self.recount(mode, case);
        let Decision { agent, request, facts, .. } = &case.decision;
        let mut measured = self.scores.measure(
            agent,
            &question(policy, request),
            disclosed.as_deref().unwrap_or_default(),
            case.at,
        );
        if disclosed.is_none() {
            measured.reputation.clone_from(&facts.reputation);
        }
        measured
    }
}

/// Checks what a decision says of its request, and lists what only admission knew.
fn check_request(policy: Option<&Policy>, Case { decision, id, replayed, .. }: &mut Case) {
    let Decision { agent, world, request, facts, .. } = &*decision;
    if let Request::Action(request) = request {
        replayed.compare("id", &*id, &Decision::id_for(agent, world, &request.request_id), String::clone);
        let rule = policy.and_then(|policy| policy.actions.get(&request.action));
        let limited: Vec<_> = rule.into_iter().flat_map(|rule| rule.limits.keys()).collect();
        replayed.compare("limited parameters", request.checked.keys().collect(), limited, debug);
        replayed.on_record.extend(request.checked.iter().map(|(name, value)| match value {
            Some(value) => format!("the parameter {name:?} was {value}"),
            None => format!("the parameter {name:?} was missing, or not a number"),
        }));
    }
    if *request != Request::Join {
        replayed.on_record.push(format!("the agent had {} seat", if facts.seated { "a" } else { "no" }));
        if facts.disclosure.is_some() {
            replayed.differences.push("disclosure: only a join can have one".to_owned());
        }
    } else if policy.is_some_and(|it| it.join.max_agents.or(it.join.max_agents_per_wallet).is_some()) {
        let seats = facts.seats;
        replayed
            .on_record
            .push(format!("others held {} seat(s), {} of them by its wallet", seats.world, seats.wallet));
    }
}

fn debug(value: impl Debug) -> String {
    format!("{value:?}")
}

fn show_reputation(reputation: &BTreeMap<Name, Option<Score>>) -> String {
    let each = reputation.iter().map(|(category, score)| match score {
        Some(score) => format!("{score} in {category}"),
        None => format!("no evidence in {category}"),
    });
    if reputation.is_empty() { "none".to_owned() } else { each.collect::<Vec<_>>().join(", ") }
}

fn show_trust(trust: Option<TrustFacts>) -> String {
    trust.map_or("no evidence".to_owned(), |TrustFacts { score, receipts, issuers, lowest }| {
        format!("{score} from {receipts} receipt(s) of {issuers} issuer(s), the lowest {lowest}")
    })
}
