//! Shedding by how long calls wait, since no count of them suits every RPC on every machine.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use trustmesh_protocol::{Result, require};

/// A line may hold as many calls as it has lately answered in this time, which is then how long each waits.
const PATIENCE: Duration = Duration::from_millis(500);
/// A line whose head is younger than this may hold more: it is taking a burst, or holds a few calls that are slow.
const PROMPT: Duration = Duration::from_millis(100);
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
    /// The calls answered in the last span of [`PATIENCE`], and in the one that began at `counted_from`.
    answered: [usize; 2],
    counted_from: Instant,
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
        let now = Instant::now();
        let state = State { waiting: 0, head: now, late_arrivals: 0, answered: [0; 2], counted_from: now };
        Self { floor, state: Mutex::new(state) }
    }

    /// A place, or `OVERLOADED`.
    pub fn enter(&self) -> Result<Place<'_>> {
        let (now, mut state) = (Instant::now(), self.state.lock());
        if now - state.counted_from >= PATIENCE {
            let last = if now - state.counted_from < 2 * PATIENCE { state.answered[1] } else { 0 };
            (state.answered, state.counted_from) = ([last, 0], now);
        }
        if state.waiting < self.floor {
            state.head = now;
        } else if now - state.head > PROMPT && state.waiting >= state.answered[0].max(state.answered[1]) {
            state.late_arrivals = (state.late_arrivals + 1) % PROBE;
            require!(
                state.late_arrivals == 0,
                Overloaded,
                "{} calls like this one are waiting, more than can be answered soon; try again shortly",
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
        state.answered[1] += 1;
    }
}
