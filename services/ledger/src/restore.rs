//! Rebuilding the database from entries that the caller has audited, through the commit that first wrote them.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sqlx::PgPool;
use trustmesh_protocol::{Logged, merkle::Hash, refusal, require};
use trustmesh_runtime::{Config, postgres};

use crate::{
    MIGRATIONS, Settings,
    last_checkpoint::LastCheckpoint,
    log::Log,
    store::{self, Commit},
    summary,
    tree::Tree,
};

/// How long Postgres may take to answer at all.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long the connections of a ledger that has just stopped may take to close.
const HANDOVER: Duration = Duration::from_secs(3);

/// A ledger's database, while no ledger runs on it.
pub struct Restore {
    config: Config<Settings>,
    pool: PgPool,
    /// The size and root that the database held when it was opened.
    pub found: (u64, Hash),
    tree: Tree,
}

impl Restore {
    /// Connects, and makes the tables if there are none. It changes no entry.
    pub async fn open(config: Config<Settings>) -> Result<Self> {
        let pool = tokio::time::timeout(PATIENCE, postgres::connect(config.database()?, &MIGRATIONS));
        let pool =
            pool.await.context("the Postgres in the ledger's config.toml does not answer; start it")??;
        let (mut connection, started) = (pool.acquire().await?, Instant::now());
        let in_use = "SELECT EXISTS (SELECT FROM pg_stat_activity
            WHERE usename = current_user AND datname = current_database()
            AND application_name <> current_setting('application_name'))";
        while sqlx::query_scalar::<_, bool>(in_use).fetch_one(&mut *connection).await? {
            require!(
                started.elapsed() < HANDOVER,
                StateConflict,
                "a ledger is connected to this database; stop every replica first"
            );
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        drop(connection);
        Ok(Self { found: store::head(&pool).await?, config, pool, tree: Tree::default() })
    }

    /// Empties the log. Its cosignatures stay true only if what follows is the `same_log`.
    pub async fn clear(&mut self, same_log: bool) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        let rewind = sqlx::query("UPDATE head SET size = 0, root = sha256('') WHERE size = $1 AND root = $2");
        let rewind = rewind.bind(store::position(self.found.0)).bind(self.found.1.0);
        if rewind.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Err(moved());
        }
        sqlx::query("TRUNCATE entries, tiles").execute(&mut *transaction).await?;
        summary::clear(&mut transaction).await?;
        sqlx::query("DELETE FROM cosignatures WHERE NOT $1")
            .bind(same_log)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// Writes the next entries, with the indexes and times that they had.
    pub async fn append(&mut self, entries: &[Logged]) -> Result<()> {
        let mut after = self.tree.clone();
        let tiles: Vec<_> = entries.iter().filter_map(|it| after.push(it.document().leaf_hash())).collect();
        let writer = postgres::Warm::new(self.pool.clone());
        if store::commit(&writer, &self.tree, &after, entries, &tiles).await? != Commit::Done {
            return Err(moved());
        }
        self.tree = after;
        Ok(())
    }

    /// Opens the log as the ledger will. Gives its size and root, and why the ledger would not start, if so.
    pub async fn finish(self) -> Result<(u64, Hash, Option<String>)> {
        let Self { config, pool, .. } = self;
        sqlx::query("ANALYZE entries").execute(&pool).await?;
        let log = Log::open(pool, config.key()?, config.log_key.clone(), config.clock_offset).await?;
        let obstacle = LastCheckpoint::open(config.state_file("checkpoint")?, &log).await.err();
        Ok((log.tree().size(), log.tree().root(), obstacle.map(|error| format!("{error:#}"))))
    }
}

fn moved() -> anyhow::Error {
    refusal!(StateConflict, "a ledger is writing to this database; stop every replica, and restore again")
        .into()
}
