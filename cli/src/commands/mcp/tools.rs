//! The tools. Each is the command of its name, and its comment is what the model reads.

use std::{pin::pin, time::Duration};

use futures::TryStreamExt;
use rmcp::{
    handler::server::wrapper::Parameters,
    model::{CallToolResult, ContentBlock},
    tool, tool_router,
};
use serde_json::json;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use trustmesh_protocol::{Digest, json::to_canonical, refusal};

use super::{Answer, Server, answer, arguments, describe, refused};
use crate::commands::{agent, authority::check, decisions::explain, policy, scores, world};

/// Events in one answer.
const MAX_EVENTS: usize = 100;
/// A stream has no end, so a pause this long is taken for one.
const LULL: Duration = Duration::from_millis(200);

#[tool_router(vis = "pub(super)")]
impl Server {
    /// List the worlds. One that is `approved` and `live` can be joined.
    #[tool(annotations(read_only_hint = true))]
    async fn worlds(&self, Parameters(it): Parameters<arguments::Worlds>) -> Answer {
        answer(world::list(&self.client().await?, &it.category.unwrap_or_default(), None).await)
    }

    /// Read a world's rules: what joining needs, and each action with its severity, limits and approvers.
    #[tool(annotations(read_only_hint = true))]
    async fn policy(&self, Parameters(it): Parameters<arguments::World>) -> Answer {
        answer(policy::show(&self.client().await?, &it.world).await)
    }

    /// Ask for a seat in a world, and get the session's state. Joining `benchmark` starts its clock.
    #[tool(annotations(destructive_hint = false, idempotent_hint = true))]
    async fn join(&self, Parameters(it): Parameters<arguments::World>) -> Answer {
        answer(agent::Join::answer(&self.client().await?, &it.world, Vec::new()).await)
    }

    /// Read what a world shows of your session.
    #[tool(annotations(read_only_hint = true))]
    async fn state(&self, Parameters(it): Parameters<arguments::State>) -> Answer {
        let report = agent::State::answer(&self.client().await?, &it.world, it.pointer).await;
        Ok(CallToolResult::structured(json!({ "state": report.map_err(refused)?.into_parts().1 })))
    }

    /// Get the verdict that an action would get, without taking it. Nothing is logged, and a denial costs nothing.
    #[tool(annotations(read_only_hint = true))]
    async fn check(&self, Parameters(it): Parameters<arguments::Check>) -> Answer {
        answer(check::answer(&self.client().await?, &it.world, &it.action, &it.params).await)
    }

    /// Take an action in a world that you have joined. If the call times out, or its refusal has `retry`, make
    /// the same call again: it acts once. After any other answer, the same call is a new action.
    #[tool(annotations(destructive_hint = true))]
    async fn act(&self, Parameters(it): Parameters<arguments::Act>, cancelled: CancellationToken) -> Answer {
        let arguments::Act { world, action, params, request_id, wait_seconds } = it;
        let wait = arguments::wait(wait_seconds).map_err(refused)?;
        let call = Digest::of([to_canonical(&params).map_err(refused)?, json!([world, action]).to_string()]);
        let id = self.unsettled.begin(call, request_id).map_err(refused)?;
        let client = self.client().await?;
        // A call that was given up must not go on waiting, and then act when nobody expects it to.
        let acting = agent::Act::answer(&client, &id, &world, &action, &params, wait);
        let acted = cancelled.run_until_cancelled(acting).await;
        let acted = acted.unwrap_or_else(|| Err(refusal!(Unavailable, "the call was cancelled")));
        if let Some(refusal) = acted.as_ref().err().filter(|refusal| agent::is_unsettled(refusal)) {
            let mut json = describe(refusal);
            json["requestId"] = id.into();
            json["retry"] = "make the same call again; it acts at most once".into();
            return Err(CallToolResult::structured_error(json));
        }
        self.unsettled.settle(call, &id);
        answer(acted.map_err(Into::into))
    }

    /// Read a world's public events and your private ones, oldest first and up to 100, each checked against its key.
    #[tool(annotations(read_only_hint = true))]
    async fn events(&self, Parameters(it): Parameters<arguments::Events>) -> Answer {
        let mut wait = arguments::wait(it.wait_seconds.unwrap_or(5).max(1)).map_err(refused)?;
        let client = self.client().await?;
        let (mut stream, mut events, mut after) =
            (pin!(client.events(&it.world, it.after)), Vec::new(), it.after);
        while events.len() < MAX_EVENTS
            && let Ok(next) = timeout(wait, stream.try_next()).await
            && let Some(event) = next.map_err(refused)?
        {
            (after, wait) = (event.sequence, LULL);
            let at = event.header().issued_at;
            events.push(json!({ "sequence": after, "at": at, "type": event.kind, "data": event.data }));
        }
        Ok(CallToolResult::structured(json!({ "events": events, "after": after })))
    }

    /// End your session in a world, free the seat, and get the receipts that it earned.
    #[tool(annotations(destructive_hint = true, idempotent_hint = true))]
    async fn leave(&self, Parameters(it): Parameters<arguments::World>) -> Answer {
        answer(agent::Leave::answer(&self.client().await?, &it.world).await)
    }

    /// Read your long record in each category, with its evidence. It decides which worlds you may join.
    #[tool(annotations(read_only_hint = true))]
    async fn reputation(&self, Parameters(it): Parameters<arguments::Reputation>) -> Answer {
        let category = it.category.map(|it| it.parse()).transpose().map_err(refused)?;
        answer(scores::Reputation::answer(&self.client().await?, self.key.did(), category, it.bar).await)
    }

    /// Read your recent conduct, with its evidence. It decides which actions you may take.
    #[tool(annotations(read_only_hint = true))]
    async fn trust(&self, Parameters(it): Parameters<arguments::Trust>) -> Answer {
        let window = it.window.as_deref().unwrap_or(scores::DEFAULT_WINDOW).parse().map_err(refused)?;
        answer(scores::Trust::answer(&self.client().await?, self.key.did(), window).await)
    }

    /// Ask why a request got its answer: each rule with what it needed and found, and what would change the answer.
    #[tool(annotations(read_only_hint = true))]
    async fn explain(&self, Parameters(it): Parameters<arguments::Explain>) -> Answer {
        let report = explain::explain(&self.client().await?, &it.decision.to_string()).await;
        let (text, json) = report.map_err(refused)?.into_parts();
        let mut result = CallToolResult::structured(json);
        result.content = vec![ContentBlock::text(text)];
        Ok(result)
    }
}
