//! The figures that the manual gives.

use trustmesh_protocol::{
    Duration, Score,
    documents::{Outcome, Receipt, Revocation},
};
use trustmesh_rules::{
    scores::{LeftOut, Window},
    trust::{self, DEFAULT_WINDOW, Model, Params, Sample},
};

use crate::log::{Log, NOW, act, agent, key, name, receipt, window};

const FRESH: Duration = Duration::seconds(0);

fn benchmark(passed: u8) -> Receipt {
    Receipt { observations: Some(5), ..receipt("benchmark", f64::from(passed) / 5.0) }
}

#[test]
fn no_evidence_is_no_score() {
    let log = Log::new();
    assert_eq!((log.reputation("trade"), log.trust(DEFAULT_WINDOW)), (None, None));
}

#[test]
fn the_last_benchmark_replaces_those_before_and_is_no_evidence_for_trust() {
    let mut log = Log::new();
    for (passed, reputation) in [(5, 0.7778), (4, 0.6667), (0, 0.2222), (5, 0.7778)] {
        log.issue(0, FRESH, benchmark(passed));
        assert_eq!(log.reputation("benchmark"), Some(reputation));
    }
    assert_eq!(log.trust(DEFAULT_WINDOW), None);
    log.void(log.size() - 1);
    assert_eq!(log.reputation("benchmark"), Some(0.2222));
}

#[test]
fn a_perfect_benchmark_falls_below_0_7_on_the_82nd_day() {
    let mut log = Log::new();
    log.issue(0, FRESH, benchmark(5));
    let on = |day| log.scores.reputation(&agent(), &name("benchmark"), &[], NOW + Duration::days(day));
    let bar = Score::percent(70);
    assert_eq!(on(0).days_until_below(bar), Some(82));
    assert!(on(81).score() >= Some(bar) && on(82).score() < Some(bar));
}

#[test]
fn a_long_bad_record_shows_through_one_friends_praise() {
    let mut log = Log::new();
    log.issue(1, FRESH, Receipt { observations: Some(100), ..receipt("trade", 0.0) });
    log.issue(2, FRESH, Receipt { observations: Some(5), ..receipt("trade", 1.0) });
    assert_eq!(log.reputation("trade"), Some(0.1538), "6 / 39, where the low cap alone gives 6 / 11");
}

#[test]
fn what_is_left_out_is_counted_by_why() {
    let mut log = Log::new();
    let [voided, _, _, revoked] = [0.1, 0.9, 0.95, 0.2].map(|score| log.issue(0, FRESH, act(0, score)));
    log.void(voided);
    log.submit(Revocation { key: key(0).did(), since: revoked });
    log.issue(0, FRESH, act(0, 0.15));
    let reputation = log.scores.reputation(&agent(), &name("execution"), &[], NOW);
    assert_eq!(reputation.left_out, LeftOut { voided: 1, revoked: 2, passed_over: 1 });
    assert_eq!(reputation.score(), Some(Score::percent(58)));
}

#[test]
fn a_window_narrows_whose_word_counts_and_can_leave_out_waiting() {
    let mut log = Log::new();
    log.issue(0, FRESH, act(0, 0.95));
    log.issue(0, FRESH, Receipt { outcome: Outcome::Partial, ..act(0, 0.75) });
    log.issue(1, FRESH, receipt("trade", 0.55));
    let trust = |window| f64::from(log.scores.trust(&agent(), &window, NOW).unwrap().facts().score);
    let all = window(DEFAULT_WINDOW);
    assert_eq!(trust(Window { without_waiting: true, ..all.clone() }), 0.75);
    assert_eq!(trust(Window { issuers: Some([key(1).did()].into()), ..all.clone() }), 0.55);
    assert_eq!(trust(Window { categories: Some([name("execution")].into()), ..all.clone() }), 0.75);
    assert_eq!(trust(all), 0.65);
}

#[test]
fn a_lone_receipt_for_waiting_is_left_out_like_any_other() {
    let mut log = Log::new();
    log.issue(0, FRESH, Receipt { outcome: Outcome::Partial, ..act(0, 0.75) });
    let receipts = |without_waiting| {
        let window = Window { without_waiting, ..window(DEFAULT_WINDOW) };
        log.scores.trust(&agent(), &window, NOW).map(|trust| trust.facts().receipts)
    };
    assert_eq!([false, true].map(receipts), [Some(1), None]);
}

#[test]
fn a_receipt_counts_until_the_millisecond_of_its_expiry_however_far_off() {
    let counts = |expires_at| {
        let mut log = Log::new();
        log.issue(0, Duration::hours(23), Receipt { expires_at: Some(expires_at), ..receipt("trade", 0.9) });
        log.trust(Duration::hours(24)).is_some()
    };
    let ends = [NOW, NOW + Duration::from_millis(1), NOW + Duration::days(25), NOW + Duration::days(40_000)];
    assert_eq!(ends.map(counts), [false, true, true, true]);
}

#[test]
fn fifty_perfect_receipts_against_two_poor_ones_sway_ttp_v1_and_not_trust() {
    let said: Vec<_> = [(0, 1.0); 50].into_iter().chain([(1, 0.2), (2, 0.2)]).collect();
    let score = |model| {
        let samples = said.iter().map(|&(issuer, score)| (issuer, Sample { at: NOW, score }));
        f64::from(
            trust::of_samples(samples, model, &Params::over(DEFAULT_WINDOW), NOW).unwrap().facts().score,
        )
    };
    assert_eq!((score(Model::TtpV1), score(Model::Trust)), (0.9008, 0.4667));

    let mut log = Log::new();
    for &(issuer, score) in &said {
        log.issue(issuer, FRESH, receipt("trade", score));
    }
    assert_eq!(f64::from(log.trust(DEFAULT_WINDOW).unwrap().facts().score), 0.4667);
}
