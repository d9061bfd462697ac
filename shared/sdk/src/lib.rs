//! The Rust client of a trustmesh gateway.
