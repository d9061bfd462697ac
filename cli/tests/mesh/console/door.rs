//! Only the console's own pages, opened with its secret, read it or sign with it.

use reqwest::StatusCode;
use serde_json::json;
use trustmesh_protocol::{Digest, Key, Reason};

use super::fixtures::*;
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn only_its_own_page_approves_and_only_what_it_showed() {
    let mesh = Mesh::start().await;
    let shop = Shop::open(&mesh).await;
    let (console, other) = (Console::of(&mesh, &shop.approver, &[]), Console::of(&mesh, &shop.approver, &[]));
    assert!(console.url.starts_with("http://127.0.0.1:"));
    let inbox = console.get("approvals").send().await.unwrap();
    let header = |name: &str| inbox.headers().get(name).map_or("", |value| value.to_str().unwrap());
    let policy = header("content-security-policy");
    assert!(policy.starts_with("default-src 'none';") && policy.contains("frame-ancestors 'none'"));
    assert_eq!(
        ["referrer-policy", "cache-control", "set-cookie"].map(header),
        ["same-origin", "no-store", ""]
    );
    let inbox = inbox.text().await.unwrap();
    says(&inbox, &["refund in shop", "&quot;amount&quot; 5"]);

    let (origin, yes) = (console.origin(), format!("{}&approved=true", hidden_fields(&inbox)));
    let rebound = origin.replace("http://127.0.0.1", "rebound.example");
    let others_secret = other.url.replace(other.origin(), origin);
    for (what, request) in [
        ("no secret", console.http.get(origin)),
        ("a part of the secret", console.http.get(format!("{}/", &console.url[..console.url.len() - 2]))),
        ("another run's secret", console.http.get(&others_secret)),
        (
            "another run's secret",
            console.http.post(format!("{others_secret}approvals")).header("origin", origin),
        ),
        ("a rebound name", console.get("approvals").header("host", &rebound)),
        ("a name that starts like ours", console.get("").header("host", "localhost.rebound.example")),
        (
            "a rebound name",
            console
                .post("approvals", &yes)
                .header("host", &rebound)
                .header("origin", format!("http://{rebound}")),
        ),
        ("another port", console.get("approvals").header("origin", other.origin())),
        ("another port", console.post("approvals", &yes).header("origin", other.origin())),
        ("a sandboxed frame", console.post("approvals", &yes).header("origin", "null")),
        ("no origin", console.post("approvals", &yes)),
    ] {
        let (status, text) = send(request).await;
        assert!(status == StatusCode::FORBIDDEN && !text.contains("did:key"), "{what}: {status} {text}");
    }
    console.page(&format!("approvals?{yes}")).await;

    let digest = |params: &str| Digest::of([params]).to_string();
    for (shown, other) in [
        (digest(r#"{"amount":5}"#), digest(r#"{"amount":6}"#)),
        (shop.steady.did().to_string(), Key::generate().did().to_string()),
    ] {
        let (status, html) = console.submit("approvals", &yes.replace(&shown, &other)).await;
        assert_eq!(status, StatusCode::CONFLICT);
        says(&html, &["nothing was signed"]);
    }
    let ask = async |id: &str| shop.steady.act_as(id, "shop", "refund", &json!({ "amount": 5 })).await;
    assert_eq!(reason(ask("refund").await), Reason::ApprovalPending);

    // The very form that was turned away above.
    says(&console.submit("approvals", &yes).await.1, &["Approved decision"]);
    shop.steady.await_approval("refund", "shop").await.unwrap();
    assert_eq!(ask("refund").await.unwrap().result["params"], json!({ "amount": 5 }));
    assert_eq!(console.submit("approvals", &yes).await.0, StatusCode::NOT_FOUND);

    assert_eq!(reason(ask("second").await), Reason::ApprovalPending);
    let no = format!("{}&approved=false", hidden_fields(&console.page("approvals").await));
    says(&console.submit("approvals", &no).await.1, &["Refused decision"]);
    assert_eq!(reason(shop.steady.await_approval("second", "shop").await), Reason::ApprovalRefused);

    assert_eq!(reason(ask("corrupted").await), Reason::ApprovalPending);
    let corrupt = sqlx::query("UPDATE admission.inbox SET params = '{\"amount\":1}'");
    corrupt.execute(&mut mesh.sql().await).await.unwrap();
    let inbox = console.page("approvals").await;
    says(&inbox, &["GRANT_MISMATCH"]);
    assert!(!inbox.contains("<form"), "parameters that were not decided on are offered for a yes");
}
