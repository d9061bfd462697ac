//! Envoy's `ext_authz`, over gRPC.

use envoy_types::{
    ext_authz::v3::pb::{
        Authorization, CheckRequest, CheckResponse, DeniedHttpResponse, HeaderAppendAction, HeaderValue,
        HeaderValueOption, HttpResponse, HttpStatus, OkHttpResponse,
    },
    pb::{envoy::service::auth::v3::attribute_context::HttpRequest, google::rpc},
};
use http::{
    HeaderMap,
    header::{AUTHORIZATION, UPGRADE},
};
use tonic::{Code, Request, Response, Status};
use trustmesh_protocol::{Result, limits, refusal, require};

use crate::{Guard, denial::Denial, routes::Shown};

const PARTIAL_BODY: &str = "x-envoy-auth-partial-body";

#[tonic::async_trait]
impl Authorization for Guard {
    /// Envoy goes by `status.code` alone, and may be set to let an error pass. So every refusal is an answer, with code 7.
    async fn check(&self, request: Request<CheckRequest>) -> Result<Response<CheckResponse>, Status> {
        let http = request.into_inner().attributes.and_then(|attributes| attributes.request?.http);
        let (code, message, response, refusal) = match ask(self, http.unwrap_or_default()).await {
            Ok(headers) => {
                let headers_to_remove = vec![AUTHORIZATION.to_string()];
                let allowed =
                    OkHttpResponse { headers: set(&headers), headers_to_remove, ..Default::default() };
                (Code::Ok, String::new(), HttpResponse::OkResponse(allowed), None)
            }
            Err(denial) => {
                let (code, (headers, body)) = (denial.status().as_u16().into(), denial.problem());
                let denied =
                    DeniedHttpResponse { status: Some(HttpStatus { code }), headers: set(&headers), body };
                let message = denial.refusal.to_string();
                (Code::PermissionDenied, message, HttpResponse::DeniedResponse(denied), Some(denial.refusal))
            }
        };
        let status = Some(rpc::Status { code: code.into(), message, details: Vec::new() });
        let mut answer =
            Response::new(CheckResponse { status, http_response: Some(response), ..Default::default() });
        refusal.map(|refusal| answer.extensions_mut().insert(refusal));
        Ok(answer)
    }
}

async fn ask(guard: &Guard, request: HttpRequest) -> Result<HeaderMap, Denial> {
    let headers = &headers_of(&request)?;
    let agent = guard.gate.identify(headers)?;
    require!(
        !headers.contains_key(UPGRADE),
        ArgumentInvalid,
        "nothing sent after an Upgrade would be decided; leave it out"
    );
    // Not `body`, in which Envoy replaces what is not UTF-8.
    let body = &request.raw_body;
    limits::at_most("bytes in the body", body.len(), guard.settings.body_limit())?;
    require!(
        headers.get_all(PARTIAL_BODY).iter().all(|partial| partial == "false"),
        LimitExceeded,
        "the body is larger than Envoy's `max_request_bytes`"
    );
    guard
        .vouch(agent, Shown { method: &request.method, target: &request.path, headers, body: Some(body) })
        .await
}

/// They come in one field or the other, as `encode_raw_headers` says.
fn headers_of(request: &HttpRequest) -> Result<HeaderMap> {
    let joined = request.headers.iter().map(|(name, value)| (name, value.as_bytes()));
    let raw = request.header_map.iter().flat_map(|map| &map.headers).map(|it| (&it.key, &it.raw_value[..]));
    let mut headers = HeaderMap::new();
    for (name, value) in joined.chain(raw).filter(|(name, _)| !name.starts_with(':')) {
        let parsed = http::HeaderName::try_from(name).ok().zip(http::HeaderValue::from_bytes(value).ok());
        let added = parsed.and_then(|(name, value)| headers.try_append(name, value).ok());
        added
            .ok_or_else(|| refusal!(ArgumentInvalid, "the header {name:?} is malformed, or one too many"))?;
    }
    Ok(headers)
}

fn set(headers: &HeaderMap) -> Vec<HeaderValueOption> {
    let set = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
        let (key, value) = (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned());
        HeaderValueOption {
            header: Some(HeaderValue { key, value, raw_value: Vec::new() }),
            append_action: HeaderAppendAction::OverwriteIfExistsOrAdd.into(),
            ..Default::default()
        }
    };
    headers.iter().map(set).collect()
}
