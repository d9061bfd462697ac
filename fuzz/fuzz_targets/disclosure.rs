//! Disclosures. Whatever is kept is about the agent, and an incomplete package has a warning.

#![no_main]

use trustmesh_fuzz::{NOW, pinned, signed};
use trustmesh_protocol::disclosure::{Expected, verify};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let package = signed(input).unwrap_or_else(|| input.to_vec());
    let Ok(findings) = verify(&package, Expected { pinned: &pinned(), audience: None, now: NOW }) else {
        return;
    };
    assert!(findings.kept.iter().all(|receipt| receipt.subject == findings.agent));
    assert!(findings.complete.is_some() || !findings.warnings.is_empty());
});
