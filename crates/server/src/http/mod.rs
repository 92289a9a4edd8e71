//! The HTTP ports, directly on hyper.

mod forward_auth;
mod json;
mod openapi;
mod reply;

use std::convert::Infallible;

use http::header::{ALLOW, CONNECTION};
use http::{HeaderValue, Method, Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;

use weir_core::MAX_MESSAGE_BYTES;

use self::json::Call;
use self::reply::Reply;
use crate::limiter::{Interface, Limiter};
use crate::net::Port;
use crate::net::connection::Activity;
use crate::net::stream::Stream;
use crate::refusal::{Reason, Refusal};

pub async fn serve(limiter: &Limiter, port: Port, stream: &mut Stream, activity: &Activity) {
    let service = service_fn(|request| async move {
        let _in_flight = activity.request();
        let mut reply = route(limiter, port, request).await;
        if activity.is_closing() {
            reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok::<_, Infallible>(reply)
    });
    let mut http = http1::Builder::new();
    // A caller that hangs up after sending is still decided, so a report that nobody waits for counts.
    http.half_close(true).auto_date_header(false).header_read_timeout(None).max_buf_size(MAX_MESSAGE_BYTES / 4);
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}

async fn route(limiter: &Limiter, port: Port, request: Request<Incoming>) -> Reply {
    let path = request.uri().path();
    let call = match path {
        "/healthz" => return reply::text(StatusCode::OK, "ok\n"),
        "/readyz" if limiter.shared.state.is_ready() => return reply::text(StatusCode::OK, "ready\n"),
        "/readyz" => return reply::text(StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
        "/metrics" if port == Port::Probes => return metrics(limiter).await,
        _ if port == Port::Probes => return not_found("this port serves /healthz, /readyz and /metrics"),
        "/v1/check" => Some(Call::Check),
        "/v1/check/batch" => Some(Call::Batch),
        "/v1/report" => Some(Call::Report),
        _ => None,
    };
    let forward_auth = call.is_none().then(|| forward_auth::Target::of(path)).flatten();
    if !limiter.shared.tokens.admit(request.headers()) {
        let interface = if forward_auth.is_some() { Interface::ForwardAuth } else { Interface::Http };
        return reply::refusal(&limiter.refused(interface, Refusal::unauthorized()));
    }
    match (call, forward_auth) {
        (Some(call), _) if request.method() == Method::POST => {
            let answer = json::answer(limiter, call, request.into_body()).await;
            answer.unwrap_or_else(|refusal| reply::refusal(&limiter.refused(Interface::Http, refusal)))
        }
        (Some(_), _) => {
            let mut reply =
                reply::refusal(&Refusal::new(Reason::Malformed, StatusCode::METHOD_NOT_ALLOWED, "use POST"));
            reply.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
            reply
        }
        (None, Some(target)) => forward_auth::answer(limiter, target, request.headers()).await,
        (None, None) if path == "/metrics" => metrics(limiter).await,
        (None, None) if path == "/openapi.json" => reply::json(StatusCode::OK, openapi::document().into_bytes()),
        (None, None) => not_found("there is no such path; /openapi.json lists them"),
    }
}

/// Rendered on another thread, since 10,000 rules take milliseconds.
async fn metrics(limiter: &Limiter) -> Reply {
    let shared = limiter.shared.clone();
    match tokio::task::spawn_blocking(move || crate::metrics::render(&shared)).await {
        Ok(Ok(text)) => reply::new(StatusCode::OK, "application/openmetrics-text; version=1.0.0; charset=utf-8", text),
        _ => reply::text(StatusCode::INTERNAL_SERVER_ERROR, "the metrics could not be written\n"),
    }
}

fn not_found(detail: &'static str) -> Reply {
    reply::refusal(&Refusal::new(Reason::Malformed, StatusCode::NOT_FOUND, detail))
}
