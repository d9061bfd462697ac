//! Bearer tokens: the input as a token, which must fail, and as the claims of a well-signed one.

#![no_main]

use trustmesh_fuzz::{NOW, base64url, key};
use trustmesh_protocol::token::Claims;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let key = key();
    assert!(Claims::open(&String::from_utf8_lossy(input), &key.did()).is_err());

    let signed = format!("e30.{}", base64url(input));
    let token = format!("{signed}.{}", base64url(&key.sign(signed.as_bytes())));
    if let Ok(claims) = Claims::open(&token, &key.did()) {
        assert!(claims.check("log", NOW).is_err() || claims.aud == "log");
    }
});
