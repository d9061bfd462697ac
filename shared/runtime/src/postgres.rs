//! Connecting to Postgres. Each service has its own role, whose schema of the same name is its search path.

use std::time::Duration;

use anyhow::{Context, Result};
use sqlx::{
    Connection, PgConnection, PgPool, Postgres, Transaction,
    migrate::{MigrateError, Migrator},
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::Answer;

/// Waits for the server, migrates the service's schema, and opens a pool.
pub async fn connect(url: &str, migrations: &Migrator) -> Result<PgPool> {
    let options: PgConnectOptions = url.parse().ok().context("`database` is not a Postgres URL")?;
    // Whatever the server's default, an answer follows a commit that is on disk.
    let options =
        options.options([("synchronous_commit", "on"), ("jit", "off"), ("client_min_messages", "warning")]);
    // A service whose host vanishes must not keep its locks for the two hours that TCP would take to notice.
    let options = options.options([
        ("tcp_keepalives_idle", "5"),
        ("tcp_keepalives_interval", "2"),
        ("tcp_keepalives_count", "5"),
    ]);
    let mut pause = Duration::from_millis(20);
    loop {
        match migrate(&options, migrations).await {
            Err(MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _))
                if is_outage(&error) =>
            {
                tracing::info!(%error, "waiting for Postgres");
                tokio::time::sleep(pause).await;
                pause = (pause * 2).min(Duration::from_secs(1));
            }
            migrated => break migrated.context("cannot migrate the database")?,
        }
    }
    let pool = PgPoolOptions::new().max_connections(12).acquire_timeout(Duration::from_secs(3));
    // A connection that has been idle for a while is tested first; a busy one would pay a round trip on every use.
    let pool = pool.test_before_acquire(false).before_acquire(|connection, state| {
        Box::pin(
            async move { Ok(state.idle_for < Duration::from_secs(1) || connection.ping().await.is_ok()) },
        )
    });
    Ok(pool.connect_lazy_with(options))
}

/// On its own connection, so that the migration lock goes with it however this ends.
async fn migrate(options: &PgConnectOptions, migrations: &Migrator) -> Result<(), MigrateError> {
    let mut connection = PgConnection::connect_with(options).await?;
    migrations.run_direct(None, &mut connection, false).await?;
    Ok(connection.close().await?)
}

/// Whether the server is down, starting or stopping: SQLSTATE classes 08 and 57, and too many connections.
fn is_outage(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Database(error) => {
            error.code().is_some_and(|code| ["08", "57", "53300"].iter().any(|it| code.starts_with(it)))
        }
        _ => matches!(error, sqlx::Error::Io(_) | sqlx::Error::Protocol(_)),
    }
}

/// Starts a transaction. `BEGIN` runs in a task of its own: were the caller cancelled with it in flight, the
/// connection would go back to the pool inside a transaction.
pub async fn begin(pool: &PgPool) -> Answer<Transaction<'static, Postgres>> {
    let pool = pool.clone();
    Ok(tokio::spawn(async move { pool.begin().await }).await??)
}
