//! Folding the log into the small tables that answer questions about all of it. No commit waits for this.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use sqlx::PgConnection;
use tokio::sync::{Notify, watch};
use trustmesh_protocol::{Entry, Logged, documents::ReceiptState, limits, require};
use trustmesh_runtime::{Answer, Process};

use crate::{log::Log, store};

/// The periods by which decisions are counted, in milliseconds.
pub const MINUTE: i64 = 60_000;
pub const HOUR: i64 = 60 * MINUTE;

/// The most entries in one step.
const STEP: u64 = 20_000;
/// How long the fold rests while nobody asks.
const REST: Duration = Duration::from_secs(1);
/// How long a read waits for the fold.
const PATIENCE: Duration = Duration::from_secs(2);

/// The entries whose columns do not say enough: decisions that are not allows, and changes to the directory.
const TO_PARSE: &str = "SELECT index, logged_at, document FROM entries
    WHERE index >= $1 AND index < $2
    AND (verdict <> 'allow' OR (topic = 1 AND category IS NULL AND verdict IS NULL))
    ORDER BY index LIMIT $3";

/// One statement, whose every part hangs on `moved`. So a step counts once, however many replicas try it.
/// Each `LIMIT 1` keeps its join to one look-up a row, whatever the table's statistics say.
const FOLD: &str = "
    WITH moved AS (UPDATE summarized SET size = $2 WHERE size = $1 RETURNING 1),
    stop AS (
        SELECT index, logged_at, issuer, subject, world, verdict, reason, shadow
        FROM moved, unnest($3::bigint[], $4::text[], $5::boolean[]) AS parsed (index, reason, shadow),
        LATERAL (SELECT logged_at, issuer, subject, world, verdict FROM entries
                 WHERE index = parsed.index LIMIT 1) AS entry),
    stopped AS (INSERT INTO stops SELECT index, issuer, subject, world, verdict, reason, shadow FROM stop),
    settled AS (DELETE FROM disputes USING moved WHERE receipt = ANY($6)),
    disputed AS (
        INSERT INTO disputes SELECT index, logged_at, subject, receipt
        FROM moved, unnest($7::bigint[], $8::bigint[]) AS parsed (receipt, index),
        LATERAL (SELECT logged_at, subject FROM entries WHERE index = parsed.index LIMIT 1) AS entry),
    by_minute AS (
        SELECT logged_at / $9 * $9 AS start, world, verdict, '' AS reason, false AS shadow, count(*), max(index)
        FROM entries WHERE index >= $1 AND index < $2 AND verdict = 'allow' GROUP BY 1, 2, 3
        UNION ALL
        SELECT logged_at / $9 * $9, world, verdict, reason, shadow, count(*), max(index)
        FROM stop GROUP BY 1, 2, 3, 4, 5)
    INSERT INTO counts
    SELECT period, start / period * period, world, verdict, reason, shadow, sum(count), max(max)
    FROM moved, by_minute, unnest(ARRAY[$9, $10]) AS period GROUP BY 1, 2, 3, 4, 5, 6
    ON CONFLICT ON CONSTRAINT counts_pkey
    DO UPDATE SET count = counts.count + excluded.count, latest = excluded.latest";

/// How far the fold has come.
#[derive(Debug, Default)]
pub struct Summary {
    size: watch::Sender<u64>,
    asked: Notify,
}

impl Summary {
    pub fn start(process: &mut Process, log: Arc<Log>) -> Arc<Self> {
        let summary = Arc::new(Self::default());
        process.spawn(summary.clone().keep_up(log));
        summary
    }

    /// Waits until the tables reflect at least this much of the log.
    pub async fn reaches(&self, log_size: u64) -> Answer<()> {
        let mut size = self.size.subscribe();
        if *size.borrow() < log_size {
            self.asked.notify_one();
        }
        let reached = tokio::time::timeout(PATIENCE, size.wait_for(|size| *size >= log_size)).await.is_ok();
        require!(
            reached,
            Unavailable,
            "the ledger has summed up {} of its {log_size} entries so far; try again",
            *self.size.borrow()
        );
        Ok(())
    }

    async fn keep_up(self: Arc<Self>, log: Arc<Log>) -> anyhow::Result<()> {
        loop {
            let goal = log.tree().size();
            while *self.size.borrow() < goal {
                match store::in_time(step(&log, goal)).await {
                    Ok(size) => _ = self.size.send_replace(size),
                    Err(fault) => {
                        tracing::warn!(%fault, "cannot sum up the log");
                        break;
                    }
                }
            }
            tokio::time::timeout(REST, self.asked.notified()).await.ok();
        }
    }
}

/// Folds some of the entries before `goal`, and gives a size that the tables have reached.
async fn step(log: &Log, goal: u64) -> Answer<u64> {
    let start: i64 = sqlx::query_scalar("SELECT size FROM summarized").fetch_one(&log.pool).await?;
    let end = goal.min(start as u64 + STEP);
    if end <= start as u64 {
        return Ok(start as u64);
    }
    // Planned afresh each time: a plan that was made for a small log would read all of a large one.
    let rows = sqlx::query(TO_PARSE).persistent(false);
    let rows = rows.bind(start).bind(end as i64).bind(limits::BATCH_ITEMS as i64 + 1);
    let (entries, next) = store::page(rows.fetch(&log.pool), limits::BATCH_ITEMS).await?;
    let mut parsed = Parsed::default();
    for entry in &entries {
        parsed.take_in(&entry.parse()?);
    }

    let (Parsed { stops, reasons, shadows, settled, disputes }, end) = (parsed, next.unwrap_or(end));
    let (receipts, disputes): (Vec<i64>, Vec<i64>) = disputes.into_iter().unzip();
    let fold = sqlx::query(FOLD).persistent(false);
    let fold = fold.bind(start).bind(end as i64).bind(stops).bind(reasons).bind(shadows);
    fold.bind(settled).bind(receipts).bind(disputes).bind(MINUTE).bind(HOUR).execute(&log.pool).await?;
    // Not `end`: another replica may have got there first with a shorter step.
    let size: i64 = sqlx::query_scalar("SELECT size FROM summarized").fetch_one(&log.pool).await?;
    Ok(size as u64)
}

/// What one step's documents say, as the columns that [`FOLD`] takes.
#[derive(Default)]
struct Parsed {
    stops: Vec<i64>,
    reasons: Vec<&'static str>,
    shadows: Vec<bool>,
    settled: Vec<i64>,
    /// By receipt.
    disputes: BTreeMap<i64, i64>,
}

impl Parsed {
    fn take_in(&mut self, logged: &Logged) {
        match logged.entry() {
            Entry::Decision(decision) => {
                self.stops.push(logged.index as i64);
                self.reasons.push(decision.why.as_ref().map_or("", |why| why.reason.as_str()));
                self.shadows.push(decision.lets_through());
            }
            Entry::ReceiptChange(change) if change.state == ReceiptState::Disputed => {
                self.disputes.insert(change.receipt as i64, logged.index as i64);
            }
            Entry::ReceiptChange(change) => {
                self.disputes.remove(&(change.receipt as i64));
                self.settled.push(change.receipt as i64);
            }
            _ => {}
        }
    }
}

/// Empties the tables, for a log that is about to be written anew.
pub async fn clear(connection: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::query("TRUNCATE counts, stops, disputes").execute(&mut *connection).await?;
    sqlx::query("UPDATE summarized SET size = 0").execute(connection).await.map(drop)
}
