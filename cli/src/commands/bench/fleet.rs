//! The issuers and agents that make the load, and the count of what the mesh has acknowledged to them.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::Result;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use trustmesh_api::ledger::ListDecisionsRequest;
use trustmesh_protocol::{
    Did, Key, Name,
    documents::{IssuerApproval, Outcome, Receipt, ReceiptType, Stage},
    limits, require,
};
use trustmesh_sdk::{Client, Options};

use super::{meter::Processes, world};

const ISSUERS: usize = 50;
pub const CATEGORY: &str = "work";
/// Receipts in one call.
const BATCH: usize = 500;
const BATCHES_IN_FLIGHT: usize = 6;
const CONNECTIONS: usize = 4;

pub struct Fleet {
    pub admin: Client,
    pub options: Options,
    pub issuers: Vec<Client>,
    /// Each has joined the world, and has the three receipts that its action needs.
    pub agents: Arc<[Client]>,
    pub world: world::Opened,
    pub processes: Processes,
    /// The decisions on actions that have been answered.
    pub decisions: Arc<AtomicU64>,
    receipts: Mutex<HashMap<Did, u32>>,
    joins: AtomicU64,
    /// The size of the log before the first of them.
    start: u64,
}

/// Receipts that one issuer has signed, ready to send.
pub struct Batch {
    issuer: usize,
    subjects: Vec<Did>,
    documents: Vec<Bytes>,
}

impl Fleet {
    /// The gateway must be able to reach this process at `world`.
    pub async fn raise(admin: Client, options: Options, world: SocketAddr, agents: usize) -> Result<Self> {
        let issuers: Vec<_> = (0..ISSUERS).map(|_| admin.with_key(Key::generate())).collect();
        for issuer in &issuers {
            admin
                .submit(IssuerApproval {
                    key: issuer.did(),
                    categories: [CATEGORY.parse()?].into(),
                    stage: Stage::Established,
                })
                .await?;
        }
        let mut fleet = Self {
            world: world::open(&admin, world).await?,
            start: admin.log_size(),
            processes: Processes::default(),
            agents: Arc::new([]),
            decisions: Arc::default(),
            receipts: Mutex::default(),
            joins: AtomicU64::new(0),
            issuers,
            options,
            admin,
        };
        fleet.agents = fleet.recruit(agents, 0.95).await?.into();
        Ok(fleet)
    }

    /// New agents in the world, each with three receipts of one score. Their connections do not wait for the issuers' writes.
    pub async fn recruit(&self, count: usize, score: f64) -> Result<Vec<Client>> {
        let connect = (0..CONNECTIONS).map(|_| Client::connect(self.options.clone(), Key::generate()));
        let connections = futures::future::try_join_all(connect).await?;
        let agents: Vec<_> =
            connections.iter().cycle().take(count).map(|it| it.with_key(Key::generate())).collect();
        self.send(self.sign(agents.iter().flat_map(|agent| [(agent.did(), score); 3]).collect(), ISSUERS)?)
            .await?;
        connections.iter().for_each(|connection| connection.observe(self.admin.log_size()));
        stream::iter(&agents)
            .map(|agent| agent.join(world::WORLD))
            .buffer_unordered(64)
            .try_for_each(async |_| Ok(()))
            .await?;
        self.joins.fetch_add(count as u64, Ordering::Relaxed);
        Ok(agents)
    }

    /// Signs a receipt for each subject and score, with the first few issuers taking turns, on every core.
    pub fn sign(&self, receipts: Vec<(Did, f64)>, issuers: usize) -> Result<Vec<Batch>> {
        let category: Name = CATEGORY.parse()?;
        let sign = |(nth, receipts): &(usize, &[(Did, f64)])| {
            let issuer = nth % issuers;
            let documents = receipts.iter().map(|&(subject, score)| {
                let outcome = if score < 0.5 { Outcome::Failure } else { Outcome::Success };
                let receipt =
                    Receipt::new(ReceiptType::Attestation, subject, category.clone(), outcome, score);
                let receipt = Receipt {
                    value: Some(f64::from(rand::random_range(1..5000))),
                    task_id: Some(format!("task-{nth}")),
                    ..receipt
                };
                Ok(self.issuers[issuer].sign(receipt)?.bytes().clone())
            });
            Ok(Batch {
                issuer,
                subjects: receipts.iter().map(|(subject, _)| *subject).collect(),
                documents: documents.collect::<Result<_>>()?,
            })
        };
        let batches: Vec<_> = receipts.chunks(BATCH).enumerate().collect();
        let share = batches.len().div_ceil(std::thread::available_parallelism()?.get()).max(1);
        std::thread::scope(|scope| {
            let threads: Vec<_> = batches
                .chunks(share)
                .map(|share| scope.spawn(|| share.iter().map(sign).collect::<Vec<_>>()))
                .collect();
            threads.into_iter().flat_map(|thread| thread.join().expect("signing does not panic")).collect()
        })
    }

    /// Returns once every receipt is acknowledged. Counting them is left to [`Fleet::check_nothing_is_lost`].
    pub async fn send(&self, batches: Vec<Batch>) -> Result<()> {
        let send = |batch: Batch| async move {
            self.issuers[batch.issuer]
                .append(batch.documents)
                .await?
                .into_iter()
                .collect::<Result<Vec<_>, _>>()?;
            let mut receipts = self.receipts.lock();
            batch.subjects.into_iter().for_each(|subject| *receipts.entry(subject).or_default() += 1);
            anyhow::Ok(())
        };
        stream::iter(batches).map(send).buffer_unordered(BATCHES_IN_FLIGHT).try_collect().await
    }

    /// How many receipts count in a subject's reputation, once scoring has seen all that was sent.
    pub async fn scored(&self, subject: &Did) -> Result<u32> {
        Ok(self.admin.reputation(subject, CATEGORY).await?.parts.iter().map(|part| part.receipts).sum())
    }

    /// Fails unless every acknowledged receipt is in the scores, and every answered decision in the log.
    pub async fn check_nothing_is_lost(&self) -> Result<()> {
        let acknowledged = self.receipts.lock().clone();
        let check = |(subject, sent): (Did, u32)| async move {
            let scored = self.scored(&subject).await?;
            require!(
                scored == sent,
                Internal,
                "{sent} receipts about {subject} were acknowledged, but {scored} are scored"
            );
            anyhow::Ok(())
        };
        stream::iter(acknowledged).map(check).buffer_unordered(16).try_collect::<()>().await?;

        let (mut logged, mut next) = (0, Some(self.start));
        while let Some(start) = next {
            let (world, page_size) = (world::WORLD.to_owned(), limits::BATCH_ITEMS as u32);
            let request = ListDecisionsRequest { world, start, page_size, ..Default::default() };
            let page = self.admin.rpc().list_decisions(request).await?;
            (logged, next) = (logged + page.decisions.len() as u64, page.next);
        }
        let answered = self.decisions.load(Ordering::Relaxed) + self.joins.load(Ordering::Relaxed);
        require!(logged == answered, Internal, "{answered} decisions were answered, but {logged} are logged");
        Ok(())
    }
}

/// An index below `count`, where the first tenth gets about half of all draws.
pub fn skewed(count: usize) -> usize {
    (rand::random::<f64>().powi(3) * count as f64) as usize
}

/// Runs each in a task of its own.
pub async fn side_by_side<T: Send + 'static>(
    tasks: impl IntoIterator<Item = impl Future<Output = Result<T>> + Send + 'static>,
) -> Result<Vec<T>> {
    tasks.into_iter().collect::<tokio::task::JoinSet<_>>().join_all().await.into_iter().collect()
}
