//! Runs the commands of `docs/guard.md`, and holds each to the comment after it.

use std::{
    env,
    net::{SocketAddr, TcpStream},
    os::unix::fs::symlink,
    path::Path,
    process::{Child, Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;
use trustmesh::local::free_address;

use crate::{actions::payments_guide::script, harness::*};

const GUIDE: &str = include_str!("../../../../docs/guard.md");
pub const PROXIES: &str = include_str!("../../../../docs/guard-proxies.md");
/// The addresses in the docs, and the commands that keep a terminal and listen at each.
const SERVERS: [(&str, &[&str]); 3] =
    [("8000", &["python3 "]), ("8080", &["trustmesh guard run "]), ("8090", &["nginx ", "traefik "])];

/// The shell blocks under these headings.
pub fn blocks<'a>(page: &'a str, headings: &[&str]) -> Vec<&'a str> {
    let section =
        |heading| page.split_once(&format!("\n## {heading}\n")).unwrap().1.split("\n## ").next().unwrap();
    let blocks = headings.iter().map(section).flat_map(|section| section.split("```sh\n").skip(1));
    blocks.map(|rest| rest.split_once("```").unwrap().0).collect()
}

/// A new user's folder and terminals.
pub struct Desk {
    servers: Vec<Child>,
    exports: String,
    /// What stands in for the API's, the guard's and the proxy's address.
    pub addresses: [SocketAddr; 3],
    folder: TempDir,
}

impl Desk {
    pub fn new(mesh: &Mesh) -> Self {
        let folder = tempfile::tempdir().unwrap();
        symlink(mesh.deployment.path(""), folder.path().join(".trustmesh")).unwrap();
        Self {
            servers: Vec::new(),
            exports: String::new(),
            addresses: [(); 3].map(|()| free_address()),
            folder,
        }
    }

    pub async fn follow(&mut self, blocks: &[&str]) {
        for block in blocks.iter().filter(|block| **block != "trustmesh dev\n") {
            let servers = SERVERS.into_iter().zip(self.addresses);
            let block = servers.clone().fold(block.to_string(), |block, ((port, _), address)| {
                block.replace(&format!("127.0.0.1:{port}"), &address.to_string())
            });
            let starts = |commands: &[&str]| commands.iter().any(|command| block.starts_with(command));
            match servers.into_iter().find(|((_, commands), _)| starts(commands)) {
                Some((_, address)) => self.serve(&block, address).await,
                None => {
                    run(&mut self.shell(&script(&block))).ok();
                    self.exports
                        .extend(block.split_inclusive('\n').filter(|line| line.starts_with("export ")));
                }
            }
        }
    }

    async fn serve(&mut self, command: &str, address: SocketAddr) {
        self.servers.push(self.shell(&format!("exec {command}")).stdout(Stdio::null()).spawn().unwrap());
        eventually(command, async || {
            assert_eq!(self.servers.last_mut().unwrap().try_wait().unwrap(), None, "{command}");
            TcpStream::connect(address).ok()
        })
        .await;
        // Traefik listens before it has read its routes.
        let routed =
            async || (reqwest::get(format!("http://{address}/")).await.ok()?.status() != 404).then_some(());
        if command.starts_with("traefik ") {
            eventually("Traefik has its routes", routed).await;
        }
    }

    fn shell(&self, script: &str) -> Command {
        let path =
            format!("{}:{}", Path::new(PROGRAM).parent().unwrap().display(), env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{}{script}", self.exports)]).env("PATH", path).current_dir(&self.folder);
        shell
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        for server in
            self.servers.iter_mut().rev().filter_map(|it| matches!(it.try_wait(), Ok(None)).then_some(it))
        {
            kill(Pid::from_raw(server.id() as i32), Signal::SIGTERM).ok();
            server.wait().ok();
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs curl"]
async fn the_guard_guide_works_as_written() {
    let mesh = Mesh::start().await;
    let all =
        blocks(GUIDE, &["An API to guard", "Make it a world", "Run the guard", "Watch", "Retry", "Enforce"]);
    assert_eq!(all.len(), GUIDE.matches("```sh\n").count());
    Desk::new(&mesh).follow(&all).await;
}

async fn behind(proxy: &str) {
    let mesh = Mesh::start().await;
    let steps = [
        blocks(GUIDE, &["An API to guard", "Make it a world"]),
        blocks(PROXIES, &["Forward-auth", proxy]),
        blocks(GUIDE, &["Watch", "Enforce"]),
    ];
    Desk::new(&mesh).follow(&steps.concat()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nginx and curl"]
async fn the_guard_guide_works_behind_nginx() {
    behind("nginx").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs traefik and curl"]
async fn the_guard_guide_works_behind_traefik() {
    behind("Traefik").await;
}
