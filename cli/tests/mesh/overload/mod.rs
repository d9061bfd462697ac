//! More than the mesh will take: packages past a limit, slow senders, too many calls; and `trustmesh soak`.

mod bodies;
mod shedding;
mod soak;

use std::{convert::Infallible, future::poll_fn};

use bytes::Bytes;
use futures::{Stream, StreamExt};
use tonic::{Code, Status, body::Body, client::GrpcService, transport::Channel};
use trustmesh_api::status;
use trustmesh_protocol::Reason;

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
