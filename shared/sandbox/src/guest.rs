//! One fresh interpreter, and the two functions that it can call.

use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use wasmtime::component::{Component, InstancePre, Linker, TypedFunc, WasmList};
use wasmtime::{Engine, Store, StoreContextMut};

use crate::budget::{FUEL, Halt, Meter};
use crate::{Fault, Language, Outcome, engine};

// The operating system pages these in when they are first read, so they cost nothing until a run.
static PYTHON: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/python.cwasm"));
static JAVASCRIPT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/javascript.cwasm"));

/// The host's work on a digest is charged too, or a loop of them would outlast the CPU budget.
const DIGEST_FUEL: u64 = 20_000;
const DIGEST_FUEL_PER_BYTE: u64 = 30;

type Export = TypedFunc<(String,), (String,)>;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reply {
    Value(Value),
    Error(String),
}

pub(crate) struct Guest {
    store: Store<Meter>,
    load: Export,
    call: Export,
}

impl Guest {
    pub(crate) fn start(language: Language) -> Result<Self, Fault> {
        Self::instantiate(linked(language)?).map_err(Fault::new)
    }

    fn instantiate(linked: &InstancePre<Meter>) -> wasmtime::Result<Self> {
        let mut store = Store::new(linked.engine(), Meter::default());
        store.limiter(|meter| meter);
        store.set_fuel(FUEL)?;
        let instance = linked.instantiate(&mut store)?;
        let load = instance.get_typed_func(&mut store, "load")?;
        let call = instance.get_typed_func(&mut store, "call")?;
        Ok(Self { store, load, call })
    }

    pub(crate) fn load(&mut self, source: &str) -> wasmtime::Result<()> {
        self.ask(self.load, source.to_owned())?.map_err(Halt::Load)?;
        Ok(())
    }

    pub(crate) fn call(&mut self, arguments: &[Value]) -> wasmtime::Result<Outcome> {
        self.ask(self.call, Value::from(arguments).to_string())
    }

    pub(crate) fn fuel_used(&self) -> u64 {
        FUEL - self.store.get_fuel().unwrap_or_default()
    }

    /// The program shares an interpreter with the code that replies, so a reply is as untrusted as it is.
    fn ask(&mut self, export: Export, request: String) -> wasmtime::Result<Outcome> {
        let (reply,) = export.call(&mut self.store, (request,))?;
        self.store.data_mut().charge_output(reply.len())?;
        Ok(match serde_json::from_str(&reply) {
            Ok(Reply::Value(value)) => Ok(value),
            Ok(Reply::Error(error)) => Err(error),
            Err(error) => Err(format!("the result is not a plain value: {error}")),
        })
    }
}

/// Loads a language's interpreter on its first use. A failure is not kept, so the next run tries again.
fn linked(language: Language) -> Result<&'static InstancePre<Meter>, Fault> {
    static LINKED: [OnceLock<InstancePre<Meter>>; 2] = [const { OnceLock::new() }; 2];
    let (cell, code) = match language {
        Language::Python => (&LINKED[0], PYTHON),
        Language::JavaScript => (&LINKED[1], JAVASCRIPT),
    };
    if let Some(linked) = cell.get() {
        return Ok(linked);
    }
    let linked = link(code).map_err(Fault::new)?;
    Ok(cell.get_or_init(|| linked))
}

fn link(code: &'static [u8]) -> wasmtime::Result<InstancePre<Meter>> {
    let engine = Engine::new(&engine::config())?;
    #[expect(unsafe_code)]
    // SAFETY: the build script made these bytes with `precompile_component`, and they are part of this binary.
    let component = unsafe { Component::deserialize(&engine, code) }?;

    let mut linker = Linker::new(&engine);
    let mut host = linker.instance("trustmesh:sandbox/host")?;
    host.func_wrap("printed", |mut store: StoreContextMut<Meter>, (bytes,): (u32,)| {
        store.data_mut().charge_output(bytes as usize)
    })?;
    host.func_wrap("digest", |mut store: StoreContextMut<Meter>, (data,): (WasmList<u8>,)| {
        let cost = DIGEST_FUEL + DIGEST_FUEL_PER_BYTE * data.len() as u64;
        let left = store.get_fuel()?.checked_sub(cost).ok_or(Halt::Cpu)?;
        store.set_fuel(left)?;
        Ok((Sha256::digest(data.as_le_slice(&store)).to_vec(),))
    })?;
    linker.instantiate_pre(&component)
}
