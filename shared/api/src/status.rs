//! Refusals as gRPC statuses, and back.

use std::{collections::HashMap, error::Error, time::Duration};

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};
use trustmesh_protocol::{Citation, Reason, Refusal};

/// The `domain` of every `ErrorInfo`.
pub const DOMAIN: &str = "trustmesh";
/// The keys of its `metadata` that cite a logged decision.
const DECISION_INDEX: &str = "decisionIndex";
const DECISION_ID: &str = "decisionId";
/// How long a call that was shed is asked to stay away.
const OVERLOAD_DELAY: Duration = Duration::from_millis(100);

/// The status of a refusal, with its reason in a `google.rpc.ErrorInfo`.
pub fn of(refusal: &Refusal) -> Status {
    with_retry_delay(refusal, (refusal.reason == Reason::Overloaded).then_some(OVERLOAD_DELAY))
}

/// The same, with a `google.rpc.RetryInfo` if there is a delay.
pub fn with_retry_delay(refusal: &Refusal, delay: Option<Duration>) -> Status {
    let cited = refusal.decision.iter().flat_map(|decision| {
        [(DECISION_INDEX.into(), decision.index.to_string()), (DECISION_ID.into(), decision.id.clone())]
    });
    let mut details =
        ErrorDetails::with_error_info(refusal.reason.as_str(), DOMAIN, HashMap::from_iter(cited));
    if delay.is_some() {
        details.set_retry_info(delay);
    }
    Status::with_error_details(code(refusal.reason), &refusal.message, details)
}

/// How long a status asks its caller to wait.
pub fn retry_delay(status: &Status) -> Option<Duration> {
    status.get_details_retry_info()?.retry_delay
}

/// The refusal in a status. One from the transport, or from a server that is not ours, gets the nearest reason.
pub fn refusal(status: &Status) -> Refusal {
    if let Some(info) = status.get_details_error_info()
        && let Ok(reason) = info.reason.parse()
    {
        return Refusal::new(reason, status.message()).citing(citation(info.metadata));
    }
    let reason = match status.code() {
        Code::InvalidArgument => Reason::ArgumentInvalid,
        Code::Internal if status.message().starts_with("failed to decode Protobuf") => {
            Reason::ArgumentInvalid
        }
        Code::Internal if status.message() == "Missing request message." => Reason::ArgumentInvalid,
        Code::OutOfRange => Reason::LimitExceeded,
        Code::FailedPrecondition | Code::AlreadyExists => Reason::StateConflict,
        Code::NotFound => Reason::NotFound,
        Code::PermissionDenied => Reason::PermissionDenied,
        Code::Unauthenticated => Reason::Unauthenticated,
        Code::Unimplemented => Reason::RpcUnknown,
        Code::ResourceExhausted => Reason::Overloaded,
        _ => Reason::Unavailable,
    };
    match std::iter::successors(status.source(), |error| (*error).source()).last() {
        Some(cause) => Refusal::new(reason, format!("{}: {cause}", status.message())),
        None if status.message().is_empty() => Refusal::new(reason, status.code().description()),
        None => Refusal::new(reason, status.message()),
    }
}

fn citation(mut metadata: HashMap<String, String>) -> Option<Citation> {
    Some(Citation { index: metadata.get(DECISION_INDEX)?.parse().ok()?, id: metadata.remove(DECISION_ID)? })
}

/// The gRPC code of a reason.
pub fn code(reason: Reason) -> Code {
    use Reason::*;
    match reason {
        JsonInvalid | SchemaUnsupported | DocumentInvalid | SignatureInvalid | DocumentExpired
        | MeshMismatch | ArgumentInvalid | LimitExceeded | MerkleProofInvalid | CheckpointInvalid
        | ReceiptStale | ReceiptInvalid | WalletProofInvalid | WalletUnsupported | PolicyInvalid
        | GrantMismatch | DisclosureInvalid | DisclosureIncomplete | InvalidParams => Code::InvalidArgument,
        PermissionDenied
        | Suspended
        | IssuerUnknown
        | BindingMismatch
        | PolicyMissing
        | Unproven
        | ReputationBelowThreshold
        | AdmissionDenied
        | ActionUnknown
        | AuthorityMissing
        | ParameterOverLimit
        | TrustUnproven
        | TrustBelowThreshold
        | RouteClosed
        | ApprovalRefused => Code::PermissionDenied,
        VersionUnsupported | LogDiverged | StateConflict | WorldNotApproved | NotJoined | ApprovalPending
        | GrantExpired | ChallengeExpired | QuotaExhausted => Code::FailedPrecondition,
        ReceiptConflict | GrantRedeemed => Code::AlreadyExists,
        NotFound | WorldUnknown => Code::NotFound,
        Unauthenticated => Code::Unauthenticated,
        RateLimited | Overloaded => Code::ResourceExhausted,
        Unavailable | WorldOffline => Code::Unavailable,
        DecisionOvertaken => Code::Aborted,
        RpcUnknown => Code::Unimplemented,
        Internal | Unspecified => Code::Internal,
    }
}
