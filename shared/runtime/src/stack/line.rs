//! Shedding by how long calls wait, since no count of them suits every RPC on every machine.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use trustmesh_protocol::{Result, require};

/// How long the head of a line may have waited before newcomers are turned away.
const PATIENCE: Duration = Duration::from_millis(250);
/// One of this many gets in all the same. If it is answered quickly, the line was held by a few slow calls.
const PROBE: u32 = 8;

/// Calls of one kind that wait for their answers.
#[derive(Debug)]
pub struct Line {
    floor: usize,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    waiting: usize,
    /// When the newest call that has been answered came in, or when the line was last short.
    head: Instant,
    late_arrivals: u32,
}

/// A call's place in a line, until this is dropped.
#[derive(Debug)]
pub struct Place<'a> {
    line: &'a Line,
    since: Instant,
}

impl Line {
    /// A line that always has room for `floor` calls, however slow they are.
    pub fn new(floor: usize) -> Self {
        Self { floor, state: Mutex::new(State { waiting: 0, head: Instant::now(), late_arrivals: 0 }) }
    }

    /// A place, or `OVERLOADED`.
    pub fn enter(&self) -> Result<Place<'_>> {
        let (now, mut state) = (Instant::now(), self.state.lock());
        if state.waiting < self.floor {
            state.head = now;
        } else if now - state.head > PATIENCE {
            state.late_arrivals = (state.late_arrivals + 1) % PROBE;
            require!(
                state.late_arrivals == 0,
                Overloaded,
                "{} calls like this one are waiting, for over {PATIENCE:?}; try again shortly",
                state.waiting
            );
        }
        state.waiting += 1;
        Ok(Place { line: self, since: now })
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut state = self.line.state.lock();
        (state.waiting, state.head) = (state.waiting - 1, state.head.max(self.since));
    }
}
