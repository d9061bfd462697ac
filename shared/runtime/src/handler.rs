//! What a handler is given, and the glue between handlers and tonic's generated traits.

use std::pin::Pin;

use trustmesh_protocol::{Did, Result, limits, refusal};

use crate::access::CALLER_HEADER;

/// The answer of a streaming RPC.
pub type Stream<T> = Pin<Box<dyn futures::Stream<Item = Result<T, tonic::Status>> + Send>>;

/// The key on whose behalf a call is made, as the stack has established it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Caller(pub Option<Did>);

impl Caller {
    /// The key.
    pub fn key(self) -> Result<Did> {
        self.0.ok_or_else(|| refusal!(Unauthenticated, "the call is made on nobody's behalf"))
    }

    /// A request to another service on this caller's behalf.
    pub fn request<T>(self, message: T) -> tonic::Request<T> {
        let mut headers = http::HeaderMap::new();
        self.write_to(&mut headers);
        tonic::Request::from_parts(
            tonic::metadata::MetadataMap::from_headers(headers),
            Default::default(),
            message,
        )
    }

    /// Names this caller in the headers of a request to another service.
    pub fn write_to(self, headers: &mut http::HeaderMap) {
        headers.extend(self.0.and_then(|key| Some((CALLER_HEADER, key.to_string().try_into().ok()?))));
    }
}

/// Takes as many items as fit one page, and says whether any were left.
pub fn page<T>(
    items: impl IntoIterator<Item = T>,
    most: usize,
    bytes: impl Fn(&T) -> usize,
) -> (Vec<T>, bool) {
    let (mut taken, mut total) = (Vec::new(), 0);
    for item in items {
        total += bytes(&item);
        if taken.len() == most || (total > limits::BATCH_BYTES && !taken.is_empty()) {
            return (taken, true);
        }
        taken.push(item);
    }
    (taken, false)
}

/// Implements a generated service trait by calling inherent methods of the same names, each of the form
/// `async fn name(&self, Caller, Request) -> Answer<Response>`.
#[macro_export]
macro_rules! rpcs {
    ($service:ident for $handler:ident $(<$param:ident: $bound:path>)? {
        $(type $stream:ident = $item:ty;)*
        $(fn $rpc:ident($request:ty) -> $response:ty;)+
    }) => {
        #[tonic::async_trait]
        impl $(<$param: $bound>)? $service for $handler $(<$param>)? {
            $(type $stream = $crate::Stream<$item>;)*
            $(async fn $rpc(
                &self,
                request: tonic::Request<$request>,
            ) -> std::result::Result<tonic::Response<$response>, tonic::Status> {
                let caller = request.extensions().get::<$crate::Caller>().copied().unwrap_or_default();
                Ok(tonic::Response::new(Self::$rpc(self, caller, request.into_inner()).await?))
            })+
        }
    };
}
