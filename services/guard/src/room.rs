//! Which calls a guard has room for.
//!
//! Keys are free, so no limit for each key can keep the room from filling. Instead, a call that could stay long with no
//! decision waits in a [`Lobby`], and all the lobbies together are smaller than the room.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use moka::sync::Cache;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use trustmesh_protocol::{Did, Result, refusal};
use trustmesh_world_kit::Places;

/// Calls and streams that may be open at once, until their outcomes are reported.
const MAX_CALLS: usize = 8192;
const MAX_CALLS_EACH: usize = 256;
/// For each lobby of bodies. Times the largest body, it bounds what slow senders can make a guard hold.
const MAX_ARRIVING: usize = 512;
const MAX_PASSING_OF_KNOWN: usize = 4096;
const MAX_PASSING_OF_STRANGERS: usize = 512;
const KNOWN_KEPT: u64 = 100_000;
const KNOWN_FOR: Duration = Duration::from_secs(60 * 60);

pub struct Room {
    all: Arc<Semaphore>,
    each: Places<MAX_CALLS_EACH>,
    /// The agents that the mesh has let through lately. They wait apart, so that no stranger pushes them out.
    known: Cache<Did, ()>,
    for_known: Arc<Lobbies>,
    for_strangers: Arc<Lobbies>,
}

/// What a call holds while it is open.
pub struct Place {
    pub lobbies: Arc<Lobbies>,
    _permits: [OwnedSemaphorePermit; 2],
}

pub struct Lobbies {
    /// For a request's body.
    pub arriving: Lobby,
    /// For the answer to a call that is no action, which may be a stream.
    pub passing: Lobby,
}

/// When it is full, its oldest call makes way. If the newest did, whoever filled it first would shut all others out.
pub struct Lobby {
    most: usize,
    /// Oldest first. Dropping a sender ends its call.
    calls: Mutex<VecDeque<oneshot::Sender<()>>>,
}

impl Room {
    pub fn new() -> Self {
        let lobby = |most| Lobby { most, calls: Mutex::default() };
        let lobbies = |passing| Arc::new(Lobbies { arriving: lobby(MAX_ARRIVING), passing: lobby(passing) });
        Self {
            all: Arc::new(Semaphore::new(MAX_CALLS)),
            each: Places::default(),
            known: Cache::builder().max_capacity(KNOWN_KEPT).time_to_live(KNOWN_FOR).build(),
            for_known: lobbies(MAX_PASSING_OF_KNOWN),
            for_strangers: lobbies(MAX_PASSING_OF_STRANGERS),
        }
    }

    pub fn enter(&self, agent: Did) -> Result<Place> {
        let own = self.each.try_hold(agent);
        let own =
            own.ok_or_else(|| refusal!(Overloaded, "{MAX_CALLS_EACH} of this agent's calls are open"))?;
        let shared = self.all.clone().try_acquire_owned();
        let shared = shared.map_err(|_| refusal!(Overloaded, "{MAX_CALLS} calls are already open"))?;
        let lobbies = if self.known.contains_key(&agent) { &self.for_known } else { &self.for_strangers };
        Ok(Place { lobbies: lobbies.clone(), _permits: [own, shared] })
    }

    /// Notes that the mesh has let a call of this agent's through.
    pub fn know(&self, agent: Did) {
        self.known.insert(agent, ());
    }
}

impl Lobby {
    /// What `work` gives, unless newer calls push this one out first.
    pub async fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let pushed_out = self.enter();
        tokio::select! {
            biased;
            done = work => Ok(done),
            _ = pushed_out => Err(refusal!(Overloaded, "this call was the oldest of {} that waited", self.most)),
        }
    }

    fn enter(&self) -> oneshot::Receiver<()> {
        let ((call, pushed_out), mut calls) = (oneshot::channel(), self.calls.lock());
        if calls.len() == self.most {
            calls.retain(|it| !it.is_closed());
        }
        if calls.len() == self.most {
            calls.pop_front();
        }
        calls.push_back(call);
        pushed_out
    }
}
