//! Checks the evidence that agents bring.
