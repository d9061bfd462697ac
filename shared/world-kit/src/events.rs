//! Events: signed, numbered without gaps, and resumable from any number.

use std::{sync::Arc, time::Duration};

use futures::Stream;
use serde_json::Value;
use sqlx::PgConnection;
use trustmesh_api::world::EventsResponse;
use trustmesh_protocol::{Did, documents::Event, refusal};
use trustmesh_runtime::Answer;

use crate::{Kit, World, sessions::Row, turns::own_fault};

/// How soon another replica's events are noticed.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Each open stream reads the database, so one agent may not have many.
pub const STREAMS_PER_AGENT: usize = 16;

impl<W: World> Kit<W> {
    pub async fn write_events(
        &self,
        transaction: &mut PgConnection,
        events: Vec<(String, Option<Did>, Value)>,
    ) -> Answer<()> {
        for (kind, to, data) in events {
            let number = sqlx::query_scalar("UPDATE event_count SET count = count + 1 RETURNING count");
            let sequence: i64 = number.fetch_one(&mut *transaction).await?;
            let event = self
                .client
                .sign(Event { world: self.record.slug.clone(), sequence: sequence as u64, kind, to, data })
                .map_err(own_fault)?;
            let insert = sqlx::query("INSERT INTO events VALUES ($1, $2, $3)")
                .bind(sequence)
                .bind(to.as_ref().map(Did::as_bytes));
            insert.bind(&event.bytes()[..]).execute(&mut *transaction).await?;
        }
        Ok(())
    }

    /// An agent's private events, always, and the public ones while it has a session.
    pub async fn events(
        self: Arc<Self>,
        agent: Did,
        after: u64,
    ) -> Answer<impl Stream<Item = Answer<EventsResponse>>> {
        Row::latest(&self.pool, &agent)
            .await?
            .ok_or_else(|| refusal!(NotJoined, "the agent has never joined"))?;
        let place = self.streams.try_hold(agent).ok_or_else(|| {
            refusal!(Overloaded, "the agent has {STREAMS_PER_AGENT} event streams open; close one first")
        })?;
        let next = "SELECT sequence, document FROM events WHERE sequence > $1
            AND (recipient = $2 OR (recipient IS NULL AND EXISTS (SELECT FROM sessions WHERE agent = $2 AND open)))
            ORDER BY sequence LIMIT 100";
        let (mut after, mut new_events) =
            (i64::try_from(after).unwrap_or(i64::MAX), self.new_events.subscribe());
        Ok(async_stream::try_stream! {
            let _place = place;
            loop {
                new_events.mark_unchanged();
                let events: Vec<(i64, Vec<u8>)> = sqlx::query_as(next).bind(after).bind(agent.as_bytes()).fetch_all(&self.pool).await?;
                if events.is_empty() {
                    tokio::time::timeout(POLL_INTERVAL, new_events.changed()).await.ok();
                }
                for (sequence, document) in events {
                    after = sequence;
                    yield EventsResponse { event: document.into() };
                }
            }
        })
    }
}
