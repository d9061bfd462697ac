//! The log as an outsider sees it: tiles, audits, witnesses, mirrors and restores.

mod damage;
mod fixtures;
mod forgeries;
mod history;
mod restoring;
mod tiles;
mod witnesses;
