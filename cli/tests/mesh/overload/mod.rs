//! More than the mesh will take: packages past a limit, slow senders, too many calls or connections; and `trustmesh soak`.

mod bodies;
mod connections;
mod shedding;
mod soak;

use std::{convert::Infallible, future::poll_fn, net::Ipv4Addr};

use bytes::Bytes;
use futures::{Stream, StreamExt};
use tonic::{
    Code, Status,
    body::Body,
    client::GrpcService,
    transport::{self, Certificate, Channel, ClientTlsConfig},
};
use trustmesh_api::status;
use trustmesh_protocol::Reason;

use crate::harness::Mesh;

const HEALTH: &str = "/grpc.health.v1.Health/Check";

/// A new connection to the gateway, from one of the loopback addresses.
async fn connect_from(mesh: &Mesh, address: Ipv4Addr) -> Result<Channel, transport::Error> {
    let options = mesh.deployment.client_options().unwrap();
    let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(options.authority.unwrap()));
    let endpoint = Channel::from_shared(options.url).unwrap().tls_config(tls).unwrap();
    endpoint.local_address(Some(address.into())).connect().await
}

/// Sends a request's body as its pieces come, and gives the refusal if there is one.
async fn send(
    channel: &Channel,
    rpc: &str,
    token: &str,
    pieces: impl Stream<Item = Bytes> + Send + 'static,
) -> Result<(), Status> {
    let body = Body::new(axum::body::Body::from_stream(pieces.map(Ok::<_, Infallible>)));
    let request = http::Request::post(rpc).header("content-type", "application/grpc");
    let request = request.header("authorization", format!("Bearer {token}")).body(body).unwrap();
    let mut channel = channel.clone();
    poll_fn(|context| channel.poll_ready(context)).await.unwrap();
    let response = channel.call(request).await.unwrap();
    Status::from_header_map(response.headers()).filter(|it| it.code() != Code::Ok).map_or(Ok(()), Err)
}

#[track_caller]
fn assert_shed(answer: Result<(), Status>) {
    let shed = answer.unwrap_err();
    assert_eq!(
        (shed.code(), status::refusal(&shed).reason),
        (Code::ResourceExhausted, Reason::Overloaded),
        "{shed}"
    );
    assert!(status::retry_delay(&shed).is_some_and(|delay| !delay.is_zero()), "{shed}");
}
