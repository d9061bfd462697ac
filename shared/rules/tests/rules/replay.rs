//! Honest decisions replay, however stale their views; forged ones do not.

use serde_json::value::RawValue;
use trustmesh_protocol::{
    Did, Digest, Duration, Logged, Reason, Score, Signed,
    disclosure::Disclosure,
    documents::{
        Decision, DelegationRequest, DisclosureFacts, Facts, Link, Mode, Policy, Receipt, Request,
        Suspension, Verdict,
    },
    token,
    wallet::Wallet,
};
use trustmesh_rules::{
    RULES_VERSION, decide, question,
    replay::{Replayed, Replayer},
};

use crate::{
    decide::action,
    log::{Log, MESH, NOW, admin, agent, key, name, policy, receipt},
};

const POLICY: &str = "
    join = { min_reputation.trade = 0.7, disclosure = 'signed' }
    actions.buy = { severity = 'medium', limits.amount.max = 100 }
    actions.theirs = { severity = 'low', agents = [OTHER] }";

/// A log in which the agent has three good receipts, which give it trust but too little reputation to join.
struct Scene {
    log: Log,
    policy: (u64, Policy),
}

impl Scene {
    fn new() -> Self {
        let (mut log, earlier) = (Log::new(), Duration::minutes(5));
        let policy = (log.add(&admin(), earlier, policy(POLICY)), policy(POLICY));
        for _ in 0..3 {
            log.issue(0, earlier, receipt("trade", 0.9));
        }
        Self { log, policy }
    }

    /// What admission would decide now, once `change` has had its way with the facts.
    fn decision(&self, agent: Did, request: Request, change: impl FnOnce(&mut Facts)) -> Decision {
        let policy = Some(&self.policy.1);
        let measured = self.log.scores.measure(&agent, &question(policy, &request), &[], NOW);
        let (reputation, trust, log_size) = (measured.reputation, measured.trust, self.log.size());
        let mut facts =
            Facts { log_size, reputation, trust, seated: request != Request::Join, ..Facts::default() };
        change(&mut facts);
        let ruling = decide(policy, &agent, &request, &facts, NOW);
        let (verdict, why, policy, trace_id) =
            (ruling.verdict, ruling.why, Some(self.policy.0), String::new());
        Decision {
            agent,
            world: name("w0"),
            request,
            verdict,
            why,
            mode: Mode::Enforce,
            policy,
            rules: RULES_VERSION,
            trace_id,
            facts,
        }
    }

    fn acting(&self, name: &str, amount: u32, change: impl FnOnce(&mut Facts)) -> Decision {
        self.decision(agent(), action(&self.policy.1, name, &format!("{{\"amount\":{amount}}}")), change)
    }

    /// Replays a decision as the log's next entry.
    fn replay_with(&self, mut replayer: Replayer, decision: Decision, package: Option<&[u8]>) -> Replayed {
        let id = Decision::id_for(&agent(), &name("w0"), "request");
        let signed = Signed::sign(&admin(), NOW, &id, MESH, decision).unwrap();
        let logged = Logged::from_ledger(self.log.size(), NOW, signed.bytes()).unwrap();
        replayer.expect(&logged, package);
        assert!(self.log.entries.iter().all(|entry| replayer.push(entry).is_empty()));
        replayer.push(&logged).pop().unwrap()
    }

    fn replay(&self, decision: Decision) -> Replayed {
        self.replay_with(Replayer::default(), decision, None)
    }

    /// Has the other agent delegate `theirs` to the agent.
    fn delegate(&mut self) -> Link {
        let request =
            DelegationRequest { action: "theirs".to_owned(), to: agent(), until: NOW + Duration::hours(1) };
        let (from, log_size) = (key(101).did(), self.log.size());
        let decision = self.log.submit(self.decision(from, Request::Delegation(request), |_| {}));
        Link { agent: from, decision, log_size, trust: None }
    }
}

fn suspension(suspended: bool) -> Suspension {
    Suspension { key: Some(agent()), wallet: None, suspended, note: String::new() }
}

#[track_caller]
fn assert_differs(replayed: &Replayed, what: &str) {
    assert!(replayed.differences.iter().any(|it| it.starts_with(what)), "{what}: {replayed:#?}");
}

#[track_caller]
fn assert_stands(replayed: &Replayed, on_record: &str) {
    assert!(
        replayed.differences.is_empty() && replayed.on_record.iter().any(|it| it.contains(on_record)),
        "{replayed:#?}"
    );
}

#[test]
fn each_kind_of_forgery_is_named() {
    let scene = Scene::new();
    let honest = scene.acting("buy", 5, |_| {});
    assert_stands(&scene.replay(honest.clone()), "\"amount\" was 5");
    let link = Link { agent: key(101).did(), decision: 1, log_size: 1, trust: None };
    let allowed = |decision| Decision { verdict: Verdict::Allow, why: None, ..decision };
    for (what, forged) in [
        (
            "trust",
            scene.acting("buy", 5, |facts| facts.trust.as_mut().unwrap().score = Score::nearest(0.9001)),
        ),
        ("trust", scene.acting("buy", 5, |facts| facts.log_size -= 1)),
        ("facts", scene.acting("buy", 5, |facts| facts.log_size += 1)),
        (
            "reputation",
            scene.acting("buy", 5, |facts| {
                facts.reputation.extend([(name("trade"), Some(Score::percent(99)))])
            }),
        ),
        ("suspension", scene.acting("buy", 5, |facts| facts.suspended = true)),
        ("wallet", scene.decision(agent(), Request::Join, |facts| facts.wallet = Some(Wallet([1; 20])))),
        ("route", scene.acting("theirs", 5, |facts| facts.route = vec![link])),
        ("route", scene.acting("theirs", 5, |facts| facts.route_closed = true)),
        ("verdict", allowed(scene.acting("buy", 500, |_| {}))),
        ("mode", Decision { mode: Mode::Shadow, ..scene.acting("buy", 500, |_| {}) }),
        ("policy", Decision { policy: Some(2), ..honest.clone() }),
        ("id", Decision { agent: key(101).did(), ..honest.clone() }),
        ("rules", Decision { rules: RULES_VERSION + 1, ..honest }),
    ] {
        assert_differs(&scene.replay(forged), what);
    }
}

#[test]
fn a_denial_may_rest_on_a_stale_view_and_an_allow_may_not() {
    type Change = fn(&mut Log) -> u64;
    let changes: [(Change, _); 2] = [
        (|log| log.submit(policy("")), "yet to see the policy"),
        (|log| log.submit(suspension(true)), "suspension"),
    ];
    for (change, on_record) in changes {
        let mut scene = Scene::new();
        change(&mut scene.log);
        assert_stands(&scene.replay(scene.acting("buy", 5, |facts| facts.seated = false)), on_record);
        assert_differs(&scene.replay(scene.acting("buy", 5, |_| {})), "place");
    }
    let mut scene = Scene::new();
    scene.log.submit(suspension(true));
    scene.log.submit(suspension(false));
    assert_stands(&scene.replay(scene.acting("buy", 5, |facts| facts.suspended = true)), "suspension");
}

#[test]
fn scores_are_of_the_recorded_size_and_a_route_may_be_newer() {
    let mut scene = Scene::new();
    let (earlier, log_size) = (scene.acting("buy", 5, |_| {}), scene.log.size());
    scene.log.issue(1, Duration::default(), receipt("trade", 0.5));
    let link = scene.delegate();
    assert_stands(&scene.replay(earlier.clone()), "a seat");
    let routed = scene.acting("theirs", 5, |facts| (facts.route, facts.log_size) = (vec![link], log_size));
    assert_eq!(routed.verdict, Verdict::Allow);
    assert_stands(&scene.replay(routed), "delegators");

    scene.log.issue(1, Duration::default(), receipt("trade", 0.1));
    assert_differs(&scene.replay(earlier), "place");
}

#[test]
fn a_disclosure_is_counted_again_from_its_package() {
    let scene = Scene::new();
    let abroad = Receipt { observations: Some(5), ..receipt("trade", 1.0) };
    let signed = Signed::sign(&key(2), NOW, "abroad", "", abroad.clone()).unwrap();
    let raw = |bytes: &[u8]| serde_json::from_slice::<Box<RawValue>>(bytes).unwrap();
    let package = Disclosure {
        audience: token::world_audience(MESH, &name("w0")),
        // It lapsed between the verifier's look and the decision.
        expires_at: NOW,
        receipts: vec![raw(signed.bytes()), raw(scene.log.entries.last().unwrap().document().bytes())],
        proofs: Vec::new(),
        checkpoint: None,
        statement: None,
    };
    let package =
        Signed::sign_passing(&key(100), NOW - Duration::minutes(1), package).unwrap().into_parts().0;
    let mut as_if = Scene::new().log;
    as_if.issue(2, Duration::default(), abroad);
    let replay = |counted, warnings: &[Reason], package_at_hand| {
        let decision = scene.decision(agent(), Request::Join, |facts| {
            facts.reputation.insert(name("trade"), as_if.reputation("trade").map(Score::nearest));
            facts.disclosure = Some(DisclosureFacts {
                digest: Digest::of([&package]),
                counted,
                warnings: warnings.to_vec(),
            });
        });
        assert_eq!(decision.verdict, Verdict::Allow);
        scene.replay_with(Replayer::default(), decision, package_at_hand)
    };
    let incomplete = [Reason::DisclosureIncomplete];
    assert_eq!(
        replay(1, &incomplete, Some(&package[..])),
        Replayed { index: scene.log.size(), ..Replayed::default() }
    );
    assert_stands(&replay(1, &incomplete, None), "the package is not at hand");
    assert_differs(&replay(2, &incomplete, Some(&package[..])), "disclosed receipts");
    assert_differs(&replay(0, &incomplete, None), "reputation");
    assert_differs(&replay(1, &[], Some(&package[..])), "disclosure");
}

#[test]
fn a_draft_is_measured_again_and_says_what_it_cannot_know() {
    let mut scene = Scene::new();
    let link = scene.delegate();
    let (buy, join) = (scene.acting("buy", 5, |_| {}), scene.decision(agent(), Request::Join, |_| {}));
    let routed = scene.acting("theirs", 5, |facts| facts.route = vec![link]);
    for (decision, draft, verdict, depends_on) in [
        (&buy, "actions.buy = { severity = 'medium', window = '1m' }", Verdict::Deny, ""),
        (&buy, "actions.buy = { severity = 'medium', window = '10m' }", Verdict::Allow, ""),
        (&buy, "actions.buy = { severity = 'low', limits.count.max = 1 }", Verdict::Allow, "\"count\""),
        (
            &buy,
            "actions.buy = { severity = 'low', limits = { count.max = 1, amount.max = 1 } }",
            Verdict::Deny,
            "",
        ),
        (&join, "join.min_reputation.trade = 0.6", Verdict::Allow, ""),
        (&join, "join.max_agents = 3", Verdict::Allow, "seats"),
        (&routed, "actions.theirs = { severity = 'low', agents = [AGENT] }", Verdict::Allow, ""),
        (&routed, "actions.theirs = { severity = 'low', agents = [] }", Verdict::Deny, ""),
        (
            &routed,
            "actions.theirs = { severity = 'medium', agents = [OTHER] }",
            Verdict::Allow,
            "delegators' trust",
        ),
    ] {
        let trial = scene.replay_with(Replayer::trying(policy(draft)), decision.clone(), None).trial.unwrap();
        let unknown = trial.depends_on.concat();
        assert_eq!(
            (trial.ruling.verdict, unknown.is_empty()),
            (verdict, depends_on.is_empty()),
            "{draft}: {trial:?}"
        );
        assert!(unknown.contains(depends_on), "{draft}: {unknown}");
    }
}
