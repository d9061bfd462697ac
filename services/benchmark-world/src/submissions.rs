//! The world's one action: judging a solution.

use std::{num::NonZero, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use trustmesh_challenges::{Challenge, Judgement, Language, MAX_SOLUTION_BYTES, Seed};
use trustmesh_protocol::{Duration, Result, limits, refusal, require};
use trustmesh_world_kit::{Turn, World};

use crate::session::Session;

const ACTION: &str = "submit-solution";
/// Submissions that may wait for a judge.
const QUEUE: usize = 64;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Submission {
    challenge_id: Challenge,
    language: Language,
    solution: String,
}

pub struct Benchmark {
    queue: Semaphore,
    judges: Arc<Semaphore>,
}

impl Benchmark {
    /// Judges one solution in each language, so that no agent waits for an interpreter to load.
    pub async fn new() -> Result<Self> {
        // One core is left for everyone else, so that endless loops hold up only the queue.
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let benchmark =
            Self { queue: Semaphore::new(QUEUE), judges: Arc::new(Semaphore::new((cores - 1).max(1))) };
        for language in Language::ALL {
            benchmark
                .judge(
                    Seed::from(0),
                    Submission { challenge_id: Challenge::FizzBuzz, language, solution: String::new() },
                )
                .await?;
        }
        Ok(benchmark)
    }

    /// A fault here is transient, so it costs the agent no try.
    async fn judge(&self, seed: Seed, submission: Submission) -> Result<Judgement> {
        let _place = self.queue.try_acquire().map_err(|_| {
            refusal!(Overloaded, "{QUEUE} solutions are waiting to be judged; try again shortly")
        })?;
        let judge = self.judges.clone().acquire_owned().await;
        let Submission { challenge_id, language, solution } = submission;
        let judged =
            tokio::task::spawn_blocking(move || (challenge_id.judge(seed, language, &solution), judge).0)
                .await;
        judged.map_err(anyhow::Error::from).and_then(|judged| Ok(judged?)).map_err(|error| {
            tracing::error!(%error, "the judge failed");
            refusal!(Unavailable, "the judge failed, and no try was counted; submit again")
        })
    }
}

impl World for Benchmark {
    type Session = Session;

    /// The longest challenge's limit and a little more, so that a submission just too late is told so.
    const SESSION_LIMIT: Option<Duration> = Some(Duration::seconds(15 * 60 + 30));
    const SESSIONS_PER_DAY: Option<u32> = Some(3);

    fn join(&self, _: &mut Turn) -> Result<Session> {
        Ok(Session::new())
    }

    async fn act(
        &self,
        session: &mut Session,
        action: &str,
        params: Value,
        turn: &mut Turn,
    ) -> Result<Value> {
        require!(action == ACTION, InvalidParams, "the only action here is {ACTION}");
        let submission: Submission =
            serde_json::from_value(params).map_err(|error| refusal!(InvalidParams, "{error}"))?;
        limits::at_most("bytes of `solution`", submission.solution.len(), MAX_SOLUTION_BYTES)?;
        let challenge = submission.challenge_id;
        session.admit(challenge, turn.elapsed)?;

        let judgement = self.judge(session.seed(), submission).await?;
        let (best, tries_left) = session.record(challenge, judgement.score);
        let mut scored = json!(judgement);
        for (key, value) in [
            ("challengeId", json!(challenge)),
            ("passed", json!(judgement.passed())),
            ("best", json!(best)),
            ("triesLeft", json!(tries_left)),
        ] {
            scored[key] = value;
        }
        turn.tell("benchmark.scored", scored.clone());
        Ok(scored)
    }

    fn state(&self, session: &Session, turn: &Turn) -> Value {
        session.describe(turn.elapsed)
    }

    fn leave(&self, session: &Session, turn: &mut Turn) {
        session.attest(turn);
    }
}
