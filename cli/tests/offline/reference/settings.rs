//! The index of settings and policy keys. Each key must stand on the page that the index sends its reader to.

use std::fs;

use serde::de::DeserializeOwned;
use trustmesh_protocol::{documents::Policy, toml_file};
use trustmesh_runtime::{Config, NoSettings};

use super::{docs, keep_current};
use crate::Desk;

/// Every table refuses an unknown key with a list of those that it knows.
const UNKNOWN_KEY: &str = "'?' = 0";

/// Gives the error for a file's text.
type Reader = fn(&str) -> String;

fn read<T: DeserializeOwned>(text: &str) -> String {
    toml_file::parse::<T>(text.as_bytes()).err().unwrap().message
}

fn read_mesh_file(text: &str) -> String {
    let desk = Desk::new();
    desk.write("mesh.toml", text);
    desk.run("apply mesh.toml").err
}

/// Each file, the page that documents it, its reader, and its tables.
const FILES: &[(&str, &str, Reader, &[&str])] = &[
    (
        "a policy",
        "policies.md",
        read::<Policy>,
        &["", "[join]", "[actions.NAME]", "[actions.NAME.limits.NAME]"],
    ),
    (
        "`mesh.toml`",
        "mesh-file.md",
        read_mesh_file,
        &["[worlds.name]", "[issuers.name]", "[agents.name]", "[[agents.name.attestors]]"],
    ),
    ("every `config.toml`", "running.md", read::<Config<NoSettings>>, &[""]),
    ("the gateway's", "running.md", read::<Config<trustmesh_gateway::Settings>>, &["[settings]"]),
    ("the ledger's", "running.md", read::<Config<trustmesh_ledger::Settings>>, &["[settings]"]),
    ("the registry's", "running.md", read::<Config<trustmesh_registry::Settings>>, &["[settings]"]),
    ("a world's", "running.md", read::<Config<trustmesh_world_kit::Settings>>, &["[settings]"]),
    ("a world's", "worlds.md", read::<Config<trustmesh_world_kit::Settings>>, &["[settings.record]"]),
    ("`guard.toml`", "guard-reference.md", read::<trustmesh_guard::Settings>, &["", "[routes.NAME]"]),
];

/// Whether a page has a key in backticks: alone, marked as optional, or in a table's name.
fn documents(page: &str, key: &str) -> bool {
    let mut code = page.split('`').skip(1).step_by(2);
    code.any(|code| match code.strip_prefix('[') {
        Some(table) => table.split(['[', '.', ']']).any(|part| part == key),
        None => code.trim_end_matches('?') == key,
    })
}

#[test]
fn every_key_is_on_its_page_and_the_index_is_current() {
    let (mut rows, mut missing) = (String::new(), Vec::new());
    for (file, page, read, tables) in FILES {
        let text = fs::read_to_string(docs().join(page)).unwrap().replace("```", "");
        for table in *tables {
            let error = read(&format!("{table}\n{UNKNOWN_KEY}"));
            let (_, known) = error.split_once("unknown field `?`, expected").expect(&error);
            let keys: Vec<_> = known.split('`').skip(1).step_by(2).collect();
            missing
                .extend(keys.iter().filter(|key| !documents(&text, key)).map(|key| format!("{page}: {key}")));
            let table = if table.is_empty() { String::new() } else { format!("`{table}`") };
            rows += &format!("| {file} | {table} | `{}` | [{page}](../{page}) |\n", keys.join("`, `"));
        }
    }
    let text = format!(
        "# Settings and policy keys\n\nThe keys of each TOML file that people edit, and the page that says what it means. An unknown key is \
         refused, with its line.\nThe environment variables of commands are with [their options](commands.md), and those of \
         services in [running.md](../running.md) and [monitoring.md](../monitoring.md).\n\n| file | table | keys | page |\n| --- | --- | --- | --- |\n{rows}"
    );
    keep_current("settings.md", &text);
    assert!(missing.is_empty(), "these keys are not documented: {missing:#?}");
}
