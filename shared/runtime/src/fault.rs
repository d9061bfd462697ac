//! The error of a handler: whatever went wrong, the caller gets a status with a reason.

use tonic::Status;
use trustmesh_api::status;
use trustmesh_protocol::{Refusal, refusal};

/// What a handler returns.
pub type Answer<T> = Result<T, Fault>;

/// A refusal, which a peer's status and a database error also turn into.
#[derive(Clone, Debug)]
pub struct Fault(pub Refusal);

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Fault {}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl From<Status> for Fault {
    fn from(status: Status) -> Self {
        Self(status::refusal(&status))
    }
}

/// The cause goes to the log and not to the caller, who has no business with our SQL.
impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        tracing::warn!(%error, "the database failed");
        Self(refusal!(Unavailable, "the database cannot be used just now; try again"))
    }
}

impl From<tokio::task::JoinError> for Fault {
    fn from(error: tokio::task::JoinError) -> Self {
        tracing::error!(%error, "a task failed");
        Self(refusal!(Internal, "the call failed inside the mesh; its trace has the cause"))
    }
}

impl From<Fault> for Status {
    fn from(fault: Fault) -> Self {
        status::of(&fault.0)
    }
}
