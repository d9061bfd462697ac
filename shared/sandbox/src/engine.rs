//! The engine settings. The build script shares them, since a guest loads only under those it was compiled with.

/// The native stack that a guest may use. The default is too small for Python's 1,000 frames.
pub(crate) const STACK_BYTES: usize = 16 << 20;

pub(crate) fn config() -> wasmtime::Config {
    let mut config = wasmtime::Config::new();
    config
        .consume_fuel(true)
        .max_wasm_stack(STACK_BYTES)
        // No fibers are used, but wasmtime insists that this is the larger.
        .async_stack_size(2 * STACK_BYTES)
        // Nobody reads a guest's backtrace, and that of an endless recursion is long.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false);
    config
}
