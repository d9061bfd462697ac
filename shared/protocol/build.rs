//! Generates `Reason` from its contract, so that the list of reasons stands once.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../../proto/trustmesh/reason");
    let reasons = protox::compile(["trustmesh/reason/v1/reason.proto"], ["../../proto"])?;
    Ok(tonic_prost_build::Config::new().compile_fds(reasons)?)
}
