//! Policy files. One that is accepted is the same policy after it has been signed and read back.

#![no_main]

use trustmesh_fuzz::{NOW, key};
use trustmesh_protocol::{Reason, Signed, documents::Policy};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(policy) = Policy::from_toml(input) else { return };
    match Signed::sign(&key(), NOW, "1", "log", policy.clone()) {
        Ok(signed) => assert_eq!(*Signed::<Policy>::parse(signed.bytes()).unwrap().body(), policy),
        Err(refusal) => assert_eq!(refusal.reason, Reason::LimitExceeded),
    }
});
