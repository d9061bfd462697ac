//! Reputation and trust, from the log.
