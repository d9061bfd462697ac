//! Connecting to Postgres. Each service has its own role, whose schema of the same name is its search path.

mod keepalive;
mod stalls;
mod warm;

use std::{io, time::Duration};

use anyhow::{Context, Result};
use sqlx::{
    Connection, PgConnection, PgPool, Postgres, Transaction,
    migrate::{MigrateError, Migrator},
    postgres::{PgConnectOptions, PgPoolOptions},
};

pub use self::warm::Warm;
use crate::Answer;

const CONNECTIONS: u32 = 12;
/// A connection that has been idle for longer is tested before use; a busy one would pay a round trip every time.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);
const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Waits for the server, migrates the service's schema, and opens a pool.
pub async fn connect(url: &str, migrations: &Migrator) -> Result<PgPool> {
    let options: PgConnectOptions = url.parse().ok().context("`database` is not a Postgres URL")?;
    let options = options.application_name(&format!("{}{:016x}", stalls::NAME_PREFIX, rand::random::<u64>()));
    // Whatever the server's default, an answer follows a commit that is on disk.
    let options =
        options.options([("synchronous_commit", "on"), ("jit", "off"), ("client_min_messages", "warning")]);
    // A service whose host vanishes must not keep its sessions for the two hours that TCP would take to notice.
    let options = options.options([
        ("tcp_keepalives_idle", "5"),
        ("tcp_keepalives_interval", "2"),
        ("tcp_keepalives_count", "5"),
        ("tcp_user_timeout", "15000"),
    ]);
    // For what `stalls` leaves alone: a lock that an operator holds, or that this process has lost track of.
    let bounded = [("lock_timeout", "10s"), ("idle_in_transaction_session_timeout", "10s")];
    let pool = open_pool(options.clone().options(bounded), CONNECTIONS);
    // Before migrating, since a replica can freeze with the migration lock too.
    let (mut closed, watch) =
        (pool.close_event(), stalls::end_stalled_replicas(open_pool(options.clone(), 1)));
    tokio::spawn(async move { closed.do_until(watch).await.ok() });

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
            migrated => return migrated.map(|()| pool).context("cannot migrate the database"),
        }
    }
}

fn open_pool(options: PgConnectOptions, connections: u32) -> PgPool {
    let port = options.get_port();
    let pool = PgPoolOptions::new().max_connections(connections).acquire_timeout(Duration::from_secs(3));
    let pool = pool.after_connect(move |_, _| {
        Box::pin(async move {
            keepalive::turn_on(port).await;
            Ok(())
        })
    });
    let pool = pool.test_before_acquire(false).before_acquire(|connection, state| {
        Box::pin(async move { Ok(state.idle_for < TRUSTED_IDLE || connection.ping().await.is_ok()) })
    });
    pool.connect_lazy_with(options)
}

/// On its own connection, so that the migration lock goes with it however this ends.
async fn migrate(options: &PgConnectOptions, migrations: &Migrator) -> Result<(), MigrateError> {
    let connecting = tokio::time::timeout(FIRST_CONNECT_TIMEOUT, PgConnection::connect_with(options));
    let mut connection = connecting.await.map_err(|late| sqlx::Error::Io(io::Error::from(late)))??;
    keepalive::turn_on(options.get_port()).await;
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
