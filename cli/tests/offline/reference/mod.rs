//! `docs/reference/`, which is made from the commands, the contracts and the types of the settings.

mod commands;
mod contracts;
mod settings;

use std::{env, fs};

use crate::docs;

const REWRITE: &str = "UPDATE_REFERENCE=1 cargo test --workspace --test offline reference";

/// Fails if a page is not this text, or with `UPDATE_REFERENCE` makes it so.
#[track_caller]
fn keep_current(page: &str, text: &str) {
    let path = docs().join("reference").join(page);
    let text = format!("<!-- Generated. To write it again: {REWRITE} -->\n\n{text}");
    if env::var_os("UPDATE_REFERENCE").is_some() {
        fs::write(&path, &text).unwrap();
    }
    let found = fs::read_to_string(path).unwrap_or_default();
    let first = text.lines().zip(found.lines()).find(|(made, found)| made != found);
    assert!(found == text, "docs/reference/{page} is stale; run `{REWRITE}`\n{first:#?}");
}

/// Text on one line, fit for a table's cell too.
fn line(text: impl ToString) -> String {
    text.to_string().split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}
