//! The trustmesh command.
