//! An answer's body.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body::Frame;
use tonic::Status;

use crate::pulse::Call;

/// An answer's messages and trailers, as they arrive.
#[derive(Debug)]
pub struct Body {
    pub(crate) stream: h2::RecvStream,
    pub(crate) call: Call,
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = match ready!(self.stream.poll_data(context)) {
            Some(data) => Some(data.map(|data| {
                self.stream.flow_control().release_capacity(data.len()).ok();
                Frame::data(data)
            })),
            None => ready!(self.stream.poll_trailers(context)).transpose().map(|it| it.map(Frame::trailers)),
        };
        Poll::Ready(frame.map(|frame| frame.map_err(|error| self.call.broken(&error))))
    }

    fn is_end_stream(&self) -> bool {
        self.stream.is_end_stream()
    }
}
