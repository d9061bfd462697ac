//! Whether the ledger kept its own rules: each entry checked as the sequencer checks it, and each decision replayed.

use std::{collections::VecDeque, sync::Arc};

use anyhow::Result;
use foldhash::HashSet;
use futures::TryStreamExt;
use trustmesh_protocol::{Entry, Logged, Timestamp, require};
use trustmesh_rules::{Directory, replay::Replayer};

use super::{
    signed_log::{Proven, SignedLog, about_entry},
    source,
};

/// How far the replay stays behind the reading at first. It must hear of a decision before it passes the
/// size at which that decision's facts were read.
const LOOK_AHEAD: u64 = 16_384;
/// The year 9000. No signature covers the times, and sums over a wild one would overflow.
const LAST_TIME: Timestamp = Timestamp::from_millis(221_845_392_000_000);
/// Enough to see a pattern in.
const DIFFERENCES_KEPT: usize = 20;

/// What a log holds, and where its decisions do not follow from it.
#[derive(Debug, Default)]
pub struct Findings {
    pub receipts: u64,
    pub decisions: u64,
    /// The decisions whose disclosed package was not to be had.
    pub packages_missing: u64,
    /// The decisions that came out otherwise.
    pub differing: u64,
    /// The first of those: each one's index, and how it differs.
    pub differences: Vec<(u64, Vec<String>)>,
}

/// Goes through the whole log. An entry that should not be there is a refusal that names its index.
pub async fn check(log: &Arc<SignedLog>) -> Result<Findings> {
    let mut look_ahead = LOOK_AHEAD;
    'again: loop {
        let (mut history, mut runs) = (History::default(), log.runs("Auditing"));
        while let Some(run) = runs.try_next().await? {
            for entry in run.entries {
                let logged = history.admit(log, entry).await?;
                if let Entry::Decision(decision) = logged.entry() {
                    let reach = logged.index.saturating_sub(decision.facts.log_size);
                    if reach > look_ahead {
                        look_ahead = 2 * reach;
                        continue 'again;
                    }
                    let package = match source::package_of(decision) {
                        Some(digest) => Some(log.source.package(digest).await?),
                        None => None,
                    };
                    history.findings.packages_missing += u64::from(package == Some(None));
                    history.replayer.expect(&logged, package.flatten().as_deref());
                }
                history.ahead.push_back(logged);
                history.replay_all_but(look_ahead);
            }
        }
        history.replay_all_but(0);
        return Ok(history.findings);
    }
}

#[derive(Default)]
struct History {
    directory: Directory,
    unique_keys: HashSet<[u8; 16]>,
    last_logged: Timestamp,
    replayer: Replayer,
    /// The entries that have been checked, and that the replay has yet to reach.
    ahead: VecDeque<Logged>,
    findings: Findings,
}

impl History {
    async fn admit(&mut self, log: &SignedLog, (index, at, entry): Proven) -> Result<Logged> {
        require!(
            (self.last_logged..=LAST_TIME).contains(&at),
            LogDiverged,
            "entry {index}: its time, {} ms, is before that of the entry before it, or out of range",
            at.millis()
        );
        require!(
            self.unique_keys.insert(entry.unique_key()),
            ReceiptConflict,
            "entry {index}: an earlier entry has the same `id`, {:?}",
            entry.header().id
        );
        let referent = match entry.refers_to().filter(|earlier| *earlier < index) {
            Some(earlier) => self.earlier(log, earlier).await?,
            None => None,
        };
        self.directory.check(&entry, referent.as_ref(), at).map_err(about_entry(index))?;

        let logged = Logged::new(index, at, entry);
        self.directory.apply(&logged);
        require!(
            index > 0 || self.directory.log_key() == Some(&log.checkpoint.log),
            MeshMismatch,
            "entry 0: it is the genesis of another log than the one that signed the checkpoint"
        );
        self.last_logged = at;
        self.findings.receipts += u64::from(matches!(logged.entry(), Entry::Receipt(_)));
        Ok(logged)
    }

    async fn earlier(&self, log: &SignedLog, index: u64) -> Result<Option<Logged>> {
        match self.ahead.binary_search_by_key(&index, |logged| logged.index) {
            Ok(at) => Ok(Some(self.ahead[at].clone())),
            Err(_) => Ok(log.entry(index).await?.map(|(index, at, entry)| Logged::new(index, at, entry))),
        }
    }

    fn replay_all_but(&mut self, last: u64) {
        for logged in self.ahead.drain(..self.ahead.len().saturating_sub(last as usize)) {
            for replayed in self.replayer.push(&logged) {
                self.findings.decisions += 1;
                if !replayed.differences.is_empty() {
                    self.findings.differing += 1;
                    self.findings.differences.push((replayed.index, replayed.differences));
                    self.findings.differences.truncate(DIFFERENCES_KEPT);
                }
            }
        }
    }
}
