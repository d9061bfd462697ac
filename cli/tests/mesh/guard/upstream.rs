//! A server that keeps every request it gets, and misbehaves as the header `x-test` says.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{StatusCode, header::CONTENT_TYPE};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Semaphore};

pub struct Upstream {
    pub address: SocketAddr,
    seen: Mutex<Vec<http::Request<Bytes>>>,
    /// An answer that is held waits for a permit.
    pub release: Semaphore,
}

impl Upstream {
    pub async fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, release) = (listener.local_addr().unwrap(), Semaphore::new(0));
        let upstream = Arc::new(Self { address, seen: Mutex::default(), release });
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(answer).with_state(upstream.clone())).into_future(),
        );
        upstream
    }

    pub fn count(&self) -> usize {
        self.seen.lock().len()
    }

    pub fn last(&self) -> http::Request<Bytes> {
        self.seen.lock().last().unwrap().clone()
    }
}

async fn answer(State(upstream): State<Arc<Upstream>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let test = head.headers.get("x-test").map_or("", |it| it.to_str().unwrap()).to_owned();
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();
    let nth = {
        let mut seen = upstream.seen.lock();
        seen.push(http::Request::from_parts(head, body));
        seen.len()
    };
    let result = json!({ "content": [], "nth": nth, "isError": test == "tool-error" });
    let result = json!({ "jsonrpc": "2.0", "id": message["id"], "result": result });
    let released = async move { upstream.release.acquire().await.unwrap().forget() };
    match &*test {
        "hold" => released.await,
        "hang-up" => std::panic::resume_unwind(Box::new(())),
        "session" => return ([("mcp-session-id", format!("s.{nth}"))], axum::Json(result)).into_response(),
        "large" => return vec![b'x'; 2 << 20].into_response(),
        "break-off" => {
            let broken = stream::once(released).map(|()| Err(std::io::ErrorKind::BrokenPipe));
            return Body::from_stream(
                stream::iter([Ok("half")]).chain(broken).map(|it| it.map_err(std::io::Error::from)),
            )
            .into_response();
        }
        "stream" => {
            let progress =
                "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\"}\r\n\r\n".to_owned();
            let last =
                stream::once(released).map(move |()| format!("event: message\r\ndata: {result}\r\n\r\n"));
            let events = stream::iter([progress]).chain(last).map(std::io::Result::Ok);
            return ([(CONTENT_TYPE, "text/event-stream")], Body::from_stream(events)).into_response();
        }
        _ => {}
    }
    let status = test.parse().unwrap_or(StatusCode::OK);
    (status, axum::Json(if message["jsonrpc"].is_null() { json!({ "nth": nth }) } else { result }))
        .into_response()
}
