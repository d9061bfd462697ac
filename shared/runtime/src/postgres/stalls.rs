//! Taking locks back from a replica that has frozen or been cut off.
//!
//! Postgres's own timeouts do not do: none ends a session that stops in the middle of a `COPY`, and one that is short
//! enough for a failover would also end the transactions of a lone replica on a busy machine.

use std::time::Duration;

use sqlx::PgPool;

/// The start of each process's `application_name`.
pub const NAME_PREFIX: &str = "trustmesh ";
const INTERVAL: Duration = Duration::from_millis(500);

/// A process is stalled if it has kept Postgres waiting for 2 s while it holds a lock that another session wants. All of
/// its sessions are ended, since the others may be next in line for that lock. A role may end its own sessions.
const END_STALLED: &str = "WITH ours AS (
        SELECT pid, application_name, wait_event_type, state_change FROM pg_stat_activity
        WHERE usename = current_user AND datname = current_database() AND starts_with(application_name, $1)
    ), stalled AS (
        SELECT application_name FROM ours
        WHERE pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM ours WHERE wait_event_type = 'Lock')
            AND wait_event_type = 'Client' AND state_change < now() - interval '2 seconds'
            AND application_name <> current_setting('application_name')
    )
    SELECT pg_terminate_backend(pid) FROM ours WHERE application_name IN (TABLE stalled)";

/// Runs for ever. `pool` is its own, since every connection of the service's may be waiting for the lock.
pub async fn end_stalled_replicas(pool: PgPool) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        match sqlx::query(END_STALLED).bind(NAME_PREFIX).fetch_all(&pool).await.map(|ended| ended.len()) {
            Ok(0) => {}
            Ok(sessions) => tracing::warn!(sessions, "a stalled replica held a lock, and was disconnected"),
            Err(error) => tracing::debug!(%error, "cannot look for stalled replicas"),
        }
    }
}
