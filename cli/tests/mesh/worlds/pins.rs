//! A gateway that names another mesh than the one that is meant gets no login.

use std::{fs, process::Command};

use trustmesh_protocol::{Refusal, note::VerifierKey};
use trustmesh_runtime::Config;
use trustmesh_sdk::Options;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn no_client_logs_in_at_a_gateway_that_names_another_mesh() {
    // To a client that means `away`, this mesh's gateway is just what a relay at `away` would show.
    let mesh = Mesh::start().await;
    let away = VerifierKey::new("away.example", Key::generate().did()).unwrap();
    let options = Options { log_key: Some(away.clone()), ..mesh.deployment.client_options().unwrap() };
    assert_eq!(reason(Client::connect(options.clone(), Key::generate()).await), Reason::MeshMismatch);

    let mut world = Config::load(&mesh.deployment.path(Service::BenchmarkWorld.name())).unwrap();
    world.log_key = away.clone();
    let refused = trustmesh_world_kit::connect(&world).await.unwrap_err();
    assert_eq!(refused.downcast::<Refusal>().unwrap().reason, Reason::MeshMismatch);

    let (home, folder) = (mesh.deployment.path(""), mesh.deployment.path("away"));
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("log.vkey"), format!("\u{feff}{away}\r\n")).unwrap();
    for file in ["client.toml", "ca.pem"] {
        fs::copy(home.join(file), folder.join(file)).unwrap();
    }
    let ask = |line: &str, pin: Option<&str>| {
        let mut command = Command::new(PROGRAM);
        command.args(line.split(' ')).args(["--key", "admin.pem", "--json"]).current_dir(&home);
        run(command.envs(pin.map(|file| ("TRUSTMESH_LOG_KEY", file))))
    };
    let gateway = format!("--gateway {} --ca ca.pem", options.url);
    for (line, pin) in [
        ("token --data away".to_owned(), None),
        (format!("token {gateway} --log-key away/log.vkey"), None),
        (format!("token {gateway}"), Some("away/log.vkey")),
        (format!("audit {gateway} --log-key away/log.vkey"), None),
        (format!("witness sign seen {gateway} --log-key away/log.vkey"), None),
        (format!("mirror away {gateway}"), None),
    ] {
        let ran = ask(&line, pin);
        assert!(
            ran.status == 1 && ran.stdout.contains("MESH_MISMATCH") && ran.stdout.contains("is pinned"),
            "{line}: {ran:?}"
        );
    }
    ask(&format!("token {gateway}"), None).ok();
    ask("token --data away --log-key log.vkey", None).ok();
    ask(&format!("peer add away/log.vkey {gateway}"), Some("log.vkey")).ok();
}
