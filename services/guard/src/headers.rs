//! Which headers an agent may send, which go no further than the guard, and which the guard adds.

use http::{HeaderMap, HeaderName, HeaderValue, header::*};
use trustmesh_api::VERSION_HEADER;
use trustmesh_protocol::{Result, limits, refusal, require};

pub const JSON: &str = "application/json";
pub const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
pub const MCP_SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
/// Every header of the guard's own starts with this.
const OWN: &str = "x-trustmesh-";
pub const AGENT: HeaderName = HeaderName::from_static("x-trustmesh-agent");
pub const ACTION: HeaderName = HeaderName::from_static("x-trustmesh-action");
pub const DECISION: HeaderName = HeaderName::from_static("x-trustmesh-decision");
pub const REPLAYED: HeaderName = HeaderName::from_static("x-trustmesh-replayed");
/// A refusal's body, for a proxy that passes on only headers.
pub const PROBLEM: HeaderName = HeaderName::from_static("x-trustmesh-problem");

/// With these, some servers and frameworks serve another method or path than the request's.
const OVERRIDES: [&str; 8] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
    "script-name",
    "x-script-name",
    "path-info",
];
/// With these, an Envoy between the decision and the upstream sends one call many times, whatever its route says.
const REPEATERS: [&str; 4] =
    ["x-envoy-retry-on", "x-envoy-retry-grpc-on", "x-envoy-max-retries", "x-envoy-hedge-on-per-try-timeout"];
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// CGI and its heirs give `x_a` and `x-a` one name.
fn spelling(name: &HeaderName) -> String {
    name.as_str().replace(['_', '.'], "-")
}

/// Refuses, and does not strip, since a proxy that asks would pass these on.
pub fn screen(headers: &HeaderMap) -> Result<()> {
    for name in headers.keys() {
        let spelt = spelling(name);
        let own = spelt.starts_with(OWN) && spelt != VERSION_HEADER;
        require!(!own, ArgumentInvalid, "only the guard sets the header {name}");
        require!(
            !OVERRIDES.contains(&&*spelt),
            ArgumentInvalid,
            "{name} could change what is called; leave it out"
        );
        require!(
            !REPEATERS.contains(&&*spelt),
            ArgumentInvalid,
            "{name} could repeat the call; leave it out"
        );
        let read = ["content-", "idempotency-key", "mcp-"].iter().any(|start| spelt.starts_with(start));
        require!(!read || spelt == name.as_str(), ArgumentInvalid, "write the header {name} as {spelt}");
    }
    only(headers, AUTHORIZATION.as_str()).map(drop)
}

/// The text of a header that may come at most once.
pub fn only<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>> {
    let mut values = headers.get_all(name).iter();
    let text = values.next().map(HeaderValue::to_str).transpose().ok().filter(|_| values.next().is_none());
    text.ok_or_else(|| refusal!(ArgumentInvalid, "the header {name} must come once, in ASCII"))
}

pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>> {
    let key = only(headers, IDEMPOTENCY_KEY.as_str())?.map(|key| key.trim_matches('"'));
    key.map(|key| limits::identifier("Idempotency-Key", key).map(|()| key.to_owned())).transpose()
}

/// Refuses a body that is not plain UTF-8 of this media type, or of a `+json` type where JSON is wanted.
pub fn require_content(headers: &HeaderMap, wanted: &str) -> Result<()> {
    let encoding = only(headers, CONTENT_ENCODING.as_str())?;
    require!(
        encoding.is_none_or(|encoding| encoding.eq_ignore_ascii_case("identity")),
        ArgumentInvalid,
        "the guard reads the body, so send it with no Content-Encoding"
    );
    let stated = only(headers, CONTENT_TYPE.as_str())?.unwrap_or_default();
    let lower = stated.to_ascii_lowercase();
    let mut parts = lower.split(';').map(str::trim);
    let media = parts.next().unwrap_or_default();
    let subtype = media.strip_prefix("application/").and_then(|rest| rest.strip_suffix("+json"));
    let is_json = subtype.is_some_and(|it| it.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c)));
    // Some servers take any type that starts like a form's for a form.
    let fits = media == wanted || (wanted == JSON && is_json && !media.contains("urlencoded"));
    require!(
        fits && parts.all(|parameter| matches!(parameter, "charset=utf-8" | "charset=\"utf-8\"")),
        ArgumentInvalid,
        "Content-Type is {stated:?}; this operation takes {wanted}, in UTF-8"
    );
    Ok(())
}

/// Whether the headers give any sign of a body.
pub fn announce_body(headers: &HeaderMap) -> bool {
    headers.contains_key(CONTENT_TYPE)
        || headers.contains_key(TRANSFER_ENCODING)
        || headers.get_all(CONTENT_LENGTH).iter().any(|length| length != "0")
}

/// Drops what was meant for one connection alone.
pub fn end_hop(headers: &mut HeaderMap) {
    let listed =
        headers.get_all(CONNECTION).iter().flat_map(|list| list.to_str().unwrap_or_default().split(','));
    let listed: Vec<_> = listed.map(|name| name.trim().to_owned()).collect();
    for name in listed.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

/// Drops the agent's token, its claims of where the request came from and was sent to, and its own `credentials`.
pub fn withhold(headers: &mut HeaderMap, credentials: &HeaderMap) {
    let withheld = |name: &&HeaderName| {
        let spelt = spelling(name);
        matches!(&*spelt, "authorization" | "expect" | "forwarded" | "host" | "idempotency-key" | "x-real-ip")
            || spelt.starts_with("x-forwarded-")
            || credentials.keys().any(|credential| spelling(credential) == spelt)
    };
    for name in headers.keys().filter(withheld).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}
