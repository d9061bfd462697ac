//! Which replicas there are, and which of them take calls.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tonic::Status;

use crate::{
    Affinity, Choice, Options,
    connection::{Connection, GREETING_TIMEOUT},
    target::Target,
};

/// How often a channel that is in use resolves its names again, and dials the replicas that it lacks.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);
/// The same, while a call is waiting for a connection.
const HURRIED_INTERVAL: Duration = Duration::from_millis(250);
/// However many calls fail, a name is not resolved more often than this.
const LEAST_INTERVAL: Duration = Duration::from_millis(20);
const ADDRESSES_PER_NAME: usize = 32;

pub struct Replicas {
    pub targets: Vec<Target>,
    pub options: Options,
    /// Whether a server has closed a connection over too many pings.
    pub dislike_pings: AtomicBool,
    state: watch::Sender<State>,
    /// Counts the requests for another look.
    asked: watch::Sender<u64>,
    calls: AtomicUsize,
}

#[derive(Default)]
struct State {
    /// By target and address, which is the order of preference.
    replicas: BTreeMap<(usize, SocketAddr), Replica>,
    /// For each target, the last request that it has had a look for.
    looked: Vec<u64>,
    /// Why the last lookup or dial failed.
    trouble: Option<String>,
}

#[derive(Default)]
struct Replica {
    connection: Option<Arc<Connection>>,
    dialling: bool,
}

impl Replica {
    fn live(&self) -> Option<&Arc<Connection>> {
        self.connection.as_ref().filter(|connection| connection.pulse.takes_calls())
    }
}

impl State {
    fn live(&self) -> impl Iterator<Item = &Arc<Connection>> {
        self.replicas.values().filter_map(Replica::live)
    }

    fn has_tried_all(&self, request: u64) -> bool {
        self.looked.iter().all(|looked| *looked >= request) && !self.replicas.values().any(|it| it.dialling)
    }
}

impl Replicas {
    pub fn new(targets: Vec<Target>, options: Options) -> Self {
        let state = watch::Sender::new(State { looked: vec![0; targets.len()], ..State::default() });
        let (dislike_pings, asked, calls) = Default::default();
        Self { targets, options, dislike_pings, state, asked, calls }
    }

    pub fn live(&self) -> Vec<SocketAddr> {
        self.state.borrow().live().map(|connection| connection.pulse.address).collect()
    }

    /// The connection for the next call. With none at hand, it fails once every address has had a fresh try.
    pub async fn connection(&self, affinity: Option<Affinity>) -> Result<Arc<Connection>, Status> {
        let number = self.calls.fetch_add(1, Relaxed);
        let turn = affinity.map_or(number, |affinity| affinity.0);
        let chosen = self.choose(&self.state.borrow(), turn);
        match chosen {
            Some(connection) => Ok(connection),
            // Boxed, so that the usual call does not carry its size.
            None => Box::pin(self.await_connection(turn)).await,
        }
    }

    fn choose(&self, state: &State, turn: usize) -> Option<Arc<Connection>> {
        let position = match self.options.choice {
            Choice::Spread => turn % state.live().count().max(1),
            Choice::First => 0,
        };
        state.live().nth(position).cloned()
    }

    async fn await_connection(&self, turn: usize) -> Result<Arc<Connection>, Status> {
        self.look_again();
        let (request, started, mut changes) = (*self.asked.borrow(), Instant::now(), self.state.subscribe());
        loop {
            {
                let state = changes.borrow_and_update();
                if let Some(connection) = self.choose(&state, turn) {
                    return Ok(connection);
                }
                if state.has_tried_all(request) || started.elapsed() > GREETING_TIMEOUT {
                    return Err(Status::unavailable(
                        state.trouble.as_deref().unwrap_or("no replica answers"),
                    ));
                }
            }
            if timeout(HURRIED_INTERVAL, changes.changed()).await.is_err() {
                self.look_again();
            }
        }
    }

    /// Has every name resolved now, and every replica dialled that takes no calls.
    pub fn look_again(&self) {
        self.asked.send_modify(|asked| *asked += 1);
        self.state.send_modify(|_| {});
    }

    /// Keeps one target's replicas current. Each has a task of its own, since a lookup can hang.
    pub async fn look_out(self: Arc<Self>, target: usize) {
        let (mut asked, mut calls) = (self.asked.subscribe(), 0);
        loop {
            let request = *asked.borrow_and_update();
            self.look(target, request).await;
            sleep(LEAST_INTERVAL).await;
            while timeout(LOOK_INTERVAL, asked.changed()).await.is_err() {
                let calls_before = std::mem::replace(&mut calls, self.calls.load(Relaxed));
                if self.options.standing || calls != calls_before {
                    break;
                }
            }
        }
    }

    async fn look(self: &Arc<Self>, target: usize, request: u64) {
        let Target { host, port, .. } = &self.targets[target];
        let found = (self.options.resolver)(host.clone(), *port).await;
        self.state.send_modify(|state| {
            match found {
                Ok(found) => {
                    let found: Vec<_> =
                        BTreeSet::from_iter(found).into_iter().take(ADDRESSES_PER_NAME).collect();
                    // A connection that is dropped here stays open for the calls that it has.
                    state.replicas.retain(|(of, address), _| *of != target || found.contains(address));
                    for address in found {
                        state.replicas.entry((target, address)).or_default();
                    }
                }
                // The addresses that are known are kept: an outage of DNS is not one of the replicas.
                Err(error) => state.trouble = Some(format!("cannot resolve {host}: {error}")),
            }
            for (&(of, address), replica) in &mut state.replicas {
                // A silent one too: behind the same address there may now be another process.
                if of == target && !replica.dialling && replica.live().is_none() {
                    replica.dialling = true;
                    tokio::spawn(self.clone().dial(target, address));
                }
            }
            state.looked[target] = request;
        });
    }

    async fn dial(self: Arc<Self>, target: usize, address: SocketAddr) {
        let dialled = Connection::dial(self.targets[target].clone(), address, Arc::downgrade(&self)).await;
        self.state.send_modify(|state| {
            let Some(replica) = state.replicas.get_mut(&(target, address)) else { return };
            replica.dialling = false;
            match dialled {
                Ok(connection) => {
                    replica.connection = Some(Arc::new(connection));
                    state.trouble = None;
                }
                Err(error) => state.trouble = Some(format!("cannot connect to {address}: {error:#}")),
            }
        });
    }
}
