//! The sizes past which input is refused.

use crate::{Result, require};

/// Canonical bytes of a logged document: what a C2SP entry bundle can hold.
pub const DOCUMENT_BYTES: usize = 65_535;
/// Canonical bytes of a receipt.
pub const RECEIPT_BYTES: usize = 2048;
/// Arrays and objects inside one another.
pub const NESTING: usize = 64;
/// Items in a batch, a page or a feed message.
pub const BATCH_ITEMS: usize = 1000;
/// Bytes in a batch, a page or a feed message; under gRPC's default of 4 MiB.
pub const BATCH_BYTES: usize = 3 << 20;
/// Receipts in a disclosure.
pub const DISCLOSURE_RECEIPTS: usize = 10_000;
/// Bytes in a disclosure.
pub const DISCLOSURE_BYTES: usize = 32 << 20;
/// Bytes in an action's parameters or its result; room for a 64 KiB solution however it is escaped.
pub const PARAMS_BYTES: usize = 512 << 10;

/// Refuses `found` if it is past `limit`.
pub fn at_most(what: &str, found: usize, limit: usize) -> Result<()> {
    require!(found <= limit, LimitExceeded, "{what}: {found} is past the limit of {limit}");
    Ok(())
}

/// Refuses an identifier that is empty or longer than 128 characters.
pub fn identifier(field: &str, text: &str) -> Result<()> {
    let length = text.chars().count();
    require!(
        (1..=128).contains(&length),
        ArgumentInvalid,
        "`{field}` has {length} characters; it needs 1 to 128"
    );
    Ok(())
}
