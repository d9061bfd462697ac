//! Both ends of the `add-checkpoint` call of c2sp.org/tlog-witness.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    response::{IntoResponse, Response},
    routing::post,
};
use http::{StatusCode, header::CONTENT_TYPE};
use trustmesh_protocol::{checkpoint::decimal, cosignature::AddCheckpoint, limits, refusal};

use super::memory::{Verdict, Witness};

/// The type of an answer that gives the last cosigned size.
const SIZE_TYPE: &str = "text/x.tlog.size";
/// Room for the longest proof, and for a checkpoint with a dozen post-quantum signatures.
const BODY_BYTES: usize = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(20);

pub fn routes(witness: Witness) -> Router {
    let routes = Router::new().route("/add-checkpoint", post(add_checkpoint));
    routes.layer(DefaultBodyLimit::max(BODY_BYTES)).with_state(Arc::new(witness))
}

async fn add_checkpoint(State(witness): State<Arc<Witness>>, body: String) -> Response {
    let judge = move || body.parse().map_or_else(|why| Ok(Verdict::Malformed(why)), |it| witness.add(&it));
    let (status, refusal) = match tokio::task::spawn_blocking(judge).await.unwrap_or_else(|it| Err(it.into()))
    {
        Ok(Verdict::Cosigned(line)) => return line.into_response(),
        Ok(Verdict::Stale(size)) => {
            return (StatusCode::CONFLICT, [(CONTENT_TYPE, SIZE_TYPE)], format!("{size}\n")).into_response();
        }
        Ok(Verdict::Malformed(refusal)) => (StatusCode::BAD_REQUEST, refusal),
        Ok(Verdict::UnknownLog(refusal)) => (StatusCode::NOT_FOUND, refusal),
        Ok(Verdict::Unsigned(refusal)) => (StatusCode::FORBIDDEN, refusal),
        Ok(Verdict::Forked(refusal)) => (StatusCode::CONFLICT, refusal),
        Ok(Verdict::Inconsistent(refusal)) => (StatusCode::UNPROCESSABLE_ENTITY, refusal),
        Err(error) => {
            eprintln!("trustmesh: {error:#}");
            (StatusCode::INTERNAL_SERVER_ERROR, refusal!(Internal, "the witness cannot use its folder"))
        }
    };
    if matches!(status, StatusCode::CONFLICT | StatusCode::UNPROCESSABLE_ENTITY) {
        eprintln!("trustmesh: refused a checkpoint that its log has signed: {refusal}");
    }
    (status, format!("{refusal}\n")).into_response()
}

/// Puts a request to the witness whose submission prefix is `url`.
pub async fn ask(url: &str, request: &AddCheckpoint) -> Result<Verdict> {
    let client = reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
    let call = reqwest::Url::parse(&format!("{}/add-checkpoint", url.trim_end_matches('/')));
    let call = call.with_context(|| format!("{url:?} is not a URL, such as https://witness.example.com"))?;
    let silent = |error: reqwest::Error| {
        refusal!(Unavailable, "the witness does not answer: {:#}", anyhow::Error::from(error))
    };
    let mut response = client.build()?.post(call).body(request.to_string()).send().await.map_err(silent)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(silent)? {
        body.extend(chunk);
        limits::at_most("bytes in the witness's answer", body.len(), BODY_BYTES)?;
    }
    let (status, body) = (response.status(), String::from_utf8_lossy(&body));
    let said = format!("the witness at {url} says {status}: {}", body.trim());
    Ok(match status {
        StatusCode::OK => Verdict::Cosigned(body.into_owned()),
        StatusCode::CONFLICT => decimal(body.trim_end())
            .map_or_else(|| Verdict::Forked(refusal!(LogDiverged, "{said}")), Verdict::Stale),
        StatusCode::UNPROCESSABLE_ENTITY => Verdict::Inconsistent(refusal!(LogDiverged, "{said}")),
        StatusCode::NOT_FOUND => Verdict::UnknownLog(refusal!(NotFound, "{said}")),
        StatusCode::FORBIDDEN => Verdict::Unsigned(refusal!(CheckpointInvalid, "{said}")),
        StatusCode::BAD_REQUEST => Verdict::Malformed(refusal!(ArgumentInvalid, "{said}")),
        _ => return Err(refusal!(Unavailable, "{said}").into()),
    })
}
