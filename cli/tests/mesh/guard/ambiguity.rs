//! What the guard checks is what the upstream gets.

use super::shop::*;
use crate::actions::bank;

const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");
const SMALL: &str = r#"{"amount":1}"#;

/// Requests, each with a word of its refusal.
pub type Cases =
    &'static [(&'static str, &'static [(&'static str, &'static str)], &'static str, &'static str)];

/// What is wrong with these shows in their heads, so every front refuses them.
pub const HEADS: Cases = &[
    ("GET /invoices/7/../export", &[], "", "dot segment"),
    ("GET /invoices/..", &[], "", "dot segment"),
    ("GET /invoices/%2e%2E", &[], "", "dot segment"),
    ("GET /invoices/./7", &[], "", "dot segment"),
    ("GET /invoices/..;", &[], "", "segment"),
    ("GET /invoices/export;x", &[], "", "segment"),
    ("GET /invoices/..%2fadmin", &[], "", "segment"),
    ("GET /invoices/..%5Cadmin", &[], "", "segment"),
    ("GET /invoices/%252e%252e", &[], "", "segment"),
    ("GET /invoices/export%20", &[], "", "segment"),
    ("GET /invoices/%c0%ae", &[], "", "UTF-8"),
    ("GET //invoices/7", &[], "", "empty segment"),
    ("GET /invoices/EXPORT", &[], "", "another operation"),
    ("GET /invoices/export.json", &[], "", "another operation"),
    ("GET /invoices/%65xport", &[], "", "another operation"),
    ("GET /invoices/7?a=1&a=2", &[], "", "twice"),
    ("GET /invoices/7?a=1&%61=2", &[], "", "twice"),
    ("GET /invoices/7?a=1&A=2", &[], "", "one name"),
    ("GET /invoices/7?a=1&a%5B%5D=2", &[], "", "one name"),
    ("GET /invoices/7?a%5B0%5D=1&a=2", &[], "", "one name"),
    ("GET /invoices/7?a_b=1&a.b=2", &[], "", "one name"),
    ("GET /invoices/7?a=1&%5Ba%5D=2", &[], "", "bracket"),
    ("GET /invoices/7?a=1;a=2", &[], "", "`;`"),
    ("GET /invoices/7?a=%zz", &[], "", "percent-encoded"),
    ("GET /invoices/7?id=8", &[], "", "twice"),
    ("GET /invoices/7?_method=DELETE", &[], "", "override"),
    ("GET /invoices/7", &[("x-http-method-override", "DELETE")], "", "what is called"),
    ("GET /invoices/7", &[("x-http-method", "DELETE")], "", "what is called"),
    ("GET /invoices/7", &[("x-original-url", "/admin")], "", "what is called"),
    ("GET /invoices/7", &[("x-script-name", "/invoices")], "", "what is called"),
    ("GET /invoices/7", &[("x-envoy-retry-on", "5xx")], "", "repeat the call"),
    ("GET /invoices/7", &[("x-envoy-hedge-on-per-try-timeout", "true")], "", "repeat the call"),
    ("GET /invoices/7", &[("X-Trustmesh-Agent", "did:key:other")], "", "only the guard"),
    ("GET /invoices/7", &[("x-trustmesh-decision", "0")], "", "only the guard"),
    ("POST /payments", &[FORM], "_method=DELETE", "Content-Type"),
    ("POST /payments?amount=1", &[JSON], "{}", "in its query"),
    ("POST /payments?amount=1", &[JSON], r#"{"amount":999}"#, "in its query"),
];

const OTHERS: Cases = &[
    ("GET /invoices/export%00", &[], "", "segment"),
    ("GET /invoices/7", &[("x_trustmesh_agent", "did:key:other")], "", "only the guard"),
    ("GET /invoices/admin", &[("SCRIPT_NAME", "/invoices")], "", "what is called"),
    ("GET /invoices/7", &[("idempotency_key", "another agent's")], "", "write the header"),
    ("GET /invoices/7", &[("authorization", "Bearer other")], "", "once"),
    ("GET /invoices/7", &[JSON], SMALL, "no body"),
    ("PUT /invoices/7", &[JSON], r#"{"id":8}"#, "twice"),
    ("PUT /invoices/1.1", &[JSON], r#"{"id":"1.10"}"#, "twice"),
    ("POST /payments?note=a", &[JSON], r#"{"amount":1,"Note":"b"}"#, "not its body"),
    ("POST /payments", &[JSON], r#"{"amount":1,"amount":999}"#, "twice"),
    ("POST /payments", &[JSON], r#"{"amount":1,"\u0061mount":999}"#, "twice"),
    ("POST /payments", &[JSON], r#"{"amount":1,"Amount":999}"#, "one name"),
    ("POST /payments", &[JSON], r#"{"amount":1,"fees":1,"feeſ":2}"#, "one name"),
    ("POST /payments", &[JSON], r#"{"amount":1,"to_bank":1,"toBank":2}"#, "one name"),
    ("POST /payments", &[JSON], r#"{"amount":1,"amount\u0000":999}"#, "control"),
    ("POST /payments", &[JSON], r#"{"amount":1,"to":[{"iban":"a","IBAN":"b"}]}"#, "one name"),
    ("POST /payments", &[JSON], r#"{"amount":1,"_method":"DELETE"}"#, "override"),
    ("POST /payments", &[JSON], r#"{"amount":1}{"amount":999}"#, "trailing"),
    ("POST /payments", &[JSON], r#"{"amount":1,"to":"\ud800"}"#, "the body"),
    ("POST /payments", &[FORM], r#"{"amount":1,"x":"&amount=999&"}"#, "Content-Type"),
    ("POST /payments", &[], SMALL, "Content-Type"),
    ("POST /payments", &[("content-type", "application/json; charset=utf-7")], SMALL, "Content-Type"),
    ("POST /payments", &[JSON, FORM], SMALL, "once"),
    ("POST /payments", &[JSON, ("content_type", "text/plain")], SMALL, "write the header"),
    ("POST /payments", &[JSON, ("connection", "content-type")], SMALL, "Content-Type"),
    ("POST /payments", &[JSON, ("content-encoding", "gzip")], SMALL, "Content-Encoding"),
    ("POST /forms", &[FORM], "amount=1&amount=999", "twice"),
    ("POST /forms", &[FORM], "amount=1&+amount=999", "one name"),
    ("POST /forms", &[FORM], "?amount=999&amount=1", "first field"),
    ("POST /forms", &[FORM], "\u{feff}amount=999&amount=1", "first field"),
    ("POST /forms", &[FORM], "amount=1&.method=PUT", "override"),
    ("POST /forms", &[JSON], SMALL, "Content-Type"),
];

pub async fn all_are_refused(agent: &Agent, cases: Cases) {
    for (line, headers, body, word) in cases {
        let answer = agent.send(line, headers, body).await;
        let told = answer.json()["detail"].as_str().is_some_and(|detail| detail.contains(word));
        assert!(answer.status == 400 && told, "{line} {headers:?} {body}: {answer:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_that_could_be_read_two_ways_goes_nowhere_and_costs_nothing() {
    let (shop, guard) = Shop::guarded().await;
    let agent = shop.agent(guard.address).await;
    let log_size = bank::log_size(&shop.mesh).await;
    all_are_refused(&agent, HEADS).await;
    all_are_refused(&agent, OTHERS).await;
    for body in [format!("{}{}", "[".repeat(5000), "]".repeat(5000)), " ".repeat((512 << 10) + 1)] {
        agent.send("POST /payments", &[JSON], &body).await.refused(413, "LIMIT_EXCEEDED");
    }
    let last_of_many = format!("{}amount=1", "&".repeat(1000));
    agent.send("POST /forms", &[FORM], &last_of_many).await.refused(413, "LIMIT_EXCEEDED");
    assert_eq!((shop.upstream.count(), bank::log_size(&shop.mesh).await), (0, log_size));

    // Each is at most 100 to one parser, and not to another.
    for amount in ["100.00000000000000001", "\"1\"", "[1]"] {
        let answer = agent.send("POST /payments", &[JSON], &format!(r#"{{"amount":{amount}}}"#)).await;
        answer.refused(403, "PARAMETER_OVER_LIMIT");
    }
    for amount in ["9999e-2", "0x10", "099", "1%2C000", "NaN", "%201"] {
        agent
            .send("POST /forms", &[FORM], &format!("amount={amount}"))
            .await
            .refused(403, "PARAMETER_OVER_LIMIT");
    }
    assert_eq!(shop.upstream.count(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_upstream_gets_the_same_bytes_and_the_agents_name_but_not_its_token() {
    let shop = Shop::open().await;
    shop.apply(&shop.full_policy()).await;
    let upstream = format!("upstream = 'http://{}/v1/'", shop.upstream.address);
    let settings = format!(
        "{upstream}\nheaders_from_env = {{ Authorization = 'SHOP_SECRET', X-Tenant = 'SHOP_SECRET' }}\n{ROUTES}'TRACE /echo'.action = 'read'"
    );
    shop.configure(&format!("\u{feff}{}", settings.replace('\n', "\r\n\r\n").replace("PUT", "put")));
    let guard = shop.guard().await;
    let agent = shop.agent(guard.address).await;

    let hostile = [
        ("connection", "x-trustmesh-agent"),
        ("x-forwarded-prefix", "/admin"),
        ("x_forwarded_for", "10.0.0.1"),
        ("proxy-authorization", &agent.token),
        ("upgrade", "websocket"),
        ("x_tenant", "another"),
    ];
    for (line, kind, body) in [
        ("GET /invoices/a%40b.c?tag=x&tag=y&f%5Ba%5D=1&f%5Bb%5D=2&q=%C3%A9+e", JSON, ""),
        ("PUT /invoices/7", JSON, r#"{ "id": 7, "_id": 9007199254740993, "rate": 0.1234567890123456789 }"#),
        (
            "POST /payments?note=x",
            ("content-type", "Application/Vnd.Api+JSON; charset=UTF-8"),
            r#"{"amount":1E2}"#,
        ),
        ("POST /forms", FORM, "amount=99.50&to=a+b"),
        ("PUT /files/a.txt", ("content-type", "text/plain"), "{{{"),
    ] {
        agent.send(line, &[&hostile[..], &[kind]].concat(), body).await.ok();
        let got = shop.upstream.last();
        assert_eq!(format!("{} {}", got.method(), got.uri()), line.replace(" /", " /v1/"));
        assert_eq!(got.body(), body);
        assert_eq!(got.headers()["x-trustmesh-agent"], agent.client.did().to_string());
        assert_eq!(got.headers()["authorization"], "Basic c2hvcA==");
        assert_eq!(got.headers()["host"], shop.upstream.address.to_string());
        assert!(hostile.iter().all(|(name, _)| !got.headers().contains_key(*name)), "{got:?}");
        assert!(got.headers().values().all(|value| !value.to_str().unwrap().contains(&agent.token)));
    }

    agent.send("TRACE /echo", &[], "").await.ok();
    let echoed = shop.upstream.last();
    assert!(echoed.headers().values().all(|value| value != "Basic c2hvcA=="), "{echoed:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approval_for_one_path_is_none_for_another_that_reads_as_the_same_number() {
    let shop = Shop::open().await;
    shop.apply(&shop.full_policy()).await;
    let route = "routes.'DELETE /releases/{version}'.action = 'wire'";
    shop.configure(&format!("upstream = 'http://{}'\n{route}", shop.upstream.address));
    let guard = shop.guard().await;
    for (approved, other) in [("1.1", "1.10"), ("0", "-0")] {
        let agent = shop.agent(guard.address).await;
        let delete = async |version| {
            agent.send(&format!("DELETE /releases/{version}"), &[("idempotency-key", "a")], "").await
        };
        shop.approve(&delete(approved).await.refused(409, "APPROVAL_PENDING"));
        delete(other).await.refused(422, "GRANT_MISMATCH");
    }
    assert_eq!(shop.upstream.count(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn settings_that_could_not_work_are_refused_with_the_cause() {
    let shop = Shop::open().await;
    let upstream = "upstream = 'http://127.0.0.1:1'";
    for (settings, cause) in [
        (String::new(), "`upstream` must be"),
        ("upstraem = 'x'".to_owned(), "did you mean `upstream`"),
        (format!("{upstream}\nfront = 'envoy'"), "remove `upstream`"),
        (format!("{upstream}\ntools.pay = 'pay'"), "front = \"mcp\""),
        (format!("{upstream}\nroutes.'/a'.action = 'a'"), "a method and a path"),
        (format!("{upstream}\nroutes.'GET /{{id}}.pdf'.action = 'a'"), "must end its segment"),
        (format!("{upstream}\nroutes.'GET /a/../b'.action = 'a'"), "dot segment"),
        (format!("{upstream}\nroutes.'GET /a'.action = 'a'\nroutes.'GET /A/'.action = 'b'"), "conflict"),
    ] {
        shop.configure(&settings);
        let said = shop.refusal_to_start();
        assert!(said.contains(cause) && said.contains("guard.toml"), "{settings}: {said}");
    }
}
