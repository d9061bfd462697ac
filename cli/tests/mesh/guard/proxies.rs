//! A real nginx and a real Traefik, set up as `docs/guard-proxies.md` says, against an agent that misbehaves.

use super::{
    ambiguity::HEADS,
    guide::{Desk, PROXIES, blocks},
    shop::*,
};

/// The server's own stack refuses this version, before the guard sees the request.
const AS_IF_GRPC: &[(&str, &str)] =
    &[("content-type", "application/grpc"), ("x-trustmesh-protocol-version", "99.0")];

async fn behind(proxy: &str, sends_body: bool) {
    let mut shop = Shop::open().await;
    let modest = "[actions]\nread.severity = 'low'\npay.severity = 'low'".to_owned();
    shop.apply(&if sends_body { shop.full_policy() } else { modest }).await;
    shop.configure(&format!("front = 'forward-auth'\nproxy_sends_body = {sends_body}\n{ROUTES}"));
    let (guard, mut desk) = (shop.guard().await, Desk::new(&shop.mesh));
    (desk.addresses[0], desk.addresses[1]) = (shop.upstream.address, guard.address);
    desk.follow(&blocks(PROXIES, &[proxy])).await;
    let agent = shop.agent(desk.addresses[2]).await;

    agent.pay("a", "").await.ok();
    let got = shop.upstream.last();
    assert_eq!(got.body(), r#"{"amount":50}"#);
    assert_eq!(got.headers()["x-trustmesh-agent"], agent.client.did().to_string());
    assert_eq!(got.headers()["idempotency-key"], got.headers()["x-trustmesh-decision"]);
    assert!(!got.headers().contains_key("authorization"));
    agent.pay("a", "").await.refused(409, "GRANT_REDEEMED");
    agent.send("GET /invoices/7", &[("connection", "x-trustmesh-agent")], "").await.ok();
    assert_eq!(shop.upstream.last().headers()["x-trustmesh-agent"], agent.client.did().to_string());

    let decoys = [("x-forwarded-uri", "/invoices/7"), ("x-forwarded-method", "GET")];
    agent.send("DELETE /admin", &decoys, "").await.refused(403, "ACTION_UNKNOWN");
    assert!(agent.get("/invoices/export").await.json()["decision"].is_string());
    Agent { token: "none".to_owned(), ..agent.clone() }
        .get("/invoices/7")
        .await
        .refused(401, "UNAUTHENTICATED");
    assert!(agent.send("DELETE /admin", AS_IF_GRPC, "").await.status >= 400);
    if sends_body {
        agent.send("POST /payments", &[JSON], r#"{"amount":101}"#).await.refused(403, "PARAMETER_OVER_LIMIT");
    }
    assert_eq!(shop.upstream.count(), 2);

    agent.send("GET /invoices/7", &[("connection", "upgrade"), ("upgrade", "websocket")], "").await.ok();
    assert!(!shop.upstream.last().headers().contains_key("upgrade"));
    assert_eq!(agent.send("GET /invoices/7", &[("x-test", "hang-up")], "").await.status, 502);
    assert_eq!(shop.upstream.count(), 4);

    // Traefik tidies some of these before it asks. The upstream must then get the tidied one, which the guard passes.
    let direct = Agent { at: guard.address, ..agent.clone() };
    for (line, headers, body, _) in HEADS {
        let calls = shop.upstream.count();
        if agent.send(line, headers, body).await.status == 200 {
            let got = shop.upstream.last();
            assert!(headers.is_empty(), "{headers:?}");
            let (method, uri) = (got.method().as_str(), &got.uri().to_string());
            direct.send("GET /", &[("x-forwarded-method", method), ("x-forwarded-uri", uri)], "").await.ok();
        } else {
            assert_eq!(shop.upstream.count(), calls, "{line}");
        }
    }

    let calls = shop.upstream.count();
    shop.mesh.stop_services();
    agent.get("/invoices/7").await.refused(503, "UNAVAILABLE");
    guard.process.kill();
    assert!(agent.get("/invoices/7").await.status >= 500);
    assert_eq!(shop.upstream.count(), calls);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_proxy_that_asks_is_never_refused_with_a_status_that_allows() {
    let shop = Shop::open().await;
    for front in ["forward-auth", "envoy"] {
        shop.configure(&format!("front = '{front}'\n{ROUTES}"));
        let guard = shop.guard().await;
        let agent = shop.agent(guard.address).await;
        for (line, headers) in
            [("GET /", AS_IF_GRPC), ("POST /.guard", AS_IF_GRPC), ("GET /", &AS_IF_GRPC[..1])]
        {
            let answer = agent.send(line, headers, "").await;
            assert!(answer.status >= 400, "{front} {line} {headers:?}: {answer:?}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nginx"]
async fn behind_nginx_the_upstream_gets_only_what_was_checked() {
    behind("nginx", false).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs traefik"]
async fn behind_traefik_the_upstream_gets_only_what_was_checked() {
    behind("Traefik", true).await;
}
