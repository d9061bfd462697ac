//! The one trait that a world implements.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use trustmesh_protocol::{
    Did, Duration, Name, Result,
    documents::{Outcome, Receipt, ReceiptType},
};

/// A world. Admission has already decided that each agent may do what it is asking.
pub trait World: Send + Sync + 'static {
    /// What the world keeps for one agent, from joining to leaving. It is stored as JSON.
    type Session: Serialize + DeserializeOwned + Send + Sync;

    /// How long an agent has for each turn. A timeout raises `turn.timeout`; 3 in a row, or 5 in the last 20 turns, evict.
    const TURN_TIMEOUT: Option<Duration> = None;
    /// How long a session lasts before the kit ends it.
    const SESSION_LIMIT: Option<Duration> = None;
    /// How many sessions an agent may start in 24 hours.
    const SESSIONS_PER_DAY: Option<u32> = None;

    /// Starts a session.
    fn join(&self, turn: &mut Turn) -> Result<Self::Session>;

    /// Carries out an action. The session, the result, and the turn's events and receipts are stored together;
    /// after a refusal only the refusal is. A crash before that runs it again, so give any effect outside the
    /// session [`Turn::request_id`] as its idempotency key.
    fn act(
        &self,
        session: &mut Self::Session,
        action: &str,
        params: Value,
        turn: &mut Turn,
    ) -> impl Future<Output = Result<Value>> + Send;

    /// What the agent may see.
    fn state(&self, session: &Self::Session, turn: &Turn) -> Value;

    /// Ends a session, because the agent left, ran out of time or was evicted.
    fn leave(&self, _session: &Self::Session, _turn: &mut Turn) {}
}

/// One step of a session: whose it is, and what comes of it.
#[derive(Debug)]
pub struct Turn {
    /// The agent.
    pub agent: Did,
    /// The time since it joined, less any outage of the world or, if it has a time limit, of the mesh.
    pub elapsed: Duration,
    /// The agent's name for the action; empty outside [`World::act`].
    pub request_id: String,
    category: Name,
    pub(crate) events: Vec<(String, Option<Did>, Value)>,
    pub(crate) receipts: Vec<Receipt>,
}

impl Turn {
    pub(crate) fn new(agent: Did, elapsed: Duration, category: Name) -> Self {
        Self { agent, elapsed, request_id: String::new(), category, events: Vec::new(), receipts: Vec::new() }
    }

    /// Raises an event for every agent that has joined.
    pub fn publish(&mut self, kind: &str, data: Value) {
        self.events.push((kind.to_owned(), None, data));
    }

    /// Raises an event for this agent alone.
    pub fn tell(&mut self, kind: &str, data: Value) {
        self.events.push((kind.to_owned(), Some(self.agent), data));
    }

    /// Issues a receipt about this agent in the world's category, and lends it for its optional fields to be set.
    pub fn attest(&mut self, outcome: Outcome, score: f64) -> &mut Receipt {
        let end = self.receipts.len();
        self.receipts.push(Receipt::new(
            ReceiptType::WorldAttestation,
            self.agent,
            self.category.clone(),
            outcome,
            score,
        ));
        &mut self.receipts[end]
    }
}
