//! Replicas that stop, die, freeze and move, and certificates that are replaced, all under calls.

mod certificates;
mod database;
mod fleet;
mod links;
mod mock;
mod renewal;
mod restarts;
mod standby;
