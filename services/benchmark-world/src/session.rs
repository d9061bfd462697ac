//! One agent's attempt at the five challenges.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trustmesh_challenges::{Challenge, PASS_SCORE, Seed};
use trustmesh_protocol::{Duration, Result, documents::Outcome, require};
use trustmesh_world_kit::Turn;

const TRIES: u32 = 3;
/// The quality from which a session is a success.
const SUCCESS_QUALITY: f64 = 60.0;

#[derive(Serialize, Deserialize)]
pub struct Session {
    /// Secret: it gives the hidden cases too.
    seed: [u8; 32],
    progress: BTreeMap<Challenge, Progress>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Progress {
    tries: u32,
    best: u8,
}

impl Session {
    pub fn new() -> Self {
        Self { seed: Seed::random().0, progress: BTreeMap::new() }
    }

    pub fn seed(&self) -> Seed {
        Seed(self.seed)
    }

    /// Refuses a submission that is late, or one too many.
    pub fn admit(&self, challenge: Challenge, elapsed: Duration) -> Result<()> {
        let limit = time_limit(challenge);
        require!(
            elapsed <= limit,
            ChallengeExpired,
            "{challenge} had to be submitted within {limit} of joining; the others may still be open"
        );
        require!(
            self.of(challenge).tries < TRIES,
            QuotaExhausted,
            "{challenge} has had its {TRIES} tries; the best counts"
        );
        Ok(())
    }

    /// Counts a try; gives the best score so far, and the tries left.
    pub fn record(&mut self, challenge: Challenge, score: u8) -> (u8, u32) {
        let progress = self.progress.entry(challenge).or_default();
        *progress = Progress { tries: progress.tries + 1, best: progress.best.max(score) };
        (progress.best, TRIES - progress.tries)
    }

    pub fn describe(&self, elapsed: Duration) -> Value {
        let challenges = Challenge::ALL.map(|challenge| {
            let (statement, progress) = (challenge.statement(self.seed()), self.of(challenge));
            json!({
                "id": challenge,
                "difficulty": challenge.difficulty(),
                "weight": challenge.weight(),
                "secondsLeft": (time_limit(challenge).millis() - elapsed.millis()).max(0) / 1000,
                "triesLeft": TRIES - progress.tries,
                "best": progress.best,
                "statement": statement.text,
                "rules": statement.rules,
            })
        });
        json!({ "challenges": challenges })
    }

    /// Issues the session's one receipt.
    pub fn attest(&self, turn: &mut Turn) {
        let all = Challenge::ALL;
        let passed = all.iter().filter(|challenge| self.of(**challenge).best >= PASS_SCORE).count();
        let earned: u32 =
            all.iter().map(|challenge| challenge.weight() * u32::from(self.of(*challenge).best)).sum();
        let quality =
            f64::from(earned) / f64::from(all.iter().map(|challenge| challenge.weight()).sum::<u32>());
        let outcome = if quality >= SUCCESS_QUALITY { Outcome::Success } else { Outcome::Partial };
        let receipt = turn.attest(outcome, passed as f64 / all.len() as f64);
        (receipt.observations, receipt.participant_count) = (Some(all.len() as u32), Some(1));
        receipt.dimensions.insert("quality".to_owned(), (quality * 100.0).round() / 100.0);
        receipt.task_id = Some("benchmark-session".to_owned());
    }

    fn of(&self, challenge: Challenge) -> Progress {
        self.progress.get(&challenge).copied().unwrap_or_default()
    }
}

fn time_limit(challenge: Challenge) -> Duration {
    Duration::from_millis(challenge.time_limit().as_millis() as i64)
}
