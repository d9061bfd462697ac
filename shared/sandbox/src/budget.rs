//! What one run may use, and why it was stopped.

use wasmtime::{ResourceLimiter, Trap};

use crate::Fault;

/// The CPU budget of a run, in WebAssembly instructions: about a second, but the same on every machine.
pub const FUEL: u64 = 5_000_000_000;
/// The memory budget of a run, the interpreter's own included.
pub const MEMORY_BYTES: usize = 128 << 20;
/// How much a run may print and return, together.
pub const OUTPUT_BYTES: usize = 1 << 20;

/// Why a program was stopped before its last call. Each is the program's own doing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    /// It did not compile, its top level raised an error, or it has no `solve`.
    #[error("{0}")]
    Load(String),
    /// It used up [`FUEL`].
    #[error("stopped at the CPU budget of {} billion instructions", FUEL / 1_000_000_000)]
    Cpu,
    /// It asked for more than [`MEMORY_BYTES`].
    #[error("stopped at the memory budget of {} MiB", MEMORY_BYTES >> 20)]
    Memory,
    /// It overflowed the interpreter's stack.
    #[error("stopped at the stack budget: the recursion is too deep")]
    Stack,
    /// It printed or returned more than [`OUTPUT_BYTES`].
    #[error("stopped at the output budget of {} MiB, printed and returned", OUTPUT_BYTES >> 20)]
    Output,
    /// It made a system call, all of which trap, or it crashed the interpreter.
    #[error("stopped for reaching outside the sandbox, which has no files, network, processes or clock")]
    Forbidden,
}

impl Halt {
    /// Puts an error from a running guest down to the program, unless the host is known to be at fault.
    /// Otherwise a program could turn a failing try into a fault of ours, and have it back.
    pub(crate) fn blame(error: wasmtime::Error) -> Result<Self, Fault> {
        if let Some(fault) = error.downcast_ref::<Fault>() {
            return Err(fault.clone());
        }
        Ok(match error.downcast_ref::<Trap>() {
            Some(Trap::OutOfFuel) => Self::Cpu,
            // An interpreter's C stack grows down toward address 0, so it overflows out of bounds.
            Some(Trap::StackOverflow | Trap::MemoryOutOfBounds) => Self::Stack,
            _ => error.downcast_ref::<Self>().cloned().unwrap_or(Self::Forbidden),
        })
    }
}

/// Holds a guest to the budgets that wasmtime does not count itself.
#[derive(Default)]
pub(crate) struct Meter {
    output: usize,
}

impl Meter {
    pub(crate) fn charge_output(&mut self, bytes: usize) -> wasmtime::Result<()> {
        self.output = self.output.saturating_add(bytes);
        if self.output > OUTPUT_BYTES { Err(Halt::Output.into()) } else { Ok(()) }
    }
}

impl ResourceLimiter for Meter {
    fn memory_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        // An error traps, where a plain refusal would be an exception that the program could catch.
        if desired > MEMORY_BYTES { Err(Halt::Memory.into()) } else { Ok(true) }
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        Err(Fault::new(error).into())
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        // Only the interpreters' own code can name a table.
        Ok(true)
    }
}
