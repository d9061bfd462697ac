//! One JSON-RPC message from an MCP client, and the action that it asks for.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::HeaderMap;
use serde_json::value::{RawValue, to_raw_value};
use trustmesh_protocol::{Result, limits, refusal, require};

use crate::{
    gate::Wish,
    headers,
    params::{self, Params},
    settings::Settings,
};

const TOOL_CALL: &str = "tools/call";
/// Where a program names its request.
const REQUEST_ID_META: &str = "trustmesh/request-id";
/// Where a model does, since it can write only arguments. The server never sees it.
pub const REQUEST_ID_ARGUMENT: &str = "trustmesh_request_id";

/// The handshake, the listings, and following up a call that was allowed.
const PASSING: [&str; 12] = [
    "initialize",
    "server/discover",
    "ping",
    "logging/setLevel",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "tasks/get",
    "tasks/result",
    "tasks/update",
    "tasks/cancel",
];
/// What `subscriptions/listen` may ask for undecided. Anything else, such as a resource, is more than a listing.
const LISTING_CHANGES: [&str; 3] = ["toolsListChanged", "promptsListChanged", "resourcesListChanged"];
/// Any other key is refused, since a server that ignores letter case would read `Method` or `Arguments`.
const MESSAGE_KEYS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
const TOOL_CALL_KEYS: [&str; 6] = ["name", "arguments", "_meta", "task", "inputResponses", "requestState"];

type Object<'a> = BTreeMap<String, &'a RawValue>;

pub struct Message<'a> {
    /// `None` for the client's answer to a request of the server's.
    method: Option<String>,
    members: Object<'a>,
}

impl<'a> Message<'a> {
    pub fn read(headers: &HeaderMap, body: &'a [u8]) -> Result<Self> {
        headers::require_content(headers, headers::JSON)?;
        let document = params::document(body)?;
        require!(
            !document.get().starts_with('['),
            ArgumentInvalid,
            "send one message at a time, not a batch"
        );
        let members = object(Some(document))?;
        require_known(&members, &MESSAGE_KEYS)?;
        Ok(Self { method: text(&members, "method")?, members })
    }

    pub fn id(&self) -> Option<&'a RawValue> {
        self.members.get("id").copied().filter(|id| self.method.is_some() && id.get() != "null")
    }

    pub fn is_tool_call(&self) -> bool {
        self.method.as_deref() == Some(TOOL_CALL)
    }

    /// Its action, and the body to send on if that must differ; `None` for a message that passes.
    pub fn wish(&self, settings: &Settings, headers: &HeaderMap) -> Result<Option<(Wish, Option<Bytes>)>> {
        require_echo(headers, "mcp-method", self.method.as_deref())?;
        let Some(method) = self.method.as_deref() else { return Ok(None) };
        let mapped = settings.methods.get(method);
        if mapped.is_none() && self.passes(method)? {
            return Ok(None);
        }
        let mut params = object(self.members.get("params").copied())?;
        let mut request_id = text(&object(params.get("_meta").copied())?, REQUEST_ID_META)?;
        let (action, arguments, rewritten) = if self.is_tool_call() {
            require_known(&params, &TOOL_CALL_KEYS)?;
            let tool = text(&params, "name")?.unwrap_or_default();
            require_echo(headers, "mcp-name", Some(&tool))?;
            let action = settings.tools.get(&tool);
            let action = action
                .ok_or_else(|| refusal!(ActionUnknown, "the guard maps no action to the tool {tool:?}"))?;
            let mut arguments = object(params.get("arguments").copied())?;
            request_id = text(&arguments, REQUEST_ID_ARGUMENT)?.or(request_id);
            let rewritten = arguments.remove(REQUEST_ID_ARGUMENT).map(|_| self.with(&params, &arguments));
            (action, arguments, rewritten)
        } else {
            params.remove("_meta");
            let unmapped = || refusal!(ActionUnknown, "the guard maps no action to the method {method:?}");
            (mapped.ok_or_else(unmapped)?, params, None)
        };
        require!(self.id().is_some(), ArgumentInvalid, "{method:?} is a request, so it needs an `id`");
        request_id.iter().try_for_each(|id| limits::identifier(REQUEST_ID_META, id))?;
        let params = Params::of(arguments)?.values;
        Ok(Some((Wish { action: action.clone(), params, request_id, body_unread: false }, rewritten)))
    }

    fn passes(&self, method: &str) -> Result<bool> {
        if method != "subscriptions/listen" {
            return Ok(PASSING.contains(&method) || method.starts_with("notifications/"));
        }
        let params = object(self.members.get("params").copied())?;
        require_known(&params, &["notifications", "_meta"])?;
        let wanted = object(params.get("notifications").copied())?;
        Ok(wanted
            .iter()
            .all(|(kind, it)| LISTING_CHANGES.contains(&&**kind) || matches!(it.get(), "null" | "[]")))
    }

    /// This call with other arguments. Every value keeps its spelling.
    fn with(&self, params: &Object<'_>, arguments: &Object<'_>) -> Bytes {
        let raw = |object: &Object<'_>| to_raw_value(object).expect("its keys are strings");
        let replace = |object: &Object<'_>, key: &str, value: &RawValue| {
            let mut object = object.clone();
            object.insert(key.to_owned(), value);
            raw(&object)
        };
        let params = replace(params, "arguments", &raw(arguments));
        replace(&self.members, "params", &params).get().to_owned().into()
    }
}

fn object(raw: Option<&RawValue>) -> Result<Object<'_>> {
    raw.filter(|raw| raw.get() != "null").map_or(Ok(Vec::new()), params::members).map(Object::from_iter)
}

fn text(object: &Object<'_>, key: &str) -> Result<Option<String>> {
    let text = object.get(key).map(|raw| serde_json::from_str(raw.get())).transpose();
    text.map_err(|_| refusal!(ArgumentInvalid, "`{key}` must be a string"))
}

fn require_known(object: &Object<'_>, known: &[&str]) -> Result<()> {
    let unknown = object.keys().find(|key| !known.contains(&key.as_str()));
    unknown.map_or(Ok(()), |key| Err(refusal!(ArgumentInvalid, "the key {key:?} is not one of {known:?}")))
}

/// Something behind the guard may route by these headers, so they must say what the body says.
fn require_echo(headers: &HeaderMap, name: &str, in_body: Option<&str>) -> Result<()> {
    let agrees = headers::only(headers, name)?.is_none_or(|stated| Some(stated) == in_body);
    require!(agrees, ArgumentInvalid, "the header {name} differs from the body");
    Ok(())
}
