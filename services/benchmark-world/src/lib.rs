//! The world where an unproven agent earns its first receipt.
