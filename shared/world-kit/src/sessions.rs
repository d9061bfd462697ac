//! A session's row.

use sqlx::{PgConnection, PgPool};
use trustmesh_protocol::{Did, Timestamp, refusal};
use trustmesh_runtime::Answer;

/// The migration says what each column means.
#[derive(Clone, Debug, Default, sqlx::FromRow)]
pub struct Row {
    /// 0 until it is first saved.
    pub id: i64,
    pub open: bool,
    pub version: i64,
    pub joined: i64,
    pub started: i64,
    pub last_act: i64,
    pub timeouts: i32,
    pub state: Vec<u8>,
    pub receipts: Vec<Vec<u8>>,
}

impl Row {
    /// An agent's latest session, whether or not it is open.
    pub async fn latest(pool: &PgPool, agent: &Did) -> Answer<Option<Self>> {
        let query = sqlx::query_as("SELECT * FROM sessions WHERE agent = $1 ORDER BY id DESC LIMIT 1");
        Ok(query.bind(agent.as_bytes()).fetch_optional(pool).await?)
    }

    /// An agent's open session.
    pub async fn open(pool: &PgPool, agent: &Did) -> Answer<Self> {
        let open = Self::latest(pool, agent).await?.filter(|row| row.open);
        Ok(open.ok_or_else(|| refusal!(NotJoined, "the agent has no session here; join first"))?)
    }

    /// How many sessions an agent has started since a time.
    pub async fn started_since(pool: &PgPool, agent: &Did, since: Timestamp) -> Answer<i64> {
        let query = sqlx::query_scalar("SELECT count(*) FROM sessions WHERE agent = $1 AND started > $2");
        Ok(query.bind(agent.as_bytes()).bind(since.millis()).fetch_one(pool).await?)
    }

    /// Stores the row, unless another replica has changed the session since it was read.
    pub async fn save(&self, transaction: &mut PgConnection, agent: &Did) -> Answer<()> {
        let statement = if self.id == 0 {
            "INSERT INTO sessions (agent, open, version, joined, started, last_act, timeouts, state, receipts)
             SELECT $2, $3, $4, $5, $6, $7, $8, $9, $10 WHERE $1 = 0 ON CONFLICT DO NOTHING"
        } else {
            "UPDATE sessions SET open = $3, version = version + 1, joined = $5, started = $6, last_act = $7, timeouts = $8,
                state = $9, receipts = $10 WHERE id = $1 AND agent = $2 AND version = $4"
        };
        let query = sqlx::query(statement)
            .bind(self.id)
            .bind(agent.as_bytes())
            .bind(self.open)
            .bind(self.version)
            .bind(self.joined);
        let query = query
            .bind(self.started)
            .bind(self.last_act)
            .bind(self.timeouts)
            .bind(&self.state)
            .bind(&self.receipts);
        let saved = query.execute(transaction).await?.rows_affected() == 1;
        trustmesh_protocol::require!(
            saved,
            Unavailable,
            "the session was changed at the same moment; try again"
        );
        Ok(())
    }
}
