//! Finding, explaining and replaying decisions, and trying policies on them.

mod commands;
mod history;
