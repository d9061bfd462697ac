//! One connection that is kept out of its pool, for a statement that runs hundreds of times a second.
//!
//! The pool hands its connections out in turn, each to a server process with cold caches, and tests each with a
//! round trip when it comes back. This one stays warm, and pays for neither.

use parking_lot::Mutex;
use sqlx::{PgPool, Postgres, pool::PoolConnection};
use tokio::time::Instant;

use super::TRUSTED_IDLE;
use crate::Answer;

/// A pool, and the connection that was last used.
#[derive(Debug)]
pub struct Warm {
    pool: PgPool,
    last: Mutex<Option<(PoolConnection<Postgres>, Instant)>>,
}

impl Warm {
    /// It takes no connection until one is kept.
    pub fn new(pool: PgPool) -> Self {
        Self { pool, last: Mutex::default() }
    }

    /// The last connection if it was used a moment ago, and else one of the pool's.
    pub async fn take(&self) -> Answer<PoolConnection<Postgres>> {
        let last = self.last.lock().take().filter(|(_, kept)| kept.elapsed() < TRUSTED_IDLE);
        match last {
            Some((connection, _)) => Ok(connection),
            None => Ok(self.pool.acquire().await?),
        }
    }

    /// Only for a connection whose last statement has ended well, outside any transaction. Any other is dropped, so
    /// that the pool cleans it up.
    pub fn keep(&self, connection: PoolConnection<Postgres>) {
        *self.last.lock() = Some((connection, Instant::now()));
    }
}
