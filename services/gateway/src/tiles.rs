//! The log over plain HTTP, as c2sp.org/tlog-tiles lays it out, for tools that know nothing of gRPC.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::State,
    response::{IntoResponse, Response},
    routing::get,
};
use http::{HeaderMap, StatusCode, Uri, header};
use tonic::{Code, Status};
use trustmesh_api::{
    DISCLOSURE_MESSAGE_BYTES,
    ledger::{GetTileRequest, ledger_service_client::LedgerServiceClient},
    status,
};
use trustmesh_protocol::tiles::{self, Kind, TilePath};
use trustmesh_runtime::{Connection, Link};

use crate::door::PublicDoor;

type Shared = (Arc<PublicDoor>, LedgerServiceClient<Link>);

/// Whether a path is one of these routes.
pub fn serves(path: &str) -> bool {
    path == "/checkpoint" || path.starts_with("/tile/")
}

pub fn add_routes(router: &mut Router, door: Arc<PublicDoor>, ledger: Link) {
    // A bundle of the largest documents is 16 MiB.
    let ledger = LedgerServiceClient::new(ledger).max_decoding_message_size(DISCLOSURE_MESSAGE_BYTES);
    let route = get(serve).with_state((door, ledger));
    *router = std::mem::take(router).route("/checkpoint", route.clone()).route("/tile/{*path}", route);
}

async fn serve(
    State((door, mut ledger)): State<Shared>,
    Extension(connection): Extension<Connection>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    const BYTES: &str = "application/octet-stream";
    let path = uri.path().trim_start_matches('/').to_owned();
    let (content_type, cache, open) = match path.parse::<TilePath>().map(|tile| tile.kind) {
        _ if path == tiles::CHECKPOINT => ("text/plain; charset=utf-8", "no-cache", true),
        Ok(Kind::Hashes(_)) | Err(_) => (BYTES, "public, max-age=31536000, immutable", true),
        Ok(Kind::Entries | Kind::Times) => (BYTES, "private, max-age=31536000, immutable", false),
    };
    let contents = async {
        let caller = door.check(open, &headers, &connection)?;
        Ok::<_, Status>(ledger.get_tile(caller.request(GetTileRequest { path })).await?.into_inner().contents)
    };
    match contents.await {
        Ok(contents) => {
            ([(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, cache)], contents).into_response()
        }
        Err(refused) => refuse(&refused),
    }
}

fn refuse(refused: &Status) -> Response {
    let refusal = status::refusal(refused);
    tracing::info!(reason = %refusal.reason, message = refusal.message, "refused");
    let retry = status::retry_delay(refused).map_or(1, |delay| delay.as_secs() + 1).to_string();
    let (code, advice) = match status::code(refusal.reason) {
        Code::NotFound => (StatusCode::NOT_FOUND, None),
        Code::Unauthenticated => {
            (StatusCode::UNAUTHORIZED, Some((header::WWW_AUTHENTICATE, "Bearer".into())))
        }
        Code::PermissionDenied => (StatusCode::FORBIDDEN, None),
        Code::ResourceExhausted => (StatusCode::TOO_MANY_REQUESTS, Some((header::RETRY_AFTER, retry))),
        Code::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, Some((header::RETRY_AFTER, retry))),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, None),
    };
    (code, [(header::CACHE_CONTROL, "no-store")], advice.map(|it| [it]), format!("{refusal}\n"))
        .into_response()
}
