//! What this machine needs for the steps that no design can leave out.

use std::{hint::black_box, os::unix::fs::FileExt, time::Instant};

use anyhow::Result;
use ed25519_dalek::{Signer, SigningKey};
use nix::sys::resource::{UsageWho, getrusage};
use serde_json::{Value, json};
use tonic::transport::{Endpoint, Server, server::TcpIncoming};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::meter::{Latencies, micros, rounded};

pub async fn measure() -> Result<Value> {
    let (verify_strict, hop) = (median(async || verify_strict()).await?, median(grpc_hop).await?);
    Ok(json!({ "verify_strict_us": verify_strict, "grpc_hop_us": hop, "fsync_ms": fsync().await? }))
}

/// Goals are multiples of these figures, so one disturbed run must not set them.
async fn median(run: impl AsyncFn() -> Result<f64>) -> Result<f64> {
    let mut figures = [0.0; 5];
    for figure in &mut figures {
        *figure = run().await?;
    }
    figures.sort_by(f64::total_cmp);
    Ok(figures[2])
}

fn verify_strict() -> Result<f64> {
    const RUNS: u32 = 5000;
    let (key, message) = (SigningKey::from_bytes(&rand::random()), [b'x'; 400]);
    let (public, signature, started) = (key.verifying_key(), key.sign(&message), Instant::now());
    (0..RUNS).try_for_each(|_| public.verify_strict(black_box(&message), &signature))?;
    Ok(rounded(micros(started.elapsed() / RUNS)))
}

/// The CPU of one unary call without TLS, at both ends, with 64 in flight.
async fn grpc_hop() -> Result<f64> {
    const CALLERS: u32 = 64;
    const CALLS: u32 = 400;
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse()?)?.with_nodelay(Some(true));
    let url = format!("http://{}", incoming.local_addr()?);
    let server = tokio::spawn(
        Server::builder().serve_with_incoming(tonic_health::server::health_reporter().1, incoming),
    );
    let client = HealthClient::new(Endpoint::from_shared(url)?.connect().await?);
    let cpu = || getrusage(UsageWho::RUSAGE_SELF).map(|used| used.user_time() + used.system_time());

    let before = cpu()?;
    let callers = (0..CALLERS).map(|_| {
        let mut client = client.clone();
        async move {
            for _ in 0..CALLS {
                client.check(HealthCheckRequest::default()).await?;
            }
            Ok(())
        }
    });
    super::fleet::side_by_side(callers).await?;
    server.abort();
    let used = cpu()? - before;
    Ok(rounded((used.tv_sec() as f64 * 1e6 + used.tv_usec() as f64) / f64::from(CALLERS * CALLS)))
}

/// In the folder where a fresh mesh keeps its database.
async fn fsync() -> Result<f64> {
    let file = &tempfile::tempfile()?;
    let write = |_| async move { Ok(file.write_all_at(&[1; 8192], 0).and_then(|()| file.sync_data())?) };
    Ok(Latencies::timing(100, write).await?.ms(0.5))
}
