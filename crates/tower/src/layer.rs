//! The tower layer: check, then call the service or deny.

use std::pin::Pin;
use std::sync::Once;
use std::task::{Context, Poll, ready};

use http::request::Parts;
use http::{Request, Response};
use pin_project_lite::pin_project;
use tower::{Layer, Service};
use weir_core::Phase;

use crate::limiter::{Outcome, Pending, Started};
use crate::refusal::{self, Protocol};
use crate::{Answer, Check, Error, Limiter, ResponseBody};

/// Made by [`Limiter::layer`].
#[derive(Clone)]
pub struct RateLimitLayer<F> {
    limiter: Limiter,
    describe: F,
}

impl<F> RateLimitLayer<F> {
    pub(crate) fn new(limiter: Limiter, describe: F) -> Self {
        Self { limiter, describe }
    }
}

impl<S, F: Clone> Layer<S> for RateLimitLayer<F> {
    type Service = RateLimit<S, F>;

    fn layer(&self, inner: S) -> Self::Service {
        RateLimit { inner, layer: self.clone() }
    }
}

/// A service behind a rate limit.
#[derive(Clone)]
pub struct RateLimit<S, F> {
    inner: S,
    layer: RateLimitLayer<F>,
}

impl<S, F, In, Out> Service<Request<In>> for RateLimit<S, F>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone,
    F: for<'a> Fn(&'a Parts, &mut Check<'a>),
{
    type Response = Response<ResponseBody<Out>>;
    type Error = S::Error;
    type Future = ResponseFuture<S, In>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let (head, body) = request.into_parts();
        let started = {
            let mut check = Check::new();
            check.set("method", head.method.as_str()).set("path", head.uri.path());
            (self.layer.describe)(&head, &mut check);
            self.layer.limiter.start(&check, Phase::Check)
        };
        let request = Request::from_parts(head, body);
        let state = match started {
            Started::Done(outcome) => proceed(outcome, &mut self.inner, request),
            Started::Pending(pending) => {
                // Only this one has been polled ready, so it goes with the request and its clone stays.
                let clone = self.inner.clone();
                State::Checking { pending, next: Some(Box::new((std::mem::replace(&mut self.inner, clone), request))) }
            }
        };
        ResponseFuture { state }
    }
}

fn proceed<S: Service<Request<In>>, In>(outcome: Outcome, service: &mut S, request: Request<In>) -> State<S, In> {
    static WARNED: Once = Once::new();
    let refused = |response| State::Refused { response: Some(Box::new(response)) };
    let answer = match outcome {
        Ok(answer) if answer.allowed() => Some(answer),
        Ok(denial) => return refused(refusal::denied(&denial, Protocol::of(request.headers()))),
        Err(Error::Invalid(detail)) => return refused(refusal::invalid(&detail, Protocol::of(request.headers()))),
        // Deleting a domain's last rule must not take the service down.
        Err(error @ Error::UnknownDomain(_)) => {
            WARNED.call_once(|| tracing::warn!(%error, "requests pass with no rate limit"));
            None
        }
    };
    State::Serving { response: service.call(request), answer }
}

pin_project! {
    /// The response of a [`RateLimit`]. Dropping it frees the request's Concurrency slots.
    pub struct ResponseFuture<S, In> where S: Service<Request<In>> {
        #[pin]
        state: State<S, In>,
    }
}

pin_project! {
    #[project = Projected]
    enum State<S, In> where S: Service<Request<In>> {
        Checking { pending: Pending, next: Option<Box<(S, Request<In>)>> },
        Serving { #[pin] response: S::Future, answer: Option<Answer> },
        Refused { response: Option<Box<Response<String>>> },
    }
}

impl<S, In, Out> Future for ResponseFuture<S, In>
where
    S: Service<Request<In>, Response = Response<Out>>,
{
    type Output = Result<Response<ResponseBody<Out>>, S::Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        const POLLED_AGAIN: &str = "a finished future was polled";
        let mut state = self.project().state;
        loop {
            match state.as_mut().project() {
                Projected::Checking { pending, next } => {
                    let outcome = ready!(pending.as_mut().poll(context));
                    let (mut service, request) = *next.take().expect(POLLED_AGAIN);
                    state.set(proceed(outcome, &mut service, request));
                }
                Projected::Serving { response, answer } => {
                    let (response, answer) = (ready!(response.poll(context)), answer.take());
                    return Poll::Ready(response.map(|mut response| {
                        answer.iter().for_each(|answer| answer.add_headers(response.headers_mut()));
                        response.map(|body| ResponseBody::of_service(body, answer.and_then(|answer| answer.slots)))
                    }));
                }
                Projected::Refused { response } => {
                    return Poll::Ready(Ok(response.take().expect(POLLED_AGAIN).map(ResponseBody::of_denial)));
                }
            }
        }
    }
}
