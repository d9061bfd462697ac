//! The log loses nothing, and keeps to its rules on receipts, roles and readers.

mod access;
mod access_table;
mod administration;
mod commits;
mod crashes;
mod database;
mod doors;
mod fixtures;
mod followers;
mod proofs;
mod proxy;
mod receipts;
mod replicas;
mod wire;
