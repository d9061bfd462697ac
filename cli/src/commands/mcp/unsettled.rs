//! The request ids of actions whose end the assistant has not heard.
//!
//! A host that gives up on a call tells the model only that it timed out, so the model has no id to send again. The same
//! call therefore keeps its id until one final answer has gone out.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use trustmesh_protocol::{Digest, Result, limits};

/// An approver has an hour, and the agent then five minutes.
const KEPT_FOR: Duration = Duration::from_secs(65 * 60);
const MAX_REQUESTS: usize = 10_000;

/// By the digest of the world, the action and the parameters.
#[derive(Default)]
pub struct Unsettled(Mutex<HashMap<Digest, (String, Instant)>>);

impl Unsettled {
    /// The id to send a call under: the one named, else that of its unsettled try, else a fresh one.
    pub fn begin(&self, call: Digest, named: Option<String>) -> Result<String> {
        let mut requests = self.0.lock();
        requests.retain(|_, (_, last_sent)| last_sent.elapsed() < KEPT_FOR);
        let earlier = requests.remove(&call).map(|(id, _)| id);
        limits::at_most("actions with no final answer", requests.len() + 1, MAX_REQUESTS)?;
        let id = named.or(earlier).unwrap_or_else(trustmesh_sdk::new_id);
        requests.insert(call, (id.clone(), Instant::now()));
        Ok(id)
    }

    /// From now on, the same call is a new request.
    pub fn settle(&self, call: Digest, id: &str) {
        let mut requests = self.0.lock();
        if requests.get(&call).is_some_and(|(kept, _)| kept == id) {
            requests.remove(&call);
        }
    }
}
