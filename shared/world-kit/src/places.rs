//! A few places for each agent, so that one agent's calls wait only for its own.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use trustmesh_protocol::Did;

/// `EACH` places for every agent, in this replica.
#[derive(Debug, Default)]
pub struct Places<const EACH: usize>(parking_lot::Mutex<HashMap<Did, Weak<Semaphore>>>);

impl<const EACH: usize> Places<EACH> {
    /// Waits for one of the agent's places.
    pub async fn hold(&self, agent: Did) -> OwnedSemaphorePermit {
        self.of(agent).acquire_owned().await.expect("it is never closed")
    }

    /// One of the agent's places, if any is free.
    pub fn try_hold(&self, agent: Did) -> Option<OwnedSemaphorePermit> {
        self.of(agent).try_acquire_owned().ok()
    }

    fn of(&self, agent: Did) -> Arc<Semaphore> {
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            all.retain(|_, places| places.strong_count() > 0);
        }
        let places =
            all.get(&agent).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(EACH)));
        all.insert(agent, Arc::downgrade(&places));
        places
    }
}
