//! Measured trust gates every action.

mod approvals;
mod attest;
pub mod bank;
mod grants;
mod honest_agent;
mod outages;
pub mod payments_guide;
mod routes;
mod verdicts;
