//! What both reverse proxies do: take a request whole, carry it once, pass the answer on as it comes, and report.

use std::{io, sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::Request,
    response::{IntoResponse, Response},
};
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout, timeout_at},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use trustmesh_api::admission::Outcome;
use trustmesh_protocol::{Result, limits, refusal, token};
use trustmesh_runtime::telemetry;

use crate::{
    Guard,
    denial::Denial,
    gate::{Agent, Grant},
    headers,
    reply::Reply,
    upstream::Upstream,
};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// Pieces of an answer that may wait for the agent to read them.
const PIECES_AHEAD: usize = 8;

pub struct Proxy {
    pub guard: Guard,
    pub upstream: Upstream,
    /// The calls that are being carried or reported, which the process waits for.
    pub tasks: TaskTracker,
    pub draining: CancellationToken,
}

impl Guard {
    /// The request with all of its body, and without the headers that end here.
    pub async fn receive(&self, request: Request) -> Result<http::Request<Bytes>> {
        let ((mut head, body), most) = (request.into_parts(), self.settings.body_limit());
        let body = match timeout(BODY_TIMEOUT, Limited::new(body, most).collect()).await {
            Ok(Ok(body)) => body.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {
                return Err(refusal!(LimitExceeded, "the body is past the limit of {most} bytes"));
            }
            _ => return Err(refusal!(ArgumentInvalid, "the body broke off, or took over {BODY_TIMEOUT:?}")),
        };
        let framed =
            head.headers.contains_key(CONTENT_LENGTH) || head.headers.contains_key(TRANSFER_ENCODING);
        // Before anything is checked, since `Connection` can name a header that the check rests on.
        headers::end_hop(&mut head.headers);
        head.headers.extend(framed.then(|| (CONTENT_LENGTH, body.len().into())));
        Ok(http::Request::from_parts(head, body))
    }
}

impl Proxy {
    /// Runs a call to its end even if the agent hangs up, so that a grant is never spent on nothing.
    pub async fn whole(
        &self,
        call: impl Future<Output = Result<Response, Denial>> + Send + 'static,
    ) -> Response {
        let failed = |_| Err(refusal!(Internal, "the call failed inside the guard").into());
        telemetry::spawn(self.tasks.track_future(call)).await.unwrap_or_else(failed).into_response()
    }

    /// Carries an action. `judge` says how it ended.
    pub async fn carry(
        self: Arc<Self>,
        grant: Grant,
        request: http::Request<Bytes>,
        judge: fn(&Reply) -> Outcome,
    ) -> Result<Response, Denial> {
        let (to_agent, pieces) = mpsc::channel(PIECES_AHEAD);
        let (answer, rest) = match self.upstream.send(request, grant.headers()).await {
            Ok(response) => {
                let (head, body) = response.into_parts();
                let mut headers = head.headers.clone();
                headers.extend(grant.headers().remove(headers::DECISION).map(|id| (headers::DECISION, id)));
                let reply = Reply { status: head.status, headers: headers.clone(), body: None };
                (Ok((head.status, headers, body_of(pieces)).into_response()), Ok((reply, body)))
            }
            Err(refusal) => (Err(grant.denial(refusal.clone())), Err(refusal)),
        };
        telemetry::spawn(self.tasks.clone().track_future(async move {
            let ending = match rest {
                Ok((reply, body)) => Ok(Reply { body: self.relay(body, to_agent).await, ..reply }),
                Err(refusal) => Err(refusal),
            };
            let outcome = ending.as_ref().map_or(Outcome::ResourceFault, judge);
            let result = if grant.named { Reply::pack(&ending) } else { Bytes::new() };
            self.guard.gate.report(grant, outcome, result).await;
        }));
        answer
    }

    /// Passes a body on, and gives it if it is small and whole. Once the agent has gone it is read on, for a retry.
    async fn relay(&self, body: Incoming, to_agent: mpsc::Sender<Option<Bytes>>) -> Option<Bytes> {
        let (mut body, mut kept, mut gone) = (body.into_data_stream(), Some(BytesMut::new()), None);
        let patience = self.upstream.timeout;
        loop {
            let piece = match timeout_at(gone.unwrap_or_else(Instant::now) + patience, body.next()).await {
                Ok(Some(Ok(piece))) => piece,
                Ok(Some(Err(_))) | Err(_) => return None,
                Ok(None) => break,
            };
            kept = kept.filter(|kept| kept.len() + piece.len() <= limits::PARAMS_BYTES);
            kept.iter_mut().for_each(|kept| kept.extend_from_slice(&piece));
            if gone.is_none() && to_agent.send_timeout(Some(piece), patience).await.is_err() {
                gone = Some(Instant::now());
            }
            if gone.is_some() && kept.is_none() {
                return None;
            }
        }
        if gone.is_none() {
            to_agent.send_timeout(None, patience).await.ok();
        }
        kept.map(BytesMut::freeze)
    }

    /// Carries a call that is no action. A stream ends when the token would, or when the guard stops.
    pub async fn pass(&self, agent: Agent, request: http::Request<Bytes>) -> Result<Response> {
        let (head, body) = self.upstream.send(request, agent.headers()).await?.into_parts();
        let draining = self.draining.clone();
        let ends = async move {
            let _place = agent;
            timeout(Duration::from_millis(token::LIFETIME.millis().unsigned_abs()), draining.cancelled())
                .await
        };
        Ok((head.status, head.headers, Body::from_stream(body.into_data_stream().take_until(ends)))
            .into_response())
    }
}

/// The pieces up to a `None`. Without one the body ends in an error, so half an answer never looks whole.
fn body_of(pieces: mpsc::Receiver<Option<Bytes>>) -> Body {
    Body::from_stream(futures::stream::try_unfold(pieces, async |mut pieces| {
        let piece = pieces.recv().await.ok_or(io::ErrorKind::UnexpectedEof)?;
        io::Result::Ok(piece.map(|piece| (piece, pieces)))
    }))
}
