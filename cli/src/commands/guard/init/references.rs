//! The files of an OpenAPI description, and the `$ref`s in and between them.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};
use trustmesh_protocol::{json, refusal};

use crate::files;

/// References that may lead one to the next. Only a circle has more.
const MAX_HOPS: usize = 32;

/// A part of the description, with the file that its references are relative to.
#[derive(Clone)]
pub struct Node {
    pub value: Value,
    file: PathBuf,
}

impl Node {
    /// A value that stands inside this one.
    pub fn inner(&self, value: &Value) -> Self {
        Self { value: value.clone(), file: self.file.clone() }
    }

    /// The items of the array under a key.
    pub fn items(&self, key: &str) -> Vec<Self> {
        self.value[key].as_array().into_iter().flatten().map(|item| self.inner(item)).collect()
    }

    /// The members of the object under a key.
    pub fn members(&self, key: &str) -> Vec<(String, Self)> {
        let members = self.value[key].as_object().into_iter().flatten();
        members.map(|(name, value)| (name.clone(), self.inner(value))).collect()
    }
}

/// The files that have been read.
#[derive(Default)]
pub struct Description(HashMap<PathBuf, Value>);

impl Description {
    /// What stands in a file at a JSON Pointer.
    pub fn read(&mut self, file: &Path, pointer: &str) -> Result<Node> {
        if !self.0.contains_key(file) {
            self.0.insert(file.to_owned(), files::parse(file, parse)?);
        }
        let value = self.0[file].pointer(pointer).context("it leads nowhere")?;
        Ok(Node { value: value.clone(), file: file.to_owned() })
    }

    /// What a node stands for: itself, or the end of its `$ref`. Keys beside a `$ref` fill in what its target lacks.
    pub fn follow(&mut self, mut node: Node) -> Result<Node> {
        for _ in 0..MAX_HOPS {
            let Some(Value::String(reference)) = node.value.as_object_mut().and_then(|it| it.remove("$ref"))
            else {
                return Ok(node);
            };
            let mut target =
                self.target(&node.file, &reference).with_context(|| format!("$ref {reference:?}"))?;
            if let (Value::Object(beside), Value::Object(target)) = (node.value, &mut target.value) {
                beside.into_iter().for_each(|(key, value)| _ = target.entry(key).or_insert(value));
            }
            node = target;
        }
        bail!("its $ref leads in a circle")
    }

    fn target(&mut self, from: &Path, reference: &str) -> Result<Node> {
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        ensure!(!file.contains("://"), "URLs are not fetched; bundle the description first");
        let [file, pointer] = [file, pointer].map(|part| percent_decode_str(part).decode_utf8_lossy());
        if file.is_empty() {
            return self.read(from, &pointer);
        }
        let file = from.with_file_name("").join(&*file);
        ensure!(file.is_file(), "there is no file {}", file.display());
        self.read(&file, &pointer)
    }
}

/// As lenient as the tools that descriptions are written for: a repeated key keeps its last value, and `no` is a word.
fn parse(file: &[u8]) -> trustmesh_protocol::Result<Value> {
    let text = json::decode(file)?;
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map_err(|error| refusal!(JsonInvalid, "{error}"));
    }
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| refusal!(ArgumentInvalid, "not YAML: {error}"))
}
