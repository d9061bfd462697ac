//! Running a world's methods, and storing all that comes of each in one transaction.

use serde_json::Value;
use trustmesh_protocol::{Did, Duration, Result, Timestamp, json, refusal, require};
use trustmesh_runtime::{Answer, outbox::Outbox, postgres};

use crate::{Kit, Turn, World, mesh::Letter, sessions::Row};

impl<W: World> Kit<W> {
    pub async fn join(&self, agent: Did, decision: u64) -> Answer<Value> {
        let _lock = self.locks.hold(agent).await;
        let (now, joined) = (self.client.now(), decision as i64);
        let (mut row, turn) = match Row::latest(&self.pool, &agent).await?.filter(|row| row.open) {
            Some(row) => (Row { joined: joined.max(row.joined), ..row.clone() }, self.turn(agent, &row)),
            None => {
                if let Some(most) = W::SESSIONS_PER_DAY {
                    let started = Row::started_since(&self.pool, &agent, now - Duration::days(1)).await?;
                    require!(
                        started < most.into(),
                        QuotaExhausted,
                        "an agent may start {most} sessions in 24 hours; join again when the first of them is a day old"
                    );
                }
                let mut row = Row {
                    open: true,
                    joined,
                    started: now.millis(),
                    last_act: now.millis(),
                    ..Row::default()
                };
                let mut turn = self.turn(agent, &row);
                row.state = encode(&self.world.join(&mut turn)?)?;
                (row, turn)
            }
        };
        let state = self.world.state(&decode::<W>(&row)?, &turn);
        self.store(&mut row, turn, None).await?;
        Ok(state)
    }

    pub async fn act(&self, agent: Did, action: &str, params: Value, request_id: String) -> Answer<Value> {
        let _lock = self.locks.hold(agent).await;
        // This may be the first call after an outage, and must not be judged late for it.
        if Self::KEEPS_TIME {
            self.make_up_for_outage().await?;
        }
        // The session is read first: if another replica answers this request meanwhile, saving will fail.
        let row = Row::open(&self.pool, &agent).await;
        let first = sqlx::query_scalar("SELECT result FROM results WHERE agent = $1 AND request_id = $2");
        let first: Option<Vec<u8>> =
            first.bind(agent.as_bytes()).bind(request_id.as_bytes()).fetch_optional(&self.pool).await?;
        if let Some(first) = first {
            return Ok(serde_json::from_slice::<Result<Value>>(&first)
                .map_err(|error| refusal!(Internal, "a stored result: {error}"))??);
        }
        let mut row = row?;
        let (mut session, mut turn) = (decode::<W>(&row)?, self.turn(agent, &row));
        turn.request_id = request_id;
        let result = self.world.act(&mut session, action, params, &mut turn).await;
        match &result {
            Ok(_) => row.state = encode(&session)?,
            Err(refusal) if refusal.is_transient() => return Ok(result?),
            Err(_) => (turn.events, turn.receipts) = Default::default(),
        }
        (row.last_act, row.timeouts) = (self.client.now().millis(), row.timeouts << 1);
        self.store(&mut row, turn, Some(&result)).await?;
        Ok(result?)
    }

    pub async fn state(&self, agent: Did) -> Answer<Value> {
        let row = Row::open(&self.pool, &agent).await?;
        Ok(self.world.state(&decode::<W>(&row)?, &self.turn(agent, &row)))
    }

    /// The receipts that the agent's latest session ended with.
    pub async fn leave(&self, agent: Did) -> Answer<Vec<Vec<u8>>> {
        let _lock = self.locks.hold(agent).await;
        let row = Row::latest(&self.pool, &agent).await?;
        let mut row = row.ok_or_else(|| refusal!(NotJoined, "the agent has never joined"))?;
        if row.open {
            let turn = self.turn(agent, &row);
            self.end(&mut row, turn).await?;
        }
        Ok(row.receipts)
    }

    pub async fn end(&self, row: &mut Row, mut turn: Turn) -> Answer<()> {
        self.world.leave(&decode::<W>(row)?, &mut turn);
        row.open = false;
        self.store(row, turn, None).await
    }

    pub fn turn(&self, agent: Did, row: &Row) -> Turn {
        Turn::new(
            agent,
            self.client.now() - Timestamp::from_millis(row.started),
            self.record.category.clone(),
        )
    }

    /// Stores the session, the turn's events and receipts, and the result of its request if it had one.
    pub async fn store(&self, row: &mut Row, turn: Turn, result: Option<&Result<Value>>) -> Answer<()> {
        let Turn { agent, request_id, events, receipts, .. } = turn;
        let sign = |receipt: trustmesh_protocol::documents::Receipt| {
            Ok(self.client.sign(receipt).map_err(own_fault)?.bytes().to_vec())
        };
        let receipts = receipts.into_iter().map(sign).collect::<Result<Vec<_>>>()?;
        let mut letters: Vec<_> =
            receipts.iter().map(|receipt| Letter::Receipt(String::from_utf8_lossy(receipt).into())).collect();
        if !row.open {
            row.receipts = receipts;
            // After a `Leave` too: the gateway may die before it frees the seat, and no deadline would free it later.
            letters.push(Letter::Eviction { agent, joined: row.joined as u64 });
        }
        let mut transaction = postgres::begin(&self.pool).await?;
        row.save(&mut transaction, &agent).await?;
        if let Some(result) = result {
            let insert = sqlx::query("INSERT INTO results VALUES ($1, $2, $3)")
                .bind(agent.as_bytes())
                .bind(request_id.as_bytes());
            insert.bind(encode(result)?).execute(&mut *transaction).await?;
        }
        let letters = letters.iter().map(encode).collect::<Result<Vec<_>>>()?;
        Outbox::write(&mut transaction, &letters.iter().map(Vec::as_slice).collect::<Vec<_>>()).await?;
        let raised = !events.is_empty();
        self.write_events(&mut transaction, events).await?;
        transaction.commit().await?;
        if raised {
            self.new_events.send_replace(());
        }
        if !letters.is_empty() {
            self.outbox.wake();
        }
        Ok(())
    }
}

/// What the world's own code got wrong is never the agent's failure.
pub fn own_fault(refusal: trustmesh_protocol::Refusal) -> trustmesh_protocol::Refusal {
    refusal.because(trustmesh_protocol::Reason::Internal)
}

/// A world's answer, as the agent gets it.
pub fn answer(value: &Value) -> Result<bytes::Bytes> {
    Ok(json::to_canonical(value).map_err(own_fault)?.into())
}

fn encode(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| refusal!(Internal, "cannot store the turn: {error}"))
}

fn decode<W: World>(row: &Row) -> Result<W::Session> {
    serde_json::from_slice(&row.state)
        .map_err(|error| refusal!(Internal, "the stored session no longer fits its type: {error}"))
}
