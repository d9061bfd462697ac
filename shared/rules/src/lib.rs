//! Who is who, scores, policies and decisions, as pure functions of the log.
