//! What every service runs on: its configuration, one tower stack, links to its peers, Postgres, the log
//! follower, the outbox, telemetry, metrics and a clean stop.

pub mod access;
pub mod follower;
pub mod metrics;
pub mod monitor;
pub mod outbox;
pub mod postgres;
pub mod telemetry;
pub mod tls;

mod batcher;
mod clock;
mod config;
mod fault;
mod handler;
mod link;
mod process;
mod server;
mod signal;
mod stack;

pub use batcher::Batcher;
pub use clock::Clock;
pub use config::{Config, NoSettings, Service};
pub use fault::{Answer, Fault};
pub use handler::{Caller, Stream, page};
pub use link::Link;
pub use process::Process;
pub use server::{Connection, Server};
pub use signal::interrupted;
pub use stack::{Line, Place};
pub use trustmesh_link::Affinity;
