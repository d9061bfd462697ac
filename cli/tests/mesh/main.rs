//! The whole mesh, as separate processes over real sockets and a real Postgres.

#![allow(clippy::unwrap_used)]

mod actions;
mod auditing;
mod disclosure;
mod durability;
mod harness;
mod replay;
mod traces;
mod trust_loop;
mod worlds;
