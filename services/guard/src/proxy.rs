//! What both reverse proxies do: take a request whole, carry it once, pass the answer on as it comes, and report.

use std::{io, pin::pin, sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::Request,
    response::{IntoResponse, Response},
};
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout, timeout_at},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use trustmesh_api::admission::Outcome;
use trustmesh_protocol::{Result, limits, refusal, require, token};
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
    pub async fn receive(&self, agent: &Agent, request: Request) -> Result<http::Request<Bytes>> {
        let (mut head, body) = request.into_parts();
        let body = agent.place.lobbies.arriving.wait(bytes_of(body, self.settings.body_limit())).await??;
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
        let sent = agent.place.lobbies.passing.wait(self.upstream.send(request, agent.headers()));
        let (head, body) = sent.await??.into_parts();
        let ((to_agent, pieces), draining) = (mpsc::channel(PIECES_AHEAD), self.draining.clone());
        // A task of its own, since an answer that the agent does not read is never polled, and could not make way.
        tokio::spawn(async move {
            // The whole of it, or the task would capture the lobbies alone and give back the permits.
            let place = agent.place;
            let lifetime = Duration::from_millis(token::LIFETIME.millis().unsigned_abs());
            let passed = async {
                let ends = timeout(lifetime, draining.cancelled());
                let mut body = pin!(body.into_data_stream().take_until(ends));
                while let Some(piece) = body.next().await {
                    to_agent.send(Some(piece.ok()?)).await.ok()?;
                }
                to_agent.send(None).await.ok()
            };
            tokio::select! {
                _ = place.lobbies.passing.wait(passed) => {}
                () = to_agent.closed() => {}
            }
        });
        Ok((head.status, head.headers, body_of(pieces)).into_response())
    }
}

/// A copy, since each piece would pin its connection's read buffer, and tiny pieces take more than their bytes.
async fn bytes_of(body: Body, most: usize) -> Result<Bytes> {
    let (mut body, mut whole, deadline) =
        (body.into_data_stream(), BytesMut::new(), Instant::now() + BODY_TIMEOUT);
    let broken = || refusal!(ArgumentInvalid, "the body broke off, or took over {BODY_TIMEOUT:?}");
    while let Some(piece) = timeout_at(deadline, body.next()).await.map_err(|_| broken())? {
        let piece = piece.map_err(|_| broken())?;
        require!(
            whole.len() + piece.len() <= most,
            LimitExceeded,
            "the body is past the limit of {most} bytes"
        );
        whole.extend_from_slice(&piece);
    }
    Ok(whole.freeze())
}

/// The pieces up to a `None`. Without one the body ends in an error, so half an answer never looks whole.
fn body_of(pieces: mpsc::Receiver<Option<Bytes>>) -> Body {
    Body::from_stream(futures::stream::try_unfold(pieces, async |mut pieces| {
        let piece = pieces.recv().await.ok_or(io::ErrorKind::UnexpectedEof)?;
        io::Result::Ok(piece.map(|piece| (piece, pieces)))
    }))
}
