//! The guard, between real agents and real upstreams.

mod ambiguity;
mod crowds;
mod envoy;
mod guide;
mod limits;
mod mcp;
mod proxies;
mod retries;
mod shop;
mod upstream;
mod verdicts;
