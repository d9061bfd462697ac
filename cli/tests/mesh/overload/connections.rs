//! Too many connections.

use std::process::Command;

use trustmesh::local::Child;
use trustmesh_runtime::Service;

use super::*;
use crate::harness::*;

/// The gateway's limit on open files.
const FILES: usize = 128;

#[tokio::test(flavor = "multi_thread")]
async fn connections_leave_room_for_other_addresses_and_descriptors_for_the_gateway() {
    let mut mesh = Mesh::start().await;
    mesh.take(Service::Gateway).unwrap().kill();
    let config = mesh.deployment.config(Service::Gateway).unwrap();
    let mut serve = Command::new("sh");
    serve.args(["-c", &format!("ulimit -n {FILES} && exec \"$@\""), "sh", PROGRAM]);
    serve.args(["serve", "gateway", "--stop-with-stdin", "--dir"]).arg(&config.folder);
    let mut gateway = Child::spawn(&mut serve, &mesh.deployment.path("logs/gateway.log")).unwrap();
    gateway.listening(config.listen).await.unwrap();
    let agent = reconnect(&mesh, &mesh.stranger(), |_| {}).await;

    let (address, mut held) = (|host| Ipv4Addr::new(127, 0, 0, host), Vec::new());
    for host in 2..12 {
        let before = held.len();
        while let Ok(channel) = connect_from(&mesh, address(host)).await {
            send(&channel, HEALTH, "none", futures::stream::iter([Bytes::from_static(&[0; 5])]))
                .await
                .unwrap();
            held.push(channel);
            assert!(held.len() <= FILES / 2 && held.len() - before <= FILES / 4, "nothing is turned away");
        }
        assert!(host > 4 || held.len() > before, "{before} connections have shut out a new address");
    }
    assert!(connect_from(&mesh, address(12)).await.is_err());
    // For this the gateway has to dial the world.
    agent.join("benchmark").await.unwrap();

    drop(held);
    eventually("there is room again", async || connect_from(&mesh, address(2)).await.ok()).await;
}
