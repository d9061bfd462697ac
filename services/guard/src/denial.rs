//! A refusal as an agent is told it: the reason, what to do next, and the decision.

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderValue, StatusCode, header};
use serde_json::{Value, json};
use tonic::Code;
use trustmesh_api::{admission::Decision, status};
use trustmesh_protocol::{Reason, Refusal};

/// How an HTTP client names a request.
const BY_HEADER: &str = "the header Idempotency-Key";

#[derive(Debug)]
pub struct Denial {
    pub refusal: Refusal,
    /// The logged decision, if the call got as far as one, and the request id that it was made under.
    pub decided: Option<Box<(Decision, String)>>,
}

impl From<Refusal> for Denial {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, decided: None }
    }
}

impl Denial {
    /// Never a success, which a proxy that asks would take for an allow.
    pub fn status(&self) -> StatusCode {
        match (self.refusal.reason, status::code(self.refusal.reason)) {
            (Reason::LimitExceeded, _) => StatusCode::PAYLOAD_TOO_LARGE,
            (Reason::GrantMismatch, _) => StatusCode::UNPROCESSABLE_ENTITY,
            (Reason::ApprovalPending | Reason::GrantRedeemed, _) => StatusCode::CONFLICT,
            (Reason::WorldOffline, _) => StatusCode::BAD_GATEWAY,
            (Reason::PolicyInvalid, _) => StatusCode::FORBIDDEN,
            (Reason::NotFound, _) => StatusCode::NOT_FOUND,
            (_, Code::InvalidArgument) => StatusCode::BAD_REQUEST,
            (_, Code::Unauthenticated) => StatusCode::UNAUTHORIZED,
            (_, Code::ResourceExhausted) => StatusCode::TOO_MANY_REQUESTS,
            (_, Code::Unavailable | Code::Internal) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::FORBIDDEN,
        }
    }

    /// The fields that every protocol carries. `naming` is where a request id goes in this one.
    pub fn account(&self, naming: &str) -> Value {
        let Refusal { reason, message, .. } = &self.refusal;
        let mut account = json!({ "reason": reason, "detail": message, "next": self.next(naming) });
        if let Some((decision, request_id)) = self.decided.as_deref() {
            account["decision"] = json!(decision.id);
            account["decisionIndex"] = json!(decision.index);
            account["requestId"] = json!(request_id);
        }
        account
    }

    fn next(&self, naming: &str) -> String {
        use Reason::*;
        match (self.refusal.reason, self.decided.as_deref()) {
            _ if self.refusal.is_transient() => "This try did nothing. Send it again shortly.".into(),
            (Unauthenticated, _) => "Send a token for this world, from `trustmesh token --world`.".into(),
            (ApprovalPending, Some((_, id))) => {
                format!("Send the same call again, with {naming} set to {id}, until an approver has answered.")
            }
            (GrantRedeemed | WorldOffline, _) => {
                "This request id will not act again. Use a new one only if you know that the call had no effect."
                    .into()
            }
            (GrantMismatch | GrantExpired, _) => format!("Send it with a new value in {naming}."),
            (_, Some((Decision { index, .. }, _))) => format!(
                "`trustmesh explain {index}` shows what is missing. Once that is mended, ask under a new request id."
            ),
            (ActionUnknown | PolicyInvalid | WorldUnknown | WorldNotApproved, _) => {
                "Ask the world's operator to open this operation.".into()
            }
            _ => "Mend the call, and send it again. It has cost no trust.".into(),
        }
    }

    /// The headers and the body of an RFC 9457 problem.
    pub fn problem(&self) -> (HeaderMap, String) {
        let (status, mut problem) = (self.status(), self.account(BY_HEADER));
        (problem["status"], problem["title"]) = (status.as_u16().into(), status.canonical_reason().into());
        let advice = match self.refusal.reason {
            Reason::Unauthenticated => Some((header::WWW_AUTHENTICATE, "Bearer")),
            Reason::ApprovalPending => Some((header::RETRY_AFTER, "5")),
            _ => self.refusal.is_transient().then_some((header::RETRY_AFTER, "1")),
        };
        let always =
            [(header::CONTENT_TYPE, "application/problem+json"), (header::CACHE_CONTROL, "no-store")];
        let headers =
            always.into_iter().chain(advice).map(|(name, text)| (name, HeaderValue::from_static(text)));
        // DEL is the one character that JSON leaves as it is and a header cannot hold.
        (headers.collect(), problem.to_string().replace('\u{7f}', "\\u007f"))
    }

    /// Marks an answer as this refusal, for the call's trace and the metrics.
    pub fn marking(self, answer: impl IntoResponse) -> Response {
        (axum::Extension(self.refusal), answer).into_response()
    }
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        let (status, (headers, body)) = (self.status(), self.problem());
        self.marking((status, headers, body))
    }
}
