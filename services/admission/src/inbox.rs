//! The approvers' inbox. The answers themselves are entries in the log.

use std::time::Duration;

use trustmesh_api::admission::{self, ListApprovalsResponse, WaitingRequest};
use trustmesh_protocol::{Did, Name, Signed, documents::Decision, limits};
use trustmesh_rules::{Directory, directory::APPROVAL_WAIT};
use trustmesh_runtime::Answer;

use crate::{
    Admission,
    decisions::{Decided, is_waiting},
    seats,
};

/// How long one call waits for an answer; under every timeout between here and the agent.
const LONG_POLL: Duration = Duration::from_secs(20);
/// How many requests are read at a time. Each may have half a mebibyte of parameters.
const RUN: usize = 50;

/// Where the requests for one action wait.
fn queue(world: &Name, action: &str) -> Vec<u8> {
    [world.as_bytes(), b"\n", action.as_bytes()].concat()
}

/// The queues that may hold something for `approver`, under the policies as they are now.
fn queues_of(directory: &Directory, approver: &Did) -> Vec<Vec<u8>> {
    let mut queues = Vec::new();
    for policy in directory.worlds_after("").filter_map(|world| world.policy()) {
        let actions = policy.actions.iter().filter(|(_, rule)| rule.approvers.contains(approver));
        queues.extend(actions.map(|(action, _)| queue(&policy.world, action)));
    }
    // What an earlier release has filed names no queue.
    if !queues.is_empty() {
        queues.push(Vec::new());
    }
    queues
}

impl Admission {
    /// Files a pending request with its exact parameters, and clears out those that have lapsed.
    pub async fn file_for_approval(&self, decided: &Decided, params: &str) -> Answer<()> {
        sqlx::query("WITH lapsed AS (DELETE FROM inbox WHERE ends < $5) INSERT INTO inbox VALUES ($1, $2, $3, $4, $6) ON CONFLICT DO NOTHING")
            .bind(decided.index as i64)
            .bind((decided.at + APPROVAL_WAIT).millis())
            .bind(&decided.document[..])
            .bind(params.as_bytes())
            .bind(self.clock.now().millis())
            .bind(queue(&decided.decision.world, decided.decision.request.action().unwrap_or_default()))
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
        let (queues, log_size) =
            self.directory.read(min_log_size, |it, size| Ok((queues_of(it, &approver), size))).await?;
        let (mut page, mut bytes) = (ListApprovalsResponse { log_size, ..Default::default() }, 0);
        for run in self.unanswered(queues, start).await?.chunks(RUN) {
            let rows = sqlx::query_as(
                "SELECT index, decision, params FROM inbox WHERE index = ANY($1) ORDER BY index",
            );
            let rows: Vec<(i64, Vec<u8>, Vec<u8>)> = rows.bind(run).fetch_all(&self.pool).await?;
            for (index, document, params) in rows {
                let (index, decision) = (index as u64, Signed::<Decision>::parse(&document)?);
                let open = self.directory.read(0, |it, _| {
                    let alive = it.still_good(&decision, index, |_, _| true, self.clock.now()).is_ok();
                    Ok(alive && it.require_approver(&approver, &decision).is_ok())
                });
                if !open.await? {
                    continue;
                }
                bytes += document.len() + params.len();
                if page.requests.len() == limits::BATCH_ITEMS || bytes > limits::BATCH_BYTES {
                    page.next = Some(index);
                    return Ok(page);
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

    /// The indexes, from `start` on, of the requests in these queues that have neither lapsed nor been answered.
    async fn unanswered(&self, queues: Vec<Vec<u8>>, start: u64) -> Answer<Vec<i64>> {
        // Sorted here: asked for the order, the planner may read the whole inbox along its primary key.
        let query = sqlx::query_scalar(
            "SELECT index FROM inbox WHERE queue = ANY($1) AND index >= $2 AND ends >= $3",
        );
        let query = query.bind(queues).bind(i64::try_from(start).unwrap_or(i64::MAX));
        let mut indexes: Vec<i64> = query.bind(self.clock.now().millis()).fetch_all(&self.pool).await?;
        indexes.sort_unstable();
        let unanswered = self.directory.read(0, |directory, _| {
            indexes.retain(|index| directory.answer(*index as u64).is_none());
            Ok(indexes)
        });
        unanswered.await
    }

    /// Waits for a decision to become a grant, and gives the size of the log in which it is one.
    pub async fn await_answer(&self, decided: &Decided, mut log_size: u64) -> Answer<u64> {
        let deadline = tokio::time::Instant::now() + LONG_POLL;
        let held = seats::Query::of(decided.seats()).run(&self.seats).await?;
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
