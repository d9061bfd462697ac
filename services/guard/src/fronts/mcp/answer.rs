//! Answers in JSON-RPC: reading the server's, and writing the guard's own.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};
use trustmesh_api::admission::Outcome;
use trustmesh_protocol::{Reason, Refusal, Result, refusal};

use super::message::{Message, REQUEST_ID_ARGUMENT};
use crate::{denial::Denial, headers, reply::Reply};

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const INVALID_PARAMS: i64 = -32602;
/// Outside the range that JSON-RPC and MCP keep for themselves.
const REFUSED: i64 = 403;

#[derive(Default, Serialize, Deserialize)]
struct Answer {
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
}

#[derive(Serialize)]
struct Addressed<'a> {
    jsonrpc: &'static str,
    id: Option<&'a RawValue>,
    #[serde(flatten)]
    answer: Answer,
}

impl Answer {
    /// The one answer in a JSON body, or among a stream's events.
    fn within(reply: &Reply) -> Option<Self> {
        let body = str::from_utf8(reply.body.as_ref()?).ok()?;
        let read = |text: &str| {
            serde_json::from_str(text).ok().filter(|it: &Self| it.result.is_some() || it.error.is_some())
        };
        if !reply.headers.get(CONTENT_TYPE)?.as_bytes().starts_with(b"text/event-stream") {
            return read(body);
        }
        let lines: Vec<_> = body.lines().collect();
        lines.split(|line| line.is_empty()).find_map(|event| {
            read(&event.iter().filter_map(|line| line.strip_prefix("data:")).collect::<Vec<_>>().join("\n"))
        })
    }

    fn to(self, id: Option<&RawValue>) -> Response {
        Json(Addressed { jsonrpc: "2.0", id, answer: self }).into_response()
    }
}

/// A tool that fails does not say whose fault that is, so it costs the agent nothing.
pub fn judge(reply: &Reply) -> Outcome {
    let Answer { result, error } = Answer::within(reply).unwrap_or_default();
    match (result.and_then(|raw| serde_json::from_str::<Value>(raw.get()).ok()), error) {
        (Some(result), None) if result["isError"] != true => Outcome::Done,
        (_, Some(error)) if error["code"] == INVALID_PARAMS => Outcome::AgentFault,
        _ => Outcome::ResourceFault,
    }
}

/// The first try's answer, under this try's `id`.
pub fn replay(message: &Message<'_>, reply: &Reply) -> Result<Response> {
    let answer = Answer::within(reply)
        .ok_or_else(|| refusal!(GrantRedeemed, "the first try got status {} and no answer", reply.status))?;
    Ok(([(headers::REPLAYED, "true")], answer.to(message.id())).into_response())
}

/// A refused tool call is a result, since that is what a client shows to its model. Anything else is an error.
pub fn refusal(message: Option<&Message<'_>>, denial: Denial) -> Response {
    let id = message.and_then(Message::id);
    let account = denial.account(&format!("the argument {REQUEST_ID_ARGUMENT}"));
    let text = format!("{}. {}", denial.refusal, account["next"].as_str().unwrap_or_default());
    let answer = if id.is_some() && message.is_some_and(Message::is_tool_call) {
        let result = json!({
            "resultType": "complete",
            "isError": true,
            "content": [{ "type": "text", "text": text }],
            "_meta": { "trustmesh/refusal": account },
        });
        Answer { result: to_raw_value(&result).ok(), error: None }
    } else {
        let error = json!({ "code": code(&denial.refusal), "message": text, "data": account });
        Answer { result: None, error: Some(error) }
    };
    // With no `id` to answer, only the status can tell the client.
    let status = if id.is_some() { http::StatusCode::OK } else { denial.status() };
    denial.marking((status, answer.to(id)))
}

fn code(refusal: &Refusal) -> i64 {
    match refusal.reason {
        Reason::JsonInvalid => PARSE_ERROR,
        Reason::ArgumentInvalid => INVALID_REQUEST,
        _ => REFUSED,
    }
}
