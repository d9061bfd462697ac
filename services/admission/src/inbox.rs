//! The approvers' inbox. The answers themselves are entries in the log.

use std::time::Duration;

use futures::TryStreamExt;
use trustmesh_api::admission::{self, ListApprovalsResponse, WaitingRequest};
use trustmesh_protocol::{Did, Signed, documents::Decision, limits};
use trustmesh_rules::directory::APPROVAL_WAIT;
use trustmesh_runtime::Answer;

use crate::{
    Admission,
    decisions::{Decided, is_waiting},
    seats,
};

/// How long one call waits for an answer; under every timeout between here and the agent.
const LONG_POLL: Duration = Duration::from_secs(20);

impl Admission {
    /// Files a pending request with its exact parameters, and clears out those that have lapsed.
    pub async fn file_for_approval(&self, decided: &Decided, params: &str) -> Answer<()> {
        sqlx::query("WITH lapsed AS (DELETE FROM inbox WHERE ends < $5) INSERT INTO inbox VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING")
            .bind(decided.index as i64)
            .bind((decided.at + APPROVAL_WAIT).millis())
            .bind(&decided.document[..])
            .bind(params.as_bytes())
            .bind(self.clock.now().millis())
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// One page of the requests that `approver` may answer.
    pub async fn inbox_of(
        &self,
        approver: Did,
        start: u64,
        min_log_size: u64,
    ) -> Answer<ListApprovalsResponse> {
        let mut page = ListApprovalsResponse {
            log_size: self.directory.read(min_log_size, |_, size| Ok(size)).await?,
            ..Default::default()
        };
        let query = sqlx::query_as(
            "SELECT index, decision, params FROM inbox WHERE index >= $1 AND ends >= $2 ORDER BY index",
        );
        let mut rows = query
            .bind(i64::try_from(start).unwrap_or(i64::MAX))
            .bind(self.clock.now().millis())
            .fetch(&self.pool);
        let mut bytes = 0;
        while let Some(row) = rows.try_next().await? {
            let (index, document, params): (i64, Vec<u8>, Vec<u8>) = row;
            let (index, decision) = (index as u64, Signed::<Decision>::parse(&document)?);
            let open = self.directory.read(0, |it, _| {
                let alive = it.still_good(&decision, index, |_, _| true, self.clock.now()).is_ok();
                Ok(alive && it.answer(index).is_none() && it.require_approver(&approver, &decision).is_ok())
            });
            if open.await? {
                bytes += document.len() + params.len();
                if page.requests.len() == limits::BATCH_ITEMS || bytes > limits::BATCH_BYTES {
                    page.next = Some(index);
                    break;
                }
                let decision = admission::Decision {
                    index,
                    id: decision.header().id.clone(),
                    document: document.into(),
                };
                page.requests.push(WaitingRequest { decision: Some(decision), params: params.into() });
            }
        }
        Ok(page)
    }

    /// Waits for a decision to become a grant, and gives the size of the log in which it is one.
    pub async fn await_answer(&self, decided: &Decided, mut log_size: u64) -> Answer<u64> {
        let deadline = tokio::time::Instant::now() + LONG_POLL;
        let held = seats::Query::of(decided.seats()).run(&self.pool).await?;
        loop {
            let seated = held.in_world(&decided.decision.world);
            let ends;
            (ends, log_size) = self
                .directory
                .read(log_size, |it, size| Ok((decided.ends(it, seated, self.clock.now()), size)))
                .await?;
            if !is_waiting(&ends)
                || tokio::time::timeout_at(deadline, self.directory.reaches(log_size + 1)).await.is_err()
            {
                return Ok(ends.map(|_| log_size)?);
            }
        }
    }
}
