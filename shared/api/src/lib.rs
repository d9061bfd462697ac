//! The generated gRPC contracts.
