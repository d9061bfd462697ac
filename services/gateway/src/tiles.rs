//! The log over plain HTTP, as c2sp.org/tlog-tiles lays it out, for tools that know nothing of gRPC.

use axum::{
    Extension, Router,
    extract::State,
    response::{IntoResponse, Response},
    routing::get,
};
use http::{Uri, header};
use trustmesh_api::{
    DISCLOSURE_MESSAGE_BYTES,
    ledger::{GetTileRequest, ledger_service_client::LedgerServiceClient},
};
use trustmesh_protocol::tiles::{Kind, TilePath};
use trustmesh_runtime::{Caller, Link};

const CHECKPOINT: &str = "/checkpoint";

/// Whether a path is one of these routes that anyone may read: the checkpoint and the hashes, but no entry.
pub fn is_open(path: &str) -> bool {
    let private = || path[1..].parse::<TilePath>().is_ok_and(|tile| !matches!(tile.kind, Kind::Hashes(_)));
    path == CHECKPOINT || (path.starts_with("/tile/") && !private())
}

pub fn add_routes(router: &mut Router, ledger: Link) {
    // A bundle of the largest documents is 16 MiB.
    let route = get(serve)
        .with_state(LedgerServiceClient::new(ledger).max_decoding_message_size(DISCLOSURE_MESSAGE_BYTES));
    *router = std::mem::take(router).route(CHECKPOINT, route.clone()).route("/tile/{*path}", route);
}

async fn serve(
    State(mut ledger): State<LedgerServiceClient<Link>>,
    Extension(caller): Extension<Caller>,
    uri: Uri,
) -> Response {
    const BYTES: &str = "application/octet-stream";
    let (content_type, cache) = match uri.path() {
        CHECKPOINT => ("text/plain; charset=utf-8", "no-cache"),
        path if is_open(path) => (BYTES, "public, max-age=31536000, immutable"),
        _ => (BYTES, "private, max-age=31536000, immutable"),
    };
    let request = GetTileRequest { path: uri.path().trim_start_matches('/').to_owned() };
    match ledger.get_tile(caller.request(request)).await {
        Ok(tile) => (
            [(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, cache)],
            tile.into_inner().contents,
        )
            .into_response(),
        Err(refused) => trustmesh_api::status::of(&trustmesh_api::status::refusal(&refused)).into_http(),
    }
}
