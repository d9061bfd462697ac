//! `ext_authz`, with Envoy's own messages; and the policies that a proxy which asks does not show enough for.

use envoy_types::{
    ext_authz::v3::pb::{CheckRequest, CheckResponse, HeaderAppendAction, HeaderValue, HttpResponse},
    pb::envoy::{
        config::core::v3::HeaderMap,
        service::auth::v3::{
            AttributeContext,
            attribute_context::{HttpRequest, Request},
            authorization_client::AuthorizationClient,
        },
    },
};
use serde_json::Value;
use tonic::transport::Endpoint;

use super::{ambiguity::HEADS, shop::*};

fn request(agent: &Agent, line: &str, headers: &[(&str, &str)], body: &str) -> HttpRequest {
    let ((method, path), bearer) = (line.split_once(' ').unwrap(), format!("Bearer {}", agent.token));
    let always = [(":method", method), (":path", path), ("authorization", &bearer)];
    let headers =
        always.iter().chain(headers).map(|(name, value)| (name.to_lowercase(), (*value).to_owned()));
    let (method, path) = (method.to_owned(), path.to_owned());
    HttpRequest { method, path, headers: headers.collect(), raw_body: body.into(), ..Default::default() }
}

async fn check(agent: &Agent, http: HttpRequest) -> CheckResponse {
    let channel = Endpoint::from_shared(format!("http://{}", agent.at)).unwrap().connect().await.unwrap();
    let request = Some(Request { http: Some(http), ..Default::default() });
    let attributes = Some(AttributeContext { request, ..Default::default() });
    AuthorizationClient::new(channel).check(CheckRequest { attributes }).await.unwrap().into_inner()
}

/// The reason of a denial, or `OK`.
async fn verdict(agent: &Agent, http: HttpRequest) -> String {
    let answer = check(agent, http).await;
    match (answer.status.unwrap().code, answer.http_response.unwrap()) {
        (0, HttpResponse::OkResponse(_)) => "OK".to_owned(),
        (7, HttpResponse::DeniedResponse(denied)) => {
            let problem: Value = serde_json::from_str(&denied.body).unwrap();
            assert_eq!(problem["status"], denied.status.unwrap().code);
            problem["reason"].as_str().unwrap().to_owned()
        }
        other => panic!("{other:?}"),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn envoy_is_told_to_allow_once_or_to_deny_with_code_7() {
    let mut shop = Shop::open().await;
    shop.apply(&shop.full_policy()).await;
    shop.configure(&format!("front = 'envoy'\nproxy_sends_body = true\n{ROUTES}"));
    let guard = shop.guard().await;
    let agent = shop.agent(guard.address).await;

    let mut raw = request(&agent, "GET /invoices/7", &[], "");
    let headers = raw.headers.drain().map(|(key, value)| HeaderValue {
        key,
        raw_value: value.into(),
        value: String::new(),
    });
    raw.header_map = Some(HeaderMap { headers: headers.collect() });
    let Some(HttpResponse::OkResponse(allowed)) = check(&agent, raw).await.http_response else { panic!() };
    assert_eq!(allowed.headers_to_remove, ["authorization"]);
    assert!(
        allowed.headers.iter().all(|it| it.append_action() == HeaderAppendAction::OverwriteIfExistsOrAdd)
    );
    let mut set = allowed.headers.iter().flat_map(|it| &it.header);
    assert!(set.any(|it| it.key == "x-trustmesh-agent" && it.value == agent.client.did().to_string()));

    let pay = |headers: &[_], body| request(&agent, "POST /payments", &[&[JSON], headers].concat(), body);
    let (small, named) =
        (r#"{"amount":1}"#, [("idempotency-key", "a"), ("x-envoy-auth-partial-body", "false")]);
    for (http, wanted) in [
        (pay(&named, small), "OK"),
        (pay(&named, small), "GRANT_REDEEMED"),
        (HttpRequest::default(), "UNAUTHENTICATED"),
        (request(&agent, "GET /admin", &[], ""), "ACTION_UNKNOWN"),
        (request(&agent, "GET /invoices/7#/../..", &[], ""), "ARGUMENT_INVALID"),
        (request(&agent, "GET /invoices/7", &[("upgrade", "websocket")], ""), "ARGUMENT_INVALID"),
        (pay(&[("x-envoy-auth-partial-body", "true")], small), "LIMIT_EXCEEDED"),
        (pay(&[], ""), "POLICY_INVALID"),
        (HttpRequest { body: small.to_owned(), ..pay(&[], "") }, "POLICY_INVALID"),
        (pay(&[], r#"{"amount":1,"amount":999}"#), "ARGUMENT_INVALID"),
        (pay(&[], r#"{"amount":101}"#), "PARAMETER_OVER_LIMIT"),
    ] {
        assert_eq!(verdict(&agent, http.clone()).await, wanted, "{} {:?}", http.path, http.raw_body);
    }
    for (line, headers, body, _) in HEADS {
        assert_eq!(verdict(&agent, request(&agent, line, headers, body)).await, "ARGUMENT_INVALID", "{line}");
    }
    assert_eq!(shop.conduct(&agent, 1).await, [0.35]);
    shop.mesh.stop_services();
    assert_eq!(verdict(&agent, pay(&[], small)).await, "UNAVAILABLE");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_policy_that_needs_what_the_guard_is_not_shown_is_refused_at_start_and_later() {
    let shop = Shop::open().await;
    let world = trustmesh::deployment::load_world(&shop.folder).unwrap().1.world_key;
    let (limits, approvers) = ("limits.amount.max = 100", format!("approvers = ['{}']", shop.approver.did()));
    let (own, execution) =
        (format!("min_trust = 0.6, issuers = ['{world}']"), "min_trust = 0.6, categories = ['execution']");
    let needy = [(limits, "body"), (&approvers, "body"), (&own, "ended"), (execution, "ended")];
    let policy =
        |rule: &str| format!("[actions]\nread.severity = 'low'\npay = {{ severity = 'low', {rule} }}");
    for front in ["forward-auth", "envoy"] {
        shop.configure(&format!("front = '{front}'\n{ROUTES}"));
        for (rule, cause) in needy {
            shop.apply(&policy(rule)).await;
            let said = shop.refusal_to_start();
            assert!(said.contains("\"pay\"") && said.contains(cause), "{said}");
        }
    }

    let modest = "[actions]\nread = { severity = 'low' }\npay.severity = 'low'";
    shop.apply(modest).await;
    let guard = shop.guard().await;
    let agent = shop.agent(guard.address).await;
    let pay = async || verdict(&agent, request(&agent, "POST /payments", &[JSON], "")).await;
    let read = async |headers| verdict(&agent, request(&agent, "GET /invoices/7", headers, "")).await;
    for (rule, _) in needy {
        shop.apply(&policy(rule)).await;
        assert_eq!([pay().await, read(&[]).await], ["POLICY_INVALID", "OK"]);
        shop.apply(modest).await;
        assert_eq!(pay().await, "OK");
    }
    // A limit on the URL holds, until the headers give away a body that could override it.
    shop.apply("actions.read = { severity = 'low', limits.id.max = 7 }").await;
    assert_eq!([read(&[]).await, read(&[JSON]).await], ["OK", "POLICY_INVALID"]);
    assert!(shop.conduct(&agent, 0).await.is_empty());
}
