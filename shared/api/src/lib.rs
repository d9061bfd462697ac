//! The gRPC contracts of `proto/`, and conversions to and from the types of the pure crates.

mod convert;
pub mod status;

#[allow(missing_docs, clippy::all, reason = "generated code")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/packages.rs"));
}

pub use convert::{field, optional_field, params};
pub use generated::trustmesh::{
    admission::v1 as admission, disclosure::v1 as disclosure, gateway::v1 as gateway, ledger::v1 as ledger,
    reason::v1 as reason, registry::v1 as registry, scoring::v1 as scoring, world::v1 as world,
};

/// Every contract as a `FileDescriptorSet`, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The version of the contracts, as major and minor.
pub const PROTOCOL_VERSION: (u32, u32) = (1, 0);
/// The header in which a caller may state the version that it speaks.
pub const VERSION_HEADER: &str = "x-trustmesh-protocol-version";
/// The largest message on the RPCs that carry a disclosure: the package, and room for the fields around it.
pub const DISCLOSURE_MESSAGE_BYTES: usize = trustmesh_protocol::limits::DISCLOSURE_BYTES + (64 << 10);

/// [`PROTOCOL_VERSION`] as it is written.
pub fn protocol_version() -> String {
    format!("{}.{}", PROTOCOL_VERSION.0, PROTOCOL_VERSION.1)
}
