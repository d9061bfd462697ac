//! The one loop that orders the log: take what is waiting, check it, commit it, answer.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use foldhash::HashMap;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot},
    time::Instant,
};
use trustmesh_api::ledger;
use trustmesh_protocol::{
    Entry, Logged, Reason, Result, Timestamp, Topic, Verified, limits, refusal, require,
};
use trustmesh_rules::directory::Pending;
use trustmesh_runtime::{Answer, Fault, Process, metrics, postgres::Warm, telemetry};

use crate::{
    last_checkpoint::LastCheckpoint,
    log::Log,
    store::{self, Commit},
    tree::Tree,
};

/// Groups that may wait for a commit.
const QUEUE: usize = 32 * limits::BATCH_ITEMS;
/// How often an idle ledger looks at the database, which is also how often its feed beats.
const HEARTBEAT: Duration = Duration::from_millis(250);

/// Entries that are logged together or not at all; or why they cannot be.
pub type Group = Result<Vec<Verified<Entry>>>;

/// One caller's groups, and the results of those that have had their turn.
struct Job {
    groups: VecDeque<Group>,
    results: Vec<Result<u64>>,
    trace: telemetry::Trace,
    answer: oneshot::Sender<Answer<Vec<Result<u64>>>>,
    _room: OwnedSemaphorePermit,
}

#[derive(Debug)]
pub struct Sequencer {
    jobs: mpsc::UnboundedSender<Job>,
    room: Arc<Semaphore>,
}

impl Sequencer {
    pub fn start(process: &mut Process, log: Arc<Log>, last_checkpoint: LastCheckpoint) -> Self {
        let (jobs, queue) = mpsc::unbounded_channel();
        let writer = Warm::new(log.pool.clone());
        process.spawn(
            Loop { log, writer, last_checkpoint, waiting: VecDeque::new(), heartbeat: Instant::now() }
                .run(queue),
        );
        Self { jobs, room: Arc::new(Semaphore::new(QUEUE)) }
    }

    /// The index of each group's first entry, once that is durable.
    pub async fn append(&self, groups: Vec<Group>) -> Answer<Vec<Result<u64>>> {
        let room = self.room.clone().try_acquire_many_owned(groups.len().max(1) as u32);
        let room =
            room.map_err(|_| refusal!(Overloaded, "{QUEUE} entries are already waiting; try again shortly"))?;
        let (answer, answered) = oneshot::channel();
        self.jobs
            .send(Job {
                groups: groups.into(),
                results: Vec::new(),
                trace: telemetry::current(),
                answer,
                _room: room,
            })
            .ok();
        answered.await.map_err(|_| refusal!(Unavailable, "the ledger is stopping; try again"))?
    }
}

struct Loop {
    log: Arc<Log>,
    writer: Warm,
    last_checkpoint: LastCheckpoint,
    waiting: VecDeque<Job>,
    heartbeat: Instant,
}

/// What the check needs from the database.
#[derive(Default)]
struct Known {
    by_key: HashMap<[u8; 16], ledger::Entry>,
    by_index: HashMap<u64, Logged>,
}

impl Loop {
    async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Job>) -> anyhow::Result<()> {
        loop {
            if self.waiting.is_empty() {
                tokio::select! {
                    Some(job) = queue.recv() => self.waiting.push_back(job),
                    () = tokio::time::sleep_until(self.heartbeat) => {}
                    () = self.log.behind.notified() => {}
                }
            }
            self.waiting.extend(std::iter::from_fn(|| queue.try_recv().ok()));
            let done = if self.waiting.is_empty() {
                self.catch_up().await
            } else {
                let traces = self.waiting.iter().map(|job| job.trace.clone()).collect();
                telemetry::shared("commit", traces, self.round()).await
            };
            self.heartbeat = Instant::now() + HEARTBEAT;
            match done {
                Ok(()) => {}
                // The commit may have landed all the same. The next look at the database finds it, and so
                // does the caller's retry.
                Err(fault) if fault.0.reason == Reason::Unavailable => {
                    self.waiting.drain(..).for_each(|job| drop(job.answer.send(Err(fault.clone()))));
                }
                Err(Fault(refusal)) => return Err(self.last_checkpoint.explain(refusal)),
            }
        }
    }

    /// Logs what it can of the waiting groups. It first takes every entry to be new and this replica to be
    /// current, and lets the database prove it wrong; only then does it pay for looking.
    async fn round(&mut self) -> Answer<()> {
        let mut known = None;
        loop {
            let (now, before) = (self.log.now(), self.log.tree());
            let (results, entries) = self.stage(known.as_ref().unwrap_or(&Known::default()), now);
            let settled = match known {
                None if entries.is_empty() || results.iter().any(Result::is_err) => false,
                _ => entries.is_empty() || self.commit(&before, &entries, now).await? == Commit::Done,
            };
            if settled {
                self.answer(results);
                return Ok(());
            }
            known = Some(self.look_up().await?);
        }
    }

    /// Checks the groups in order, up to the first that has to wait for those before it to be applied.
    fn stage(&self, known: &Known, now: Timestamp) -> (Vec<Result<u64>>, Vec<Logged>) {
        let state = self.log.state.read();
        let (size, now) = (state.tree.size(), now.max(state.last_logged));
        let (mut results, mut staged, mut bytes) = (Vec::new(), Vec::<Logged>::new(), 0);
        let (mut pending, mut staged_keys) = (Pending::default(), HashMap::<[u8; 16], usize>::default());
        for group in self.next_groups() {
            let entries = group.as_deref().unwrap_or_default();
            bytes += entries.iter().map(|entry| entry.bytes().len()).sum::<usize>();
            let full = staged.len() + entries.len() > limits::BATCH_ITEMS || bytes > limits::BATCH_BYTES;
            if !results.is_empty() && (full || entries.iter().any(|entry| pending.blocks(entry))) {
                break;
            }
            let keys: Vec<_> = entries.iter().map(|entry| entry.unique_key()).collect();
            let earlier = |key: &[u8; 16]| {
                let logged = known.by_key.get(key).map(|it| (it.index, &it.document[..]));
                let in_round = || staged_keys.get(key).map(|at| &staged[*at]);
                logged.or_else(|| in_round().map(|it| (it.index, &it.document().bytes()[..])))
            };
            let repeated =
                group.as_ref().map_err(Clone::clone).and_then(|_| repeated(entries, &keys, earlier));
            let result = repeated.transpose().unwrap_or_else(|| {
                entries.iter().try_for_each(|entry| {
                    state.directory.check(
                        entry,
                        entry.refers_to().and_then(|index| known.by_index.get(&index)),
                        now,
                    )
                })?;
                let first = size + staged.len() as u64;
                for (entry, key) in entries.iter().zip(keys) {
                    pending.add(entry);
                    staged_keys.insert(key, staged.len());
                    staged.push(Logged::new(size + staged.len() as u64, now, entry.clone()));
                }
                Ok(first)
            });
            results.push(result);
        }
        (results, staged)
    }

    fn next_groups(&self) -> impl Iterator<Item = &Group> {
        self.waiting.iter().flat_map(|job| &job.groups).take(limits::BATCH_ITEMS)
    }

    async fn commit(&self, before: &Tree, entries: &[Logged], started: Timestamp) -> Answer<Commit> {
        let mut after = before.clone();
        let tiles: Vec<_> =
            entries.iter().filter_map(|logged| after.push(logged.document().leaf_hash())).collect();
        let commit = store::commit(&self.writer, before, &after, entries, &tiles).await?;
        if commit == Commit::Done {
            self.log.extend(after, entries);
            self.publish(started)?;
        }
        Ok(commit)
    }

    fn answer(&mut self, results: Vec<Result<u64>>) {
        let mut results = results.into_iter();
        while let Some(mut job) = self.waiting.pop_front() {
            let count = job.groups.len().min(results.len());
            job.groups.drain(..count);
            job.results.extend(results.by_ref().take(count));
            if !job.groups.is_empty() {
                return self.waiting.push_front(job);
            }
            job.answer.send(Ok(job.results)).ok();
        }
    }

    async fn look_up(&self) -> Answer<Known> {
        self.catch_up().await?;
        // What another replica logs from here on is left out, so that the check sees one size of the log.
        let (pool, size) = (&self.log.pool, self.log.tree().size());
        let entries: Vec<_> = self.next_groups().flatten().flatten().collect();
        let keys: Vec<_> = entries.iter().map(|entry| entry.unique_key()).collect();
        let found = store::in_time(store::find(pool, &keys)).await?;
        let by_key = found.into_iter().filter(|(_, entry)| entry.index < size).collect();
        let referents: Vec<_> =
            entries.iter().filter_map(|entry| entry.refers_to()).filter(|index| *index < size).collect();
        let referents = store::in_time(store::at(pool, referents)).await?;
        let by_index =
            referents.iter().map(|entry| Ok((entry.index, entry.parse()?))).collect::<Result<_>>()?;
        Ok(Known { by_key, by_index })
    }

    /// Takes in what is in the database and not here: another replica's entries, or a commit whose reply was lost.
    async fn catch_up(&self) -> Answer<()> {
        let started = self.log.now();
        let (size, root) = store::head(&self.log.pool).await?;
        let mut tree = Tree::clone(&self.log.tree());
        let known = tree.size();
        require!(size >= known, LogDiverged, "the log has {size} entries, but it has been seen with {known}");
        let mut rounds = Vec::new();
        while tree.size() < size {
            let (entries, _) =
                store::in_time(store::read(&self.log.pool, tree.size()..size, Topic::Decisions)).await?;
            require!(!entries.is_empty(), LogDiverged, "entry {} is missing", tree.size());
            let entries = entries.iter().map(ledger::Entry::parse).collect::<Result<Vec<_>>>()?;
            entries.iter().for_each(|logged| drop(tree.push(logged.document().leaf_hash())));
            rounds.push((tree.clone(), entries));
        }
        // Nothing is taken in, and so nothing is signed, before the whole is known to extend this tree.
        require!(
            tree.root() == root,
            LogDiverged,
            "the log of size {size} does not extend the one of size {known}"
        );
        rounds.into_iter().for_each(|(tree, entries)| self.log.extend(tree, &entries));
        self.publish(started)
    }

    fn publish(&self, current_at: Timestamp) -> Answer<()> {
        let tree = self.log.tree();
        if tree.size() > self.log.head.borrow().0 {
            self.last_checkpoint
                .keep(&self.log.checkpoint(&tree))
                .map_err(|error| refusal!(Internal, "{error:#}"))?;
        }
        metrics::log_seen(tree.size(), self.log.now() - current_at);
        self.log.head.send_replace((tree.size(), current_at));
        Ok(())
    }
}

/// The first index of a group that is logged already, or `None` if all of it is new. `earlier` gives the index
/// and the document that hold a unique key. A group that is new only in part can be neither logged nor acknowledged.
fn repeated<'a>(
    entries: &[Verified<Entry>],
    keys: &[[u8; 16]],
    earlier: impl Fn(&[u8; 16]) -> Option<(u64, &'a [u8])>,
) -> Result<Option<u64>> {
    let Some(first) = keys.first() else { return Err(refusal!(ArgumentInvalid, "a group needs a document")) };
    let first = earlier(first);
    for (at, (entry, key)) in entries.iter().zip(keys).enumerate() {
        let id = &entry.header().id;
        require!(!keys[..at].contains(key), ReceiptConflict, "the group has the `id` {id:?} twice");
        let found = if at == 0 { first } else { earlier(key) };
        if let Some((index, document)) = found {
            require!(
                entry.bytes() == document,
                ReceiptConflict,
                "entry {index} is another document with the `id` {id:?}; choose a new one"
            );
        }
        require!(
            found.is_some() == first.is_some(),
            ReceiptConflict,
            "only part of the group with the `id` {id:?} is new; send that part alone"
        );
    }
    Ok(first.map(|(index, _)| index))
}
