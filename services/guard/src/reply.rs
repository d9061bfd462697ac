//! An upstream's answer, as admission keeps it for a retry: a line of JSON, and then the body.

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{HeaderMap, StatusCode, header};
use trustmesh_protocol::{Refusal, Result, limits, refusal};

type Head = Result<(u16, Vec<(String, String)>), Refusal>;

#[derive(Debug)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// `None` if it was too large, or broke off.
    pub body: Option<Bytes>,
}

impl Reply {
    /// What a retry will be told.
    pub fn pack(ending: &Result<Self>) -> Bytes {
        let packed = |head: Head, body: &[u8]| {
            Bytes::from([serde_json::json!(head).to_string().as_bytes(), b"\n", body].concat())
        };
        let Self { status, headers, body } = match ending {
            Ok(reply) => reply,
            Err(refusal) => return packed(Err(refusal.clone()), b""),
        };
        let lasting = headers.iter().filter(|(name, _)| ![header::SET_COOKIE, header::DATE].contains(name));
        let lasting =
            lasting.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
        let whole = body.as_ref().map(|body| packed(Ok((status.as_u16(), lasting.collect())), body));
        whole.filter(|whole| whole.len() <= limits::PARAMS_BYTES).unwrap_or_else(|| {
            let lost = refusal!(
                GrantRedeemed,
                "the first try got status {status}, with an answer too large or broken to keep"
            );
            packed(Err(lost), b"")
        })
    }

    pub fn unpack(packed: &Bytes) -> Result<Self> {
        let read = || {
            let end = packed.iter().position(|byte| *byte == b'\n')?;
            let (status, headers) = match serde_json::from_slice::<Head>(&packed[..end]).ok()? {
                Ok(head) => head,
                Err(refusal) => return Some(Err(refusal)),
            };
            let headers =
                headers.into_iter().map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
            let (status, body) = (status.try_into().ok()?, Some(packed.slice(end + 1..)));
            Some(Ok(Self { status, headers: headers.collect::<Option<_>>()?, body }))
        };
        read().unwrap_or_else(|| {
            Err(refusal!(GrantRedeemed, "the request id has been used, and no answer was kept"))
        })
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        (self.status, self.headers, axum::body::Body::from(self.body.unwrap_or_default())).into_response()
    }
}
