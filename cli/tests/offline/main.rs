//! The commands that need no mesh, through the real binary.

#![allow(clippy::unwrap_used)]

mod canon;
mod completions;
mod conformance;
mod judge;
mod links;
mod reference;
mod score;
mod verify;

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

fn docs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs")
}

/// An empty folder in which commands run.
struct Desk(TempDir);

#[derive(Debug)]
struct Answer {
    status: i32,
    out: String,
    err: String,
}

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("stdin", "");
        desk
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }

    /// Runs a command line, split at its spaces, with the file `stdin` as its standard input.
    fn run(&self, line: &str) -> Answer {
        let output = Command::new(env!("CARGO_BIN_EXE_trustmesh"))
            .args(line.split_whitespace())
            .current_dir(self.0.path())
            .stdin(File::open(self.0.path().join("stdin")).unwrap())
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Answer { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// The JSON of a command that must exit with `status`.
    #[track_caller]
    fn json(&self, line: &str, status: i32) -> Value {
        let answer = self.run(&format!("{line} --json"));
        assert_eq!(answer.status, status, "{line}: {answer:?}");
        serde_json::from_str(&answer.out).unwrap()
    }
}

#[test]
fn an_unreadable_path_exits_with_2_and_is_named() {
    for command in ["canon", "conformance", "judge fizzbuzz", "score", "verify", "verify stdin --log-key"] {
        let answer = Desk::new().run(&format!("{command} missing.py"));
        assert!(answer.status == 2 && answer.err.contains("missing.py"), "{answer:?}");
    }
}
