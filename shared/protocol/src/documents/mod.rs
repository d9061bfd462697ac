//! The schemas. `docs/formats.md` describes them for those who write their own verifier.

mod decision;
mod identity;
mod policy;
mod receipt;
mod roles;
mod world;

pub use decision::*;
pub use identity::*;
pub use policy::*;
pub use receipt::*;
pub use roles::*;
pub use world::*;
