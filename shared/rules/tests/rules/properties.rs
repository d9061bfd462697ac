//! What holds for every history.

use proptest::prelude::*;
use trustmesh_protocol::{
    Duration,
    documents::{Receipt, Stage, WorldApproval},
};
use trustmesh_rules::{Scores, scores::Feeding};

use crate::{
    log::{Log, NOW, act, agent, key, name, receipt, window},
    naive::{History, Said, history},
    seeded,
};

const CATEGORIES: [&str; 3] = ["trade", "benchmark", "execution"];
const DAY: Duration = Duration::hours(24);

fn close(a: Option<f64>, b: Option<f64>, within: f64) -> bool {
    a.is_some() == b.is_some() && a.zip(b).is_none_or(|(a, b)| (a - b).abs() <= within)
}

fn trust(log: &Log, span: Duration) -> Option<f64> {
    log.trust(span).map(|trust| trust.exact)
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn the_fold_agrees_with_the_formulas_and_stays_within_0_to_1(history in history()) {
        let log = history.log();
        for category in CATEGORIES {
            let (folded, naive) = (log.reputation(category), history.reputation(category));
            prop_assert!(close(folded, naive, 0.000_051), "{category}: {folded:?} against {naive:?}");
            prop_assert!(folded.is_none_or(|score| 0.0 < score && score < 1.0));
        }
        for seconds in [300, 86_400] {
            let (folded, naive) = (trust(&log, Duration::seconds(seconds)), history.trust(seconds));
            prop_assert!(close(folded, naive, 1e-9), "{seconds} s: {folded:?} against {naive:?}");
            prop_assert!(folded.is_none_or(|score| (0.0..=1.0).contains(&score)));
        }
    }

    #[test]
    fn a_0_never_raises_trust_and_a_1_never_lowers_it(
        history in history(), world in 0..3_usize, age in 0..400_i64, as_act: bool, perfect: bool,
        crowd in prop_oneof![9 => Just(0), 1 => Just(300)], crowd_score in 0.0..=1.0,
    ) {
        let (mut log, span, score) = (history.log(), Duration::seconds(300), f64::from(perfect));
        for second in 0..crowd {
            log.issue(world, Duration::seconds(second), receipt("trade", crowd_score));
        }
        let before = trust(&log, span);
        log.issue(world, Duration::seconds(age), if as_act { act(world, score) } else { receipt("trade", score) });
        if let Some((before, after)) = before.zip(trust(&log, span)) {
            prop_assert!(if perfect { after >= before - 1e-12 } else { after <= before + 1e-12 }, "{before} to {after}");
        }
    }

    #[test]
    fn a_void_leaves_the_very_bits_of_a_log_that_never_held_the_receipt(history in history()) {
        let history = History { revoked: None, ..history };
        let without = History { said: history.said.iter().filter(|it| !it.voided).cloned().collect(), revoked: None };
        let (voided, without) = (history.log(), without.log());
        prop_assert_eq!(voided.trust(DAY), without.trust(DAY));
        for category in CATEGORIES.map(name) {
            let parts = |log: &Log| log.scores.reputation(&agent(), &category, &[], NOW).parts;
            prop_assert_eq!(parts(&voided), parts(&without));
        }
    }

    #[test]
    fn a_subjects_own_receipts_give_the_evidence_of_the_whole_fold(history in history(), approved_again: bool) {
        let mut log = history.log();
        if let Some((world, _)) = history.revoked {
            log.issue(world, Duration::seconds(2), act(world, 0.1));
            if approved_again {
                let slug = act(world, 0.1).world.unwrap();
                log.submit(WorldApproval { world: slug, world_key: key(world).did(), version: 1, stage: Stage::New });
            }
            log.issue(world, Duration::seconds(1), act(world, 0.2));
        }
        let mut feeding = Feeding::default();
        log.entries.iter().for_each(|entry| feeding.add(log.scores.directory(), entry));
        let found: std::collections::BTreeSet<_> = feeding.indexes().into_iter().collect();
        prop_assert_eq!(&found, &log.scores.reputation_evidence(&agent(), None));
        prop_assert!(history.revoked.is_none() || found.contains(&(log.size() - 1)) == approved_again);
    }

    #[test]
    fn a_fold_resumed_from_a_snapshot_gives_the_very_same_bits(history in history(), cut: prop::sample::Index) {
        let (log, mut scores) = (history.log(), Scores::default());
        let (before, after) = log.entries.split_at(cut.index(log.entries.len()));
        before.iter().for_each(|entry| scores.apply(entry));
        // The fold goes on while its pieces wait to be written.
        let pieces = scores.pieces();
        after.iter().for_each(|entry| scores.apply(entry));
        let pieces: Vec<_> = postcard::from_bytes(&postcard::to_extend(&pieces, Vec::new()).unwrap()).unwrap();
        let mut scores = Scores::default();
        pieces.into_iter().for_each(|piece| scores.put_back(piece));
        after.iter().for_each(|entry| scores.apply(entry));
        prop_assert_eq!(scores.trust(&agent(), &window(DAY), NOW), log.trust(DAY));
        for category in CATEGORIES.map(name) {
            let reputation = |scores: &Scores| scores.reputation(&agent(), &category, &[], NOW);
            prop_assert_eq!(reputation(&scores), reputation(&log.scores));
        }
    }
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn no_number_of_clean_acts_pushes_out_a_negative_receipt(bad in 0.0..0.5, acts in 257..700_i64, apart in 1..120_i64) {
        let mut log = Log::new();
        let negative = log.issue(0, Duration::seconds(acts * apart), act(0, bad));
        for step in (0..acts).rev() {
            log.issue(0, Duration::seconds(step * apart), act(0, 0.95));
            log.issue(0, Duration::seconds(step * apart), receipt("trade", 1.0));
        }
        prop_assert_eq!(log.trust(DAY).unwrap().parts[0].1.lowest, bad);
        prop_assert!(log.scores.trust_evidence(&agent(), &window(DAY), NOW).contains(&negative));
        prop_assert!(log.scores.reputation_evidence(&agent(), None).contains(&negative));
    }

    #[test]
    fn a_long_record_agrees_with_the_formulas_however_late_its_receipts_come(
        draws in prop::collection::vec((0.5..=1.0, prop_oneof![4 => Just(0), 1 => 0..9000_i64]), 400),
    ) {
        // More than a chunk in each list, and fewer than the slots that the formulas leave out.
        let said = draws.into_iter().zip((0..400_i64).rev()).map(|((score, late), left)| {
            let receipt = match left % 5 {
                0 => receipt("trade", score),
                1 => receipt("trade", score - 0.51_f64.min(score)),
                _ => act(0, score),
            };
            Said { world: 0, age: (left * 22 + late) % 9000, receipt, voided: left == 150 && late > 0 }
        });
        let history = History { said: said.collect(), revoked: None };
        let log = history.log();
        prop_assert!(close(trust(&log, DAY), history.trust(86_400), 1e-9));
        prop_assert!(close(trust(&log, Duration::hours(2)), history.trust(7200), 1e-9));
        for category in CATEGORIES {
            prop_assert!(close(log.reputation(category), history.reputation(category), 0.000_051));
        }
    }

    #[test]
    fn one_issuers_volume_is_bounded(volume in 1..600_u32, others in 0.0..=1.0) {
        let mut log = Log::new();
        for _ in 0..volume {
            log.issue(2, Duration::default(), Receipt { observations: Some(100), ..receipt("trade", 1.0) });
            log.issue(1, Duration::default(), act(1, 0.95));
        }
        prop_assert_eq!(log.reputation("trade"), Some(0.8571));
        prop_assert!(close(log.reputation("execution"), Some(1.76 / 2.8), 0.000_051));
        prop_assert_eq!(log.trust(DAY).unwrap().facts().receipts, volume.min(256) + 1);
        log.issue(0, Duration::default(), receipt("trade", others));
        prop_assert!(trust(&log, DAY).unwrap() <= (1.0 + 0.95 + others) / 3.0 + 1e-12);
    }
}
