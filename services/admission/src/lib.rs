//! Decides who may join a world and act in it.
