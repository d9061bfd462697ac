//! Each type that is written as one string, and key files. What is read prints in a form that reads back the same.

#![no_main]

use std::{
    fmt::{Debug, Display},
    str::FromStr,
};

use trustmesh_protocol::{
    Did, Digest, Duration, Key, Name, Timestamp,
    merkle::Hash,
    note::VerifierKey,
    wallet::{Claim, Wallet},
};

fn reads_back<T: FromStr + Display + Debug + PartialEq>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert_eq!(value.to_string().parse().ok(), Some(value));
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = (Key::from_pem(input), Did::from_file(input));
    let Ok(text) = str::from_utf8(input) else { return };
    let _ = (Timestamp::from_typed(text), Wallet::recover("message", text));
    reads_back::<Claim>(text);
    reads_back::<Did>(text);
    reads_back::<Digest>(text);
    reads_back::<Duration>(text);
    reads_back::<Hash>(text);
    reads_back::<Name>(text);
    reads_back::<Timestamp>(text);
    reads_back::<VerifierKey>(text);
    reads_back::<Wallet>(text);
});
