//! Makes the two guests into components, and compiles them to native code.

#[path = "src/engine.rs"]
mod engine;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use componentize_py::ComponentGenerator;
use componentize_qjs::{ComponentizeOpts, Runtime};

const WIT: &str = "guests/guest.wit";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=guests");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target = env::var("TARGET")?;

    for (name, component) in [("javascript", javascript().await?), ("python", python(&out).await?)] {
        let code = compile(&component, &target).map_err(|error| anyhow!("compiling {name}: {error:?}"))?;
        fs::write(out.join(name).with_extension("cwasm"), code)?;
    }
    Ok(())
}

fn compile(component: &[u8], target: &str) -> wasmtime::Result<Vec<u8>> {
    // Naming the target turns off the features of this CPU, so the binary can move to another.
    wasmtime::Engine::new(engine::config().target(target)?)?.precompile_component(component)
}

async fn javascript() -> Result<Vec<u8>> {
    let entry = Path::new("guests/guest.js");
    componentize_qjs::componentize(&ComponentizeOpts {
        wit_path: Path::new(WIT),
        js_source: &fs::read_to_string(entry)?,
        js_path: Some(entry),
        module_root: entry.parent(),
        world_name: None,
        stub_wasi: true,
        disable_gc: false,
        runtime: Runtime::DefaultSync,
    })
    .await
}

async fn python(out: &Path) -> Result<Vec<u8>> {
    // Python writes its bytecode beside the source, so it gets a copy.
    let source = out.join("python");
    fs::create_dir_all(&source)?;
    for file in ["guest.py", "modules.txt"] {
        fs::copy(Path::new("guests").join(file), source.join(file))?;
    }

    let component = out.join("python.wasm");
    ComponentGenerator {
        wit_paths: &[Path::new(WIT)],
        worlds: &[],
        features: &[],
        all_features: false,
        world_module: None,
        python_path: &[source.to_str().context("OUT_DIR is not UTF-8")?],
        module_worlds: &[],
        app_name: "guest",
        output_path: &component,
        add_to_linker: Some(&|linker| {
            wasmtime_wasi::p2::add_to_linker_async(linker)?;
            linker.allow_shadowing(true);

            // Constant entropy fixes the hash seed, and with it the order of sets and the fuel they use.
            let mut random = linker.instance("wasi:random/random@0.2.12")?;
            random.func_wrap("get-random-bytes", |_, (size,): (u64,)| Ok((vec![7u8; size as usize],)))?;
            random.func_wrap("get-random-u64", |_, (): ()| Ok((7u64,)))?;

            // These have to link, but nothing calls them before the snapshot.
            let mut host = linker.instance("trustmesh:sandbox/host")?;
            host.func_wrap("printed", |_, _: (u32,)| Ok(()))?;
            host.func_wrap("digest", |_, data: (Vec<u8>,)| Ok(data))?;
            Ok(())
        }),
        stub_wasi: true,
        import_interface_names: &HashMap::new(),
        export_interface_names: &HashMap::new(),
        full_names: false,
        intersect_world: None,
    }
    .generate()
    .await?;
    Ok(fs::read(component)?)
}
