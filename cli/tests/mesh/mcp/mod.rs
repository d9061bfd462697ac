//! `trustmesh mcp`, the gateway's key set, and `trustmesh guard init`.

mod assistant;
mod drafts;
mod key_set;
mod retries;
mod tools;
