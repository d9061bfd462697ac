//! The whole mesh, as separate processes over real sockets and a real Postgres.

#![allow(clippy::unwrap_used)]

mod actions;
mod auditing;
mod console;
mod deployment;
mod disclosure;
mod durability;
mod failover;
mod guard;
mod harness;
mod mcp;
mod monitoring;
mod overload;
mod replay;
mod trust_loop;
mod worlds;
