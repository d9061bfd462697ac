//! Calls that are tried until they are answered, and the record of when they were not.

use std::{
    fmt,
    time::{Duration, Instant, SystemTime},
};

use parking_lot::Mutex;
use serde::Serialize;
use trustmesh_protocol::{Reason, Refusal, Result, Timestamp, refusal};

/// A call that takes this long is part of an outage, even if no try of it fails.
const SLOW: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(100);
const TRY_TIMEOUT: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(120);
const LISTED_FAILURES: usize = 100_000;

#[derive(Default)]
pub struct Calls(Mutex<Summary>);

#[derive(Clone, Default, Serialize)]
pub struct Summary {
    answered: u64,
    failed_tries: u64,
    outages: Vec<Outage>,
    failures: Vec<Failure>,
}

/// A stretch of time throughout which some call was failing or slow.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
struct Outage {
    start: Timestamp,
    ms: i64,
}

#[derive(Clone, Serialize)]
struct Failure {
    at: Timestamp,
    call: &'static str,
    #[serde(flatten)]
    refusal: Refusal,
}

/// Notes an outage when it is dropped, so that one which outlasts the load is reported too.
struct Waiting<'a> {
    calls: &'a Calls,
    start: Timestamp,
    failed: bool,
}

impl Calls {
    /// The mesh's yes or no. Only after two minutes without either is it the last failure.
    pub async fn make<T>(&self, name: &'static str, call: impl AsyncFn() -> Result<T>) -> Result<T> {
        let (mut waiting, started) = (Waiting { calls: self, start: now(), failed: false }, Instant::now());
        loop {
            let silence = |_| Err(refusal!(Unavailable, "no answer came in {TRY_TIMEOUT:?}"));
            let refusal = match tokio::time::timeout(TRY_TIMEOUT, call()).await.unwrap_or_else(silence) {
                Err(refusal) if refusal.is_transient() || refusal.reason == Reason::WorldOffline => refusal,
                answer => {
                    self.0.lock().answered += 1;
                    return answer;
                }
            };
            waiting.failed = true;
            self.0.lock().add_failure(Failure { at: now(), call: name, refusal: refusal.clone() });
            if started.elapsed() > PATIENCE {
                return Err(refusal.about(name));
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    pub fn summary(&self) -> Summary {
        self.0.lock().clone()
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let ms = (now() - self.start).millis();
        if self.failed || ms > SLOW.as_millis() as i64 {
            self.calls.0.lock().add_outage(Outage { start: self.start, ms });
        }
    }
}

impl Summary {
    fn add_failure(&mut self, failure: Failure) {
        self.failed_tries += 1;
        if self.failures.len() < LISTED_FAILURES {
            self.failures.push(failure);
        }
    }

    /// They come in the order of their ends, so a new one can only overlap the last few.
    fn add_outage(&mut self, mut outage: Outage) {
        while let Some(earlier) = self.outages.pop_if(|earlier| earlier.end() >= outage.start) {
            let start = earlier.start.min(outage.start);
            outage = Outage { start, ms: (earlier.end().max(outage.end()) - start).millis() };
        }
        self.outages.push(outage);
    }
}

impl Outage {
    fn end(self) -> Timestamp {
        self.start + trustmesh_protocol::Duration::from_millis(self.ms)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Calls: {} answered, {} failed tries.", self.answered, self.failed_tries)?;
        for outage in &self.outages {
            let mut failures =
                self.failures.iter().filter(|it| (outage.start..=outage.end()).contains(&it.at));
            write!(f, "Outage at {}, {:.1} s: ", outage.start, outage.ms as f64 / 1000.0)?;
            match failures.next() {
                Some(Failure { call, refusal, .. }) => {
                    writeln!(f, "{} failed tries, first {call} with {refusal}", 1 + failures.count())?;
                }
                None => writeln!(f, "slow, with no failed try")?,
            }
        }
        Ok(())
    }
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_that_overlap_are_one_outage() {
        let outage = |(start, ms)| Outage { start: Timestamp::from_millis(start), ms };
        let mut summary = Summary::default();
        for wait in [(0, 10), (100, 10), (120, 10), (105, 30), (130, 20), (200, 5)] {
            summary.add_outage(outage(wait));
        }
        assert_eq!(summary.outages, [(0, 10), (100, 50), (200, 5)].map(outage));
    }
}
