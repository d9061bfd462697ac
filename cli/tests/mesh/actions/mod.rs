//! Measured trust gates every action.

mod approvals;
mod attest;
mod bank;
mod grants;
mod honest_agent;
mod outages;
mod payments_guide;
mod routes;
mod verdicts;
