//! The one tower stack that every call to every service goes through.

mod intake;
mod line;
mod package;
mod room;

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};
use http::{HeaderMap, StatusCode, header};
use tonic::{Code, Status};
use trustmesh_api::{PROTOCOL_VERSION, VERSION_HEADER, protocol_version, status};
use trustmesh_protocol::{Refusal, refusal};

pub use self::line::{Line, Place};
use self::{intake::Intake, room::Room};
use crate::{Answer, Connection, access::Door, telemetry};

/// Each RPC under this takes one message. Any other body, such as one that a guard passes on, may be a stream.
const OUR_RPCS: &str = "/trustmesh.";

struct Guards {
    door: Arc<dyn Door>,
    intake: Arc<Intake>,
    room: Room,
}

/// The steps are one layer, since each layer would clone all those below it on every call.
pub(crate) fn wrap(routes: Router, door: Arc<dyn Door>) -> Router {
    let guards = Guards { door, intake: Arc::default(), room: Room::new() };
    routes.layer(from_fn_with_state(Arc::new(guards), call))
}

async fn call(State(guards): State<Arc<Guards>>, request: Request, next: Next) -> Response {
    let content_type = request.headers().get(header::CONTENT_TYPE);
    let is_grpc = content_type.is_some_and(|it| it.as_bytes().starts_with(b"application/grpc"))
        && guards.door.has_rpcs_at(request.uri().path());
    // First, so that every refusal below is on the trace.
    let call = telemetry::Call::begin(&request, is_grpc);
    let response = call.run(guarded(&guards, request, next)).await;
    let response = response.unwrap_or_else(Status::into_http::<Body>);

    // A unary refusal is all headers.
    let Some(refused) = Status::from_header_map(response.headers()).filter(|it| it.code() != Code::Ok) else {
        call.end(response.extensions().get::<Refusal>());
        return response;
    };
    let refusal = status::refusal(&refused);
    call.end(Some(&refusal));
    match (is_grpc, refused.details()) {
        (false, _) => plain_http(&refusal, &refused),
        // tonic has made this one itself, for a malformed message, so it has no reason yet.
        (true, []) => status::of(&refusal).into_http(),
        (true, _) => response,
    }
}

async fn guarded(guards: &Guards, mut request: Request, next: Next) -> Result<Response, Status> {
    // Before the door, since another version may authenticate in another way.
    check_version(request.headers()).map_err(|refusal| status::of(&refusal))?;

    let connection = *request.extensions().get::<Connection>().expect("the server adds it to every request");
    let caller = guards.door.admit(request.uri().path(), request.headers(), &connection)?;
    if let Some(key) = caller.0 {
        telemetry::note("trustmesh.caller", key);
    }
    request.extensions_mut().insert(caller);
    Ok(if_there_is_room(guards, &connection, request, next).await?)
}

async fn if_there_is_room(
    guards: &Guards,
    from: &Connection,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let path = request.uri().path();
    if room::is_never_shed(path) {
        return Ok(next.run(request).await);
    }
    if !path.starts_with(OUR_RPCS) {
        let _place = guards.room.enter(path)?;
        return Ok(next.run(request).await);
    }
    // The body comes first. A slow sender then holds no place; and a call that is shed needs no stream reset, of
    // which too many would close a connection that other calls share.
    let (head, body) = request.into_parts();
    let (body, held) = guards.intake.receive(head.uri.path(), from, body).await?;
    let _place = guards.room.enter(head.uri.path())?;
    let answering = next.run(Request::from_parts(head, body));
    if !held.is_large() {
        return Ok(answering.await);
    }
    // A handler may go on after its caller has hung up, and so must the count of its bytes.
    Ok(telemetry::spawn(async move { (answering.await, held).0 }).await?)
}

fn check_version(headers: &HeaderMap) -> Result<(), Refusal> {
    let Some(stated) = headers.get(VERSION_HEADER) else { return Ok(()) };
    let mut numbers = stated.to_str().unwrap_or_default().split('.').map(|number| number.parse::<u32>().ok());
    match (numbers.next().flatten(), numbers.next().flatten()) {
        (Some(major), Some(minor))
            if major == PROTOCOL_VERSION.0 && minor.abs_diff(PROTOCOL_VERSION.1) <= 1 =>
        {
            Ok(())
        }
        _ => Err(refusal!(
            VersionUnsupported,
            "{VERSION_HEADER} is {stated:?}; this mesh speaks {}",
            protocol_version()
        )),
    }
}

/// gRPC refuses with HTTP status 200, which any other client would take for a yes.
fn plain_http(refusal: &Refusal, refused: &Status) -> Response {
    let retry = status::retry_delay(refused).map_or(1, |delay| delay.as_secs() + 1).to_string();
    let (code, advice) = match status::code(refusal.reason) {
        Code::InvalidArgument | Code::FailedPrecondition => (StatusCode::BAD_REQUEST, None),
        Code::NotFound | Code::Unimplemented => (StatusCode::NOT_FOUND, None),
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
