//! Who gets in. The console signs with the user's key, so its secret is as good as that key.
//!
//! The secret is the first segment of every path. A cookie would not do: a browser sends it to every port of the
//! host, and any local user can listen on one.

use std::sync::{Arc, LazyLock};

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use http::{
    HeaderValue, Method, StatusCode,
    header::{HOST, ORIGIN},
};
use subtle::ConstantTimeEq;
use trustmesh_protocol::Digest;

use super::page::STYLE;

/// No script, nothing from elsewhere, no style but ours, and no frame around it.
static CONTENT_POLICY: LazyLock<String> = LazyLock::new(|| {
    format!(
        "default-src 'none'; style-src 'sha256-{}'; img-src data:; form-action 'self'; base-uri 'none'; \
         frame-ancestors 'none'",
        STANDARD.encode(Digest::of([STYLE]).0)
    )
});

const HEADERS: [(&str, &str); 6] = [
    // Keeps the secret from the trace viewer. Under `no-referrer` our own forms would have no `Origin` either.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cache-control", "no-store"),
];

pub async fn admit(State(secret): State<Arc<str>>, request: Request, next: Next) -> Response {
    let mut response = match check(&secret, &request) {
        Ok(()) => next.run(request).await,
        Err(why) => (StatusCode::FORBIDDEN, why).into_response(),
    };
    for (name, value) in HEADERS.into_iter().chain([("content-security-policy", CONTENT_POLICY.as_str())]) {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn check(secret: &str, request: &Request) -> Result<(), &'static str> {
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    // Any other name is one whose owner can point it at loopback. Any port will do, so that a tunnel works.
    let (name, port) = host.split_once(':').unwrap_or((host, ""));
    if !matches!(name, "127.0.0.1" | "localhost") || !port.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err("The console answers only as 127.0.0.1 or localhost.\n");
    }
    let from_here = match request.headers().get(ORIGIN) {
        Some(origin) => origin.as_bytes().strip_prefix(b"http://") == Some(host.as_bytes()),
        None => matches!(*request.method(), Method::GET | Method::HEAD),
    };
    if !from_here {
        return Err("The console takes requests only from its own pages.\n");
    }
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    if !bool::from(given.as_bytes().ct_eq(secret.as_bytes())) {
        return Err("Open the whole address that `trustmesh console` printed. It is new at each start.\n");
    }
    Ok(())
}
