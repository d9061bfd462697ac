//! The front for changing and reading who is who.
