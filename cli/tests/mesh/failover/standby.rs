//! The second ledger does no work while the first is up.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, tcp},
};
use trustmesh_protocol::Key;
use trustmesh_runtime::Service;

use crate::harness::*;

/// Passes connections on, and counts their bytes in both directions.
async fn meter(listener: TcpListener, to: SocketAddr, bytes: Arc<AtomicUsize>) {
    async fn pass(
        mut from: tcp::ReadHalf<'_>,
        mut to: tcp::WriteHalf<'_>,
        bytes: &AtomicUsize,
    ) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        while let read @ 1.. = from.read(&mut buffer).await? {
            bytes.fetch_add(read, SeqCst);
            to.write_all(&buffer[..read]).await?;
        }
        to.shutdown().await
    }
    while let Ok((mut client, _)) = listener.accept().await {
        let bytes = bytes.clone();
        tokio::spawn(async move {
            let mut server = TcpStream::connect(to).await?;
            let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
            tokio::try_join!(pass(from_client, to_server, &bytes), pass(from_server, to_client, &bytes))
        });
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn writes_and_feeds_move_to_the_standby_and_come_back() {
    let (listener, bytes) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<AtomicUsize>::default());
    let standby = format!(",https://{}", listener.local_addr().unwrap());
    let mut mesh = Mesh::start_with(|mesh| {
        for service in Service::ALL {
            let add = |config: &mut trustmesh_runtime::Config<_>| {
                config.peers.entry(Service::Ledger).and_modify(|url| url.push_str(&standby));
            };
            mesh.deployment.configure(service, add).unwrap();
        }
    })
    .await;
    let (_standby, url) = replica(&mesh, Service::Ledger, |_| {}).await;
    tokio::spawn(meter(listener, url.trim_start_matches("https://").parse().unwrap(), bytes.clone()));
    let issuer = mesh.issuer("craft").await;

    // How many times over a batch passes the standby: once as it is written, and once in scoring's feed.
    let passes = async || {
        let (subject, before) = (Key::generate().did(), bytes.load(SeqCst));
        let sign = |_| issuer.sign(attestation(subject, "craft", 0.9)).unwrap().bytes().clone();
        let batch: Vec<_> = (0..200).map(sign).collect();
        let size: usize = batch.iter().map(|receipt| receipt.len()).sum();
        issuer.append(batch).await.unwrap();
        issuer.reputation(&subject, "craft").await.unwrap();
        (bytes.load(SeqCst) - before) / size
    };
    mesh.take(Service::Ledger).unwrap().kill();
    assert!(passes().await >= 2);
    mesh.start_services(&[Service::Ledger]).await.unwrap();
    eventually("the standby is idle again", async || (passes().await == 0).then_some(())).await;
}
