//! Keys are free, and however many calls they hold open, other agents still get through.

use std::io;

use axum::body::Body;
use bytes::Bytes;
use futures::{
    FutureExt, StreamExt,
    stream::{self, FuturesUnordered},
};
use http_body_util::BodyExt;
use hyper_util::{
    client::legacy::{Client, ResponseFuture, connect::HttpConnector},
    rt::TokioExecutor,
};
use tokio::sync::oneshot;

use super::{mcp, shop::*};
use crate::harness::*;

const CALLS_EACH: usize = 256;
const LOBBY: usize = 512;

/// One connection for all of its calls, so that a crowd takes few descriptors.
fn connection() -> Client<HttpConnector, Body> {
    Client::builder(TokioExecutor::new()).http2_only(true).build_http()
}

fn pay(over: &Client<HttpConnector, Body>, agent: &Agent, body: Body) -> ResponseFuture {
    over.request(agent.request("POST /payments", &[JSON], body))
}

#[tokio::test(flavor = "multi_thread")]
async fn bodies_that_never_come_make_way_for_other_calls_whether_or_not_their_keys_have_joined() {
    let (shop, guard) = Shop::guarded().await;
    for joined in [false, true] {
        let (mut crowd, honest) = (Vec::new(), shop.agent(guard.address).await);
        for _ in 0..3 {
            let agent = shop.agent(guard.address).await;
            if joined {
                agent.get("/invoices/7").await.ok();
            }
            crowd.push(agent);
        }
        // A slow call of an agent of the other kind, which is older than all of the crowd's.
        let other = shop.agent(guard.address).await;
        if !joined {
            other.get("/invoices/7").await.ok();
        }
        let ((finish, rest), link) = (oneshot::channel::<&'static str>(), connection());
        let slow = tokio::spawn(pay(&link, &other, Body::from_stream(stream::once(rest))));

        let never = || Body::from_stream(stream::pending::<io::Result<Bytes>>());
        let calls = crowd.iter().cycle().take(LOBBY + 100).map(|agent| pay(&link, agent, never()));
        let mut stalled: FuturesUnordered<_> = calls.collect();
        for _ in 0..100 {
            assert_eq!(stalled.next().await.unwrap().unwrap().status(), 429);
        }
        honest.pay("as a stranger", "").await.ok();
        honest.pay("as a known agent", "").await.ok();
        finish.send(r#"{"amount":1}"#).unwrap();
        assert_eq!(slow.await.unwrap().unwrap().status(), 200);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_oldest_stream_of_a_stranger_makes_way_for_a_newer_one() {
    let (shop, guard, _) = mcp::guarded().await;
    let (link, mut streams) = (connection(), Vec::new());
    for count in [CALLS_EACH, LOBBY - CALLS_EACH, 10] {
        let stranger = shop.agent(guard.address).await;
        for _ in 0..count {
            let listen = stranger.request("GET /mcp", &[("x-test", "stream")], Body::empty());
            let opened = link.request(listen).await.unwrap();
            assert_eq!(opened.status(), 200);
            streams.push(opened.into_body());
        }
    }
    eventually("the oldest stream is cut", async || streams[0].frame().now_or_never()??.err()).await;
}
