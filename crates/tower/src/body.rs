//! A response's body, which holds the request's slots until it ends or is dropped.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;

use crate::answer::Slots;

pin_project! {
    /// The service's own body, or that of a denial.
    pub struct ResponseBody<B> {
        #[pin]
        inner: Option<B>,
        denial: Bytes,
        slots: Option<Slots>,
    }
}

impl<B> ResponseBody<B> {
    pub(crate) fn of_service(inner: B, slots: Option<Slots>) -> Self {
        Self { inner: Some(inner), denial: Bytes::new(), slots }
    }

    pub(crate) fn of_denial(text: String) -> Self {
        Self { inner: None, denial: text.into(), slots: None }
    }
}

/// Empty. Other layers ask this of a body.
impl<B> Default for ResponseBody<B> {
    fn default() -> Self {
        Self::of_denial(String::new())
    }
}

impl<B: Body<Data = Bytes>> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let this = self.project();
        let Some(inner) = this.inner.as_pin_mut() else {
            return Poll::Ready((!this.denial.is_empty()).then(|| Ok(Frame::data(std::mem::take(this.denial)))));
        };
        let frame = ready!(inner.poll_frame(context));
        if !matches!(&frame, Some(Ok(frame)) if frame.is_data()) {
            *this.slots = None;
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.as_ref().map_or(self.denial.is_empty(), Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.as_ref().map_or(SizeHint::with_exact(self.denial.len() as u64), Body::size_hint)
    }
}
