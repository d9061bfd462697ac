//! The mesh's only public door.
