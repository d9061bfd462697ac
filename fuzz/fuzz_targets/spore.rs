//! The Spore formats. The verdict is the same for any spelling, and a key is never ignored.

#![no_main]

use trustmesh_fuzz::{NOW, key};
use trustmesh_protocol::{
    json,
    spore::{Expected, verify},
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let expected = Expected { subject: None, key: None, recipient: None, now: NOW };
    let verdict = verify(input, expected);
    if let Ok(canonical) = json::canonicalize(input) {
        assert_eq!(verify(canonical.as_bytes(), expected), verdict);
    }
    if let Ok(findings) = verify(input, Expected { key: Some(key().did()), ..expected }) {
        assert_eq!(findings.signer, Some(key().did()));
    }
});
