//! Messages that must reach another service. One is written in the transaction of the change that causes it,
//! and is deleted only once it has been delivered, so delivery must be safe to repeat.
//!
//! The owner's migrations create the table:
//! `outbox (id bigserial, message bytea, trace text, attempts int DEFAULT 0, due timestamptz DEFAULT now())`.

use std::{sync::Arc, time::Duration};

use sqlx::{PgConnection, PgPool};
use tokio::sync::Notify;
use trustmesh_protocol::Result;

use crate::{Answer, Process, metrics, telemetry};

/// Picks up what another replica left behind, and what is due to be tried again.
const SWEEP_INTERVAL: Duration = Duration::from_millis(500);
const MEASURE_INTERVAL: Duration = Duration::from_secs(5);

/// The sending side of an outbox.
#[derive(Clone, Debug)]
pub struct Outbox(Arc<Notify>);

impl Outbox {
    /// Starts relaying. `deliver` gives a result for each message; one that is refused is kept and tried again, ever later.
    pub fn start<Deliver>(
        process: &mut Process,
        pool: PgPool,
        deliver: impl Fn(Vec<Vec<u8>>) -> Deliver + Send + Sync + 'static,
    ) -> Self
    where
        Deliver: Future<Output = Answer<Vec<Result<()>>>> + Send,
    {
        let written = Arc::new(Notify::new());
        let outbox = Self(written.clone());
        process.spawn(keep_measuring(pool.clone()));
        process.spawn(async move {
            loop {
                match relay(&pool, &deliver).await {
                    Ok(0) => drop(tokio::time::timeout(SWEEP_INTERVAL, written.notified()).await),
                    Ok(_) => {}
                    Err(fault) => {
                        tracing::warn!(%fault, "the outbox cannot be delivered yet");
                        tokio::time::sleep(SWEEP_INTERVAL).await;
                    }
                }
            }
        });
        outbox
    }

    /// Writes messages inside the caller's transaction. Call [`Outbox::wake`] after the commit.
    pub async fn write(transaction: &mut PgConnection, messages: &[&[u8]]) -> Answer<()> {
        if !messages.is_empty() {
            let insert = sqlx::query("INSERT INTO outbox (message, trace) SELECT unnest($1::bytea[]), $2");
            insert.bind(messages).bind(telemetry::traceparent()).execute(transaction).await?;
        }
        Ok(())
    }

    /// Has what was committed sent now.
    pub fn wake(&self) {
        self.0.notify_one();
    }
}

async fn relay<Deliver>(pool: &PgPool, deliver: &impl Fn(Vec<Vec<u8>>) -> Deliver) -> Answer<usize>
where
    Deliver: Future<Output = Answer<Vec<Result<()>>>>,
{
    let due = "SELECT id, message, trace FROM outbox WHERE due <= now() ORDER BY id LIMIT 1000";
    let rows: Vec<(i64, Vec<u8>, String)> = sqlx::query_as(due).fetch_all(pool).await?;
    if rows.is_empty() {
        return Ok(0);
    }
    let (ids, messages, mut traces): (Vec<_>, Vec<_>, Vec<_>) = rows.into_iter().collect();
    traces.dedup();
    let traces = traces.into_iter().map(telemetry::resume).collect();
    let results = telemetry::shared("outbox", traces, deliver(messages)).await?;
    let (mut delivered, mut refused) = (Vec::new(), Vec::new());
    for (id, result) in ids.iter().zip(results) {
        match result {
            Ok(()) => delivered.push(*id),
            Err(refusal) => {
                tracing::error!(id, %refusal, "an outbox message was refused, and is kept to be tried again");
                refused.push(*id);
            }
        }
    }
    let settle = "WITH delivered AS (DELETE FROM outbox WHERE id = ANY($1))
        UPDATE outbox SET attempts = attempts + 1, due = now() + make_interval(secs => 2 ^ least(attempts, 10))
        WHERE id = ANY($2)";
    sqlx::query(settle).bind(delivered).bind(refused).execute(pool).await?;
    Ok(ids.len())
}

/// Apart from the relay, which may be stuck on the very peer that makes the outbox grow.
async fn keep_measuring(pool: PgPool) -> anyhow::Result<()> {
    // A message was first due when it was written, and has since been put off by the sum of the relay's pauses.
    let measure = "SELECT count(*), coalesce(max(extract(epoch FROM now() - due)
        + 2 ^ least(attempts, 10) - 1 + 1024 * greatest(attempts - 10, 0)), 0)::bigint FROM outbox";
    loop {
        match sqlx::query_as(measure).fetch_one(&pool).await {
            Ok((messages, oldest_seconds)) => metrics::outbox_holds(messages, oldest_seconds),
            Err(error) => tracing::debug!(%error, "the outbox cannot be measured"),
        }
        tokio::time::sleep(MEASURE_INTERVAL).await;
    }
}
