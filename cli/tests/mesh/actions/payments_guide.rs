//! Runs the commands of `docs/payments-guide.md`, and holds each to the comment after it.

#[path = "../../../examples/payments/world.rs"]
mod world;

use std::{
    env,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use trustmesh_runtime::{Config, Process};

use crate::harness::*;

const GUIDE: &str = include_str!("../../../../docs/payments-guide.md");

/// `expect STATUS TEXT COMMAND...`
const EXPECT: &str = r#"expect() {
  wanted=$1; text=$2; shift 2; status=0
  output=$("$@" 2>&1) || status=$?
  case "$status $output" in "$wanted "*"$text"*) ;; *) echo "$*: wanted $wanted and $text, got $status: $output"; exit 1;; esac
}"#;

pub fn script(block: &str) -> String {
    let line = |line: &str| match (line.split_once("  # prints: "), line.split_once("  # exits 1: ")) {
        (Some((command, text)), _) => format!("expect 0 '{text}' {command}\n"),
        (_, Some((command, text))) => format!("expect 1 '{text}' {command}\n"),
        _ => format!("{line}\n"),
    };
    format!("{EXPECT}\n{}", block.lines().map(line).collect::<String>())
}

struct Dev(Child);

impl Dev {
    fn start(folder: &Path) -> Self {
        let mut dev = Self(
            Command::new(PROGRAM).arg("dev").current_dir(folder).stdout(Stdio::piped()).spawn().unwrap(),
        );
        let mut line = String::new();
        BufReader::new(dev.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.contains("is ready"), "{line:?}");
        dev
    }
}

impl Drop for Dev {
    fn drop(&mut self) {
        kill(Pid::from_raw(self.0.id() as i32), Signal::SIGINT).ok();
        self.0.wait().ok();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_payments_guide_works_as_written() {
    trustmesh_runtime::tls::install_provider();
    let folder = tempfile::tempdir().unwrap();
    let path = format!("{}:{}", Path::new(PROGRAM).parent().unwrap().display(), env::var("PATH").unwrap());
    let shell =
        |script: &str| run(Command::new("sh").args(["-ec", script]).env("PATH", &path).current_dir(&folder));
    let (mut _dev, mut _world) = (None, None);

    let blocks: Vec<_> =
        GUIDE.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(blocks.iter().any(|block| block.contains("approve yes")));
    for block in blocks {
        if block == "trustmesh dev\n" {
            _dev = Some(Dev::start(folder.path()));
        } else if let Some(name) = block.strip_prefix("cargo run --example payments -- ") {
            let (config, process) =
                (Config::load(&folder.path().join(name.trim())).unwrap(), Process::new().unwrap());
            let listen = config.listen;
            _world = Some(process.draining().drop_guard());
            tokio::spawn(
                process
                    .run(async |process| trustmesh_world_kit::start(process, config, world::Payments).await),
            );
            eventually("the world is up", async || {
                let live = shell("trustmesh world list --liveness live --key planner.pem").ok();
                std::net::TcpStream::connect(listen).ok().filter(|_| live.contains("payments"))
            })
            .await;
        } else {
            shell(&script(block)).ok();
        }
    }
}
