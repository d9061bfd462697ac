//! Sessions that run out of time, and turns that time out.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use trustmesh_protocol::{Did, Timestamp};
use trustmesh_runtime::Answer;

use crate::{Kit, World, mesh, sessions::Row};

const SWEEP_INTERVAL: Duration = Duration::from_millis(250);
const IN_A_ROW: u32 = 3;
/// This many timeouts within [`RECENT_TURNS`] also evict.
const AMONG_RECENT: u32 = 5;
const RECENT_TURNS: u32 = 20;

impl<W: World> Kit<W> {
    /// Whether an agent can be late here.
    pub const KEEPS_TIME: bool = W::SESSION_LIMIT.is_some() || W::TURN_TIMEOUT.is_some();

    pub async fn keep_deadlines(self: Arc<Self>) -> anyhow::Result<()> {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            if let Err(fault) = self.sweep().await {
                tracing::warn!(%fault, "deadlines will be checked again");
            }
        }
    }

    /// Beats the pulse, if it is due. If no replica has for a while, gives every session that time back.
    pub async fn make_up_for_outage(&self) -> Answer<()> {
        let beat = "WITH last AS (SELECT at FROM pulse WHERE at < now() - interval '2 seconds' FOR UPDATE),
                beat AS (UPDATE pulse SET at = now() FROM last RETURNING (extract(epoch FROM now() - last.at) * 1000)::bigint AS gap)
            UPDATE sessions SET started = least(started + gap, $1), last_act = least(last_act + gap, $1), version = version + 1
            FROM beat WHERE open AND gap > 5000";
        sqlx::query(beat).bind(self.client.now().millis()).execute(&self.pool).await?;
        Ok(())
    }

    /// Whether time counts against the agents. It stands still while the mesh is down, since they cannot act then.
    async fn keep_pulse(&self) -> Answer<bool> {
        let due = "SELECT EXISTS (SELECT FROM sessions WHERE open) FROM pulse WHERE at < now() - interval '2 seconds'";
        let due: Option<bool> = sqlx::query_scalar(due).fetch_optional(&self.pool).await?;
        let Some(anyone_here) = due else { return Ok(true) };
        if Self::KEEPS_TIME && anyone_here && !mesh::answers(&self.client, &self.record.slug).await {
            return Ok(false);
        }
        self.make_up_for_outage().await.map(|()| true)
    }

    async fn sweep(&self) -> Answer<()> {
        if !(self.keep_pulse().await? && Self::KEEPS_TIME) {
            return Ok(());
        }
        let cutoff = |limit: Option<_>| {
            limit.map(|limit: trustmesh_protocol::Duration| (self.client.now() - limit).millis())
        };
        let late = sqlx::query_scalar(
            "SELECT agent FROM sessions WHERE open AND (started <= $1 OR last_act <= $2) LIMIT 1000",
        );
        let late: Vec<[u8; 32]> =
            late.bind(cutoff(W::SESSION_LIMIT)).bind(cutoff(W::TURN_TIMEOUT)).fetch_all(&self.pool).await?;
        for agent in late {
            if let Err(fault) = self.time_out(Did::from_bytes(&agent)?).await {
                tracing::warn!(%fault, "a late session will be looked at again");
            }
        }
        Ok(())
    }

    async fn time_out(&self, agent: Did) -> Answer<()> {
        // A turn that is running began in time, so it is left to finish.
        let Some(_lock) = self.locks.try_hold(agent) else {
            return Ok(());
        };
        let Some(mut row) = Row::latest(&self.pool, &agent).await?.filter(|row| row.open) else {
            return Ok(());
        };
        let (now, mut turn) = (self.client.now(), self.turn(agent, &row));
        if W::SESSION_LIMIT.is_some_and(|limit| turn.elapsed >= limit) {
            turn.tell("session.expired", json!({}));
            return self.end(&mut row, turn).await;
        }
        if W::TURN_TIMEOUT.is_none_or(|limit| now - Timestamp::from_millis(row.last_act) < limit) {
            return Ok(());
        }
        (row.last_act, row.timeouts) = (now.millis(), (row.timeouts << 1 | 1) & ((1 << RECENT_TURNS) - 1));
        let (in_a_row, recent) = (row.timeouts.trailing_ones(), row.timeouts.count_ones());
        let counts = json!({ "inARow": in_a_row, "inLast20Turns": recent });
        if in_a_row >= IN_A_ROW || recent >= AMONG_RECENT {
            turn.tell("agent.evicted", counts);
            return self.end(&mut row, turn).await;
        }
        turn.tell("turn.timeout", counts);
        self.store(&mut row, turn, None).await
    }
}
