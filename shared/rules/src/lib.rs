//! The rules of trustmesh: who is who, what the evidence adds up to, and what follows from it.
//!
//! Everything is a pure function of log entries and a time, so the code that answers live is the code that
//! replays an answer years later.

pub mod directory;
pub mod replay;
pub mod scores;
pub mod trust;

mod bar;
mod conduct;
mod decide;
mod explain;
mod reach;

pub use bar::Bar;
pub use conduct::Conduct;
pub use decide::{RULES_VERSION, Ruling, checked_params, decide, question};
pub use directory::Directory;
pub use explain::{Finding, explain};
pub use reach::out_of_reach;
pub use scores::Scores;
