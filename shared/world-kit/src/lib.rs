//! What a world is written with.
