//! Following the log: a view that is kept current from the ledger's feed, and that knows when it is not.

mod snapshot;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use parking_lot::RwLock;
use serde::{Serialize, de::DeserializeOwned};
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;
use trustmesh_api::ledger::{Entry, FollowRequest, FollowResponse, feed_service_client::FeedServiceClient};
use trustmesh_protocol::{Logged, Reason, Timestamp, merkle::Hash, refusal};
use trustmesh_rules::{Directory, Scores, scores};

use crate::{Answer, Clock, Config, Fault, Link, Process, Service, metrics};

/// A view that is this far behind the log answers nothing.
const MAX_LAG: trustmesh_protocol::Duration = trustmesh_protocol::Duration::seconds(5);
/// How long a read waits for the view to catch up.
const READ_PATIENCE: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(50);
/// The least time between two snapshots, and the least that a quiet log waits for its next.
const SNAPSHOT_PAUSE: Duration = Duration::from_secs(1);
const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(5);

/// State that is a fold over the log.
pub trait View: Default + Send + Sync + 'static {
    /// What a snapshot of it is made of.
    type Piece: Serialize + DeserializeOwned;

    /// Whether it needs every receipt, or only the directory's entries.
    const WITH_RECEIPTS: bool;

    /// Takes in the next entry.
    fn apply(&mut self, entry: &Logged);

    /// All of it as it stands. The feed waits for this, and not for the pieces to be written.
    fn pieces(&self) -> Vec<Self::Piece>;

    /// Takes in one of those pieces.
    fn put_back(&mut self, piece: Self::Piece);
}

impl View for Directory {
    type Piece = Self;

    const WITH_RECEIPTS: bool = false;

    fn apply(&mut self, entry: &Logged) {
        Self::apply(self, entry);
    }

    fn pieces(&self) -> Vec<Self> {
        vec![self.clone()]
    }

    fn put_back(&mut self, piece: Self) {
        *self = piece;
    }
}

impl View for Scores {
    type Piece = scores::Piece;

    const WITH_RECEIPTS: bool = true;

    fn apply(&mut self, entry: &Logged) {
        Self::apply(self, entry);
    }

    fn pieces(&self) -> Vec<scores::Piece> {
        Self::pieces(self)
    }

    fn put_back(&mut self, piece: scores::Piece) {
        Self::put_back(self, piece);
    }
}

/// A view, and the log that it is a view of.
#[derive(Debug, Default)]
pub struct Followed<V> {
    /// How many entries it covers.
    pub log_size: u64,
    /// The root over them.
    pub root: Hash,
    /// The fold over them.
    pub view: V,
}

#[derive(Clone, Copy, Debug, Default)]
struct Progress {
    log_size: u64,
    /// A time at which the log held no more than that.
    current_at: Timestamp,
    /// How many entries this process has applied. The feed leaves out the rest.
    applied: u64,
}

/// A view that follows the log.
#[derive(Debug)]
pub struct Follower<V> {
    state: RwLock<Followed<V>>,
    progress: watch::Sender<Progress>,
    clock: Clock,
    snapshot: PathBuf,
    draining: CancellationToken,
}

impl<V: View> Follower<V> {
    /// Starts from the last snapshot, if there is one, and returns once the view has caught up.
    pub async fn start<Settings>(process: &mut Process, config: &Config<Settings>) -> Result<Arc<Self>> {
        let path = config.state_file("snapshot")?;
        let follower = Arc::new(Self {
            state: RwLock::new(snapshot::load(&path)),
            progress: watch::Sender::default(),
            clock: config.clock_offset,
            snapshot: path,
            draining: process.draining(),
        });
        process.spawn(follower.clone().follow(config.link(Service::Ledger)?));
        process.alongside(follower.reaches(1)).await?;
        process.spawn(follower.clone().keep_snapshots());
        process.at_exit(follower.clone().save());
        Ok(follower)
    }

    /// Reads the view, with the size of its log, once that is at least `min_log_size` and is current.
    pub async fn read<T>(
        &self,
        min_log_size: u64,
        read: impl FnOnce(&V, u64) -> trustmesh_protocol::Result<T>,
    ) -> Answer<T> {
        let ready = self.is_ready(&self.progress.borrow(), min_log_size);
        if !ready && tokio::time::timeout(READ_PATIENCE, self.reaches(min_log_size)).await.is_err() {
            let Progress { log_size, current_at, .. } = *self.progress.borrow();
            let behind = refusal!(
                Unavailable,
                "the log is known up to size {log_size} as of {current_at}, which is behind; try again"
            );
            return Err(behind.into());
        }
        let state = self.state.read();
        Ok(read(&state.view, state.log_size)?)
    }

    /// Waits until the view is current and covers `log_size` entries.
    pub async fn reaches(&self, log_size: u64) {
        self.progress.subscribe().wait_for(|progress| self.is_ready(progress, log_size)).await.ok();
    }

    fn is_ready(&self, progress: &Progress, log_size: u64) -> bool {
        progress.log_size >= log_size && self.clock.now() - progress.current_at < MAX_LAG
    }

    async fn follow(self: Arc<Self>, ledger: Link) -> Result<()> {
        let mut reported = None;
        loop {
            let Err(Fault(refusal)) = self.follow_once(&ledger).await else { continue };
            match refusal.reason {
                Reason::LogDiverged => bail!(
                    "{}. Restore the log to what it was, from a newer backup or a mirror. To accept the loss instead, delete {}",
                    refusal.message,
                    self.snapshot.display()
                ),
                _ if !refusal.is_transient() => bail!("cannot follow the log: {refusal}"),
                _ if reported.as_ref() != Some(&refusal) => {
                    tracing::info!(%refusal, "waiting for the ledger")
                }
                _ => {}
            }
            reported = Some(refusal);
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn follow_once(&self, ledger: &Link) -> Answer<()> {
        let request = {
            let state = self.state.read();
            FollowRequest {
                log_size: state.log_size,
                root: state.root.0.to_vec().into(),
                with_receipts: V::WITH_RECEIPTS,
            }
        };
        let first = ledger.first();
        let mut feed = FeedServiceClient::new(ledger.clone()).follow(request).await?.into_inner();
        while let Some(message) = feed.message().await? {
            self.take_in(&message)?;
            // A standby hears of entries late, so the feed moves to the ledger that takes the writes.
            if ledger.first() != first {
                break;
            }
        }
        Ok(())
    }

    fn take_in(&self, message: &FollowResponse) -> trustmesh_protocol::Result<()> {
        let entries = message.entries.iter().map(Entry::parse).collect::<Result<Vec<_>, _>>()?;
        let root = Hash::try_from(&*message.root)?;
        let mut state = self.state.write();
        entries.iter().for_each(|entry| state.view.apply(entry));
        (state.log_size, state.root) = (message.log_size, root);
        drop(state);
        let (log_size, current_at) = (message.log_size, Timestamp::from_millis(message.current_at));
        metrics::log_seen(log_size, self.clock.now() - current_at);
        let applied = self.progress.borrow().applied + entries.len() as u64;
        self.progress.send_replace(Progress { log_size, current_at, applied });
        Ok(())
    }

    /// One is taken when a restart would have to apply entries worth a quarter of the log, which costs each entry the
    /// same at any size; and else when that takes a small share of the time.
    async fn keep_snapshots(self: Arc<Self>) -> Result<()> {
        loop {
            let (started, saved) = (Instant::now(), *self.progress.borrow());
            if let Err(error) = self.clone().save().await {
                tracing::warn!(%error, "cannot write a snapshot, so a restart will read more of the log");
            }
            let interval = SNAPSHOT_INTERVAL.max(started.elapsed() * 500);
            tokio::time::sleep(SNAPSHOT_PAUSE).await;
            let mut progress = self.progress.subscribe();
            let grown = progress.wait_for(|now| now.applied - saved.applied > saved.log_size / 4);
            tokio::time::timeout(interval, grown).await.ok();
            self.reaches(saved.log_size + 1).await;
        }
    }

    async fn save(self: Arc<Self>) -> Result<()> {
        tokio::task::spawn_blocking(move || snapshot::save(&self.snapshot, &self.state, &self.draining))
            .await?
    }
}
