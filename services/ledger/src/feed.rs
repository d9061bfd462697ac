//! The feed: the log in order, from memory for a follower that keeps up and from Postgres for one that does not.

use std::sync::Arc;

use futures::Stream;
use trustmesh_api::ledger::FollowResponse;
use trustmesh_protocol::{Timestamp, Topic, limits};
use trustmesh_runtime::Answer;

use crate::{log::Log, store};

/// Every entry from `next` on that is in `last_topic` or one before it. Each heartbeat of the sequencer makes a message.
pub fn follow(log: Arc<Log>, mut next: u64, last_topic: Topic) -> impl Stream<Item = Answer<FollowResponse>> {
    async_stream::try_stream! {
        let mut head = log.head.subscribe();
        loop {
            let (size, current_at) = *head.borrow_and_update();
            let mut message = match from_memory(&log, next, last_topic) {
                Some(message) => message,
                None => from_store(&log, next, last_topic).await?,
            };
            next = message.log_size;
            let caught_up = next >= size;
            if caught_up {
                message.current_at = current_at.millis();
            }
            yield message;
            if caught_up && head.changed().await.is_err() {
                break;
            }
        }
    }
}

/// `None` unless `next` is the log's end, or the start of a round that is still in memory.
fn from_memory(log: &Log, next: u64, last_topic: Topic) -> Option<FollowResponse> {
    let state = log.state.read();
    let mut message = FollowResponse { log_size: next, ..FollowResponse::default() };
    let Ok(first) = state.recent.binary_search_by_key(&next, |round| round.start) else {
        return (next == state.tree.size())
            .then(|| FollowResponse { root: state.tree.root().0.to_vec().into(), ..message });
    };
    let mut bytes = 0;
    for round in state.recent.range(first..) {
        bytes += round.bytes;
        let full =
            bytes > limits::BATCH_BYTES || message.entries.len() + round.entries.len() > limits::BATCH_ITEMS;
        if full && message.log_size > next {
            break;
        }
        let wanted = round.entries.iter().filter(|(topic, _)| *topic as u8 <= last_topic as u8);
        message.entries.extend(wanted.map(|(_, entry)| entry.clone()));
        message.log_size += round.entries.len() as u64;
        message.root = round.root.0.to_vec().into();
        message.current_at = round.entries.last().map_or(0, |(_, last)| last.logged_at);
    }
    Some(message)
}

async fn from_store(log: &Log, next: u64, last_topic: Topic) -> Answer<FollowResponse> {
    let tree = log.tree();
    let (entries, log_size) = store::read(&log.pool, next..tree.size(), last_topic).await?;
    let current_at = entries.last().map_or(Timestamp::default().millis(), |last| last.logged_at);
    Ok(FollowResponse {
        entries,
        log_size,
        root: log.root_at(&tree, log_size).await?.0.to_vec().into(),
        current_at,
    })
}
