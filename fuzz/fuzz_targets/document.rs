//! Every signed schema. What parses keeps its canonical bytes, and gets one verdict alone and in a batch.

#![no_main]

use trustmesh_fuzz::{NOW, signed};
use trustmesh_protocol::{
    Entry, Signed, Verified,
    inspect::{Given, inspect},
    json,
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for document in [Some(input.to_vec()), signed(input)].into_iter().flatten() {
        let _ = inspect(&document, Given::at(NOW));
        let Ok(entry) = Signed::<Entry>::parse(&document) else { continue };
        assert_eq!(entry.bytes(), json::canonicalize(&document).unwrap().as_bytes());
        let alone = entry.verify().is_ok();
        assert!(Verified::<Entry>::parse_all([&document; 3]).iter().all(|verdict| verdict.is_ok() == alone));
    }
});
