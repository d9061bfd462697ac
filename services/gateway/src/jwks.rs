//! The key that signs tokens, as a JWK Set (RFC 7517, RFC 8037), so that any JWT library can verify one.

use axum::{Json, Router, routing::get};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use http::header::CACHE_CONTROL;
use serde_json::json;
use trustmesh_protocol::Did;

pub const PATH: &str = "/.well-known/jwks.json";

pub fn add_route(router: &mut Router, key: Did) {
    // `kid` is what a token's header carries.
    let keys = json!({ "keys": [{
        "kty": "OKP", "crv": "Ed25519", "x": BASE64.encode(key.as_bytes()), "kid": key, "alg": "EdDSA", "use": "sig",
    }] });
    let answer = ([(CACHE_CONTROL, "public, max-age=300")], Json(keys));
    *router = std::mem::take(router).route(PATH, get(answer));
}
