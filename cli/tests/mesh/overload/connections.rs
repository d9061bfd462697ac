//! Too many connections, and those that ask for nothing.

use std::{process::Command, time::Duration};

use h2::client::SendRequest;
use tokio::{io::AsyncReadExt, net::TcpStream, task::JoinHandle, time::timeout};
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
            // One that has made a call may stay.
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

/// A plain HTTP/2 connection that answers pings, and the task that ends when it does.
async fn open(endpoint: &str) -> (SendRequest<Bytes>, JoinHandle<Result<(), h2::Error>>) {
    let socket = TcpStream::connect(endpoint.strip_prefix("http://").unwrap()).await.unwrap();
    let (sender, connection) = h2::client::handshake(socket).await.unwrap();
    (sender, tokio::spawn(connection))
}

async fn ask(sender: &SendRequest<Bytes>) {
    let request = http::Request::get("http://world/").body(()).unwrap();
    let (answer, _) = sender.clone().ready().await.unwrap().send_request(request, true).unwrap();
    answer.await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_connection_that_never_asks_is_closed_and_one_that_has_asked_is_kept() {
    let mesh = Mesh::start().await;
    let world = mesh.world("world = 'square'").await;
    // The oldest, so it would be the first to be closed.
    let (used, _) = open(&world.record.endpoint).await;
    ask(&used).await;

    let (_unused, closed) = open(&world.record.endpoint).await;
    let gateway = mesh.deployment.config(Service::Gateway).unwrap().listen;
    let (mut before_tls, mut heard) = (TcpStream::connect(gateway).await.unwrap(), Vec::new());
    let both = futures::future::join(closed, before_tls.read_to_end(&mut heard));
    assert!(timeout(Duration::from_secs(90), both).await.is_ok(), "a silent connection was never closed");
    ask(&used).await;
}
