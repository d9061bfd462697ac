//! The Rust client of a trustmesh gateway.
//!
//! A [`Client`] speaks for one key. It logs in and renews its token, tries again what is safe to try again,
//! and passes the log's size along, so that it always sees its own writes.
//!
//! ```no_run
//! # async fn example(key: trustmesh_protocol::Key) -> trustmesh_protocol::Result<()> {
//! use trustmesh_sdk::{Client, Options};
//!
//! let agent = Client::connect(Options::new("https://mesh.example.com"), key).await?;
//! agent.join("payments").await?;
//! let paid = agent.act("payments", "payment.send", &serde_json::json!({ "amount": 120 })).await?;
//! # Ok(())
//! # }
//! ```

mod admin;
mod agent;
mod client;
mod evidence;
mod rpc;

pub use agent::{Acted, Joined};
pub use client::{Client, Options};
pub use rpc::Rpc;

/// A fresh `id` for a document or a request.
pub fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}
