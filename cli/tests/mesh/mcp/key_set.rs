//! The gateway's JWK Set.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use ed25519_dalek::{Signature, VerifyingKey};
use reqwest::Certificate;
use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_worlds_token_verifies_under_the_published_key_that_its_header_names() {
    let mesh = Mesh::start().await;
    let options = mesh.deployment.client_options().unwrap();
    let authority = Certificate::from_pem(&options.authority.unwrap()).unwrap();
    let http = reqwest::Client::builder().tls_certs_only([authority]).no_proxy().build().unwrap();
    let response = http.get(format!("{}/.well-known/jwks.json", options.url)).send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "application/json");
    let set: Value = response.json().await.unwrap();

    let token = mesh.cli(&mesh.stranger(), &["token", "--world", "benchmark"]).ok();
    let (signed, signature) = token.trim().rsplit_once('.').unwrap();
    let header = BASE64.decode(signed.split_once('.').unwrap().0).unwrap();
    let (header, x): (Value, _) =
        (serde_json::from_slice(&header).unwrap(), set["keys"][0]["x"].as_str().unwrap());
    let key = json!({ "kty": "OKP", "crv": "Ed25519", "x": x, "kid": header["kid"], "alg": header["alg"], "use": "sig" });
    assert_eq!(set, json!({ "keys": [key] }));

    let key = VerifyingKey::try_from(&BASE64.decode(x).unwrap()[..]).unwrap();
    let signature = Signature::from_slice(&BASE64.decode(signature).unwrap()).unwrap();
    key.verify_strict(signed.as_bytes(), &signature).unwrap();
}
