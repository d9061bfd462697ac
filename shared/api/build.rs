//! Compiles `proto/` with a Rust compiler for protobuf, so that no `protoc` is needed.

use std::{env, error::Error, fs, path::Path};

const PACKAGES: [&str; 7] = ["admission", "disclosure", "gateway", "ledger", "registry", "scoring", "world"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../../proto");
    let mut compiler = protox::Compiler::new(["../../proto"])?;
    compiler.include_imports(true).include_source_info(true);
    compiler.open_files(PACKAGES.map(|package| format!("trustmesh/{package}/v1/{package}.proto")))?;
    let contracts = compiler.file_descriptor_set();
    // Only for reflection: the protocol crate generates this one's code.
    compiler.open_file("trustmesh/reason/v1/reason.proto")?;
    fs::write(
        Path::new(&env::var("OUT_DIR")?).join("descriptors.bin"),
        compiler.encode_file_descriptor_set(),
    )?;
    tonic_prost_build::configure()
        .bytes(".")
        .build_transport(false)
        .include_file("packages.rs")
        .compile_fds(contracts)?;
    Ok(())
}
