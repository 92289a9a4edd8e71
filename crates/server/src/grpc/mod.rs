//! The gRPC port: unary calls, directly on h2.

mod authz;
mod descriptors;
mod proto;
mod ratelimit;
mod wire;

use std::future::poll_fn;
use std::task::Poll;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use h2::RecvStream;
use h2::server::SendResponse;
use http::Request;
use tokio::task::coop::unconstrained;
use weir_core::MAX_MESSAGE_BYTES;

use self::proto::health;
use self::wire::Status;
use crate::limiter::{Interface, Limiter};
use crate::net::body::Unread;
use crate::net::connection::Activity;
use crate::net::stream::Stream;
use crate::refusal::Refusal;

const RATE_LIMIT: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
const AUTHORIZATION: &str = "/envoy.service.auth.v3.Authorization/Check";
const HEALTH: &str = "/grpc.health.v1.Health/Check";

/// Envoy opens another connection when it needs more.
const MAX_STREAMS: usize = 1024;
/// Health needs no token, so it must not be able to fill the budget for messages.
const MAX_HEALTH_BYTES: usize = 256;

pub async fn serve(limiter: &Limiter, stream: &mut Stream, activity: &Activity) {
    let handshake = h2::server::Builder::new()
        .max_concurrent_streams(MAX_STREAMS as u32)
        // After a stall of ours, Envoy has cancelled all that timed out. That is no attack.
        .max_pending_accept_reset_streams(4 * MAX_STREAMS)
        .max_header_list_size(16 << 10)
        .initial_window_size(1 << 20)
        .initial_connection_window_size(2 << 20)
        .handshake(stream);
    let Ok(mut connection) = handshake.await else { return };
    poll_fn(|cx| {
        activity.wake_on_closing(cx.waker());
        Poll::Ready(())
    })
    .await;

    // One task runs the connection and all its calls, so that every call that can answer does so before h2 writes.
    let mut calls = FuturesUnordered::new();
    let mut is_leaving = false;
    poll_fn(|cx| {
        if activity.is_closing() && !std::mem::replace(&mut is_leaving, true) {
            connection.graceful_shutdown();
        }
        for _ in 0..2 {
            while let Poll::Ready(Some(())) = calls.poll_next_unpin(cx) {}
            let before = calls.len();
            loop {
                // A call that was cancelled runs on, and no longer counts as a stream.
                if calls.len() >= 2 * MAX_STREAMS {
                    if connection.poll_closed(cx).is_ready() {
                        return Poll::Ready(());
                    }
                    break;
                }
                match connection.poll_accept(cx) {
                    Poll::Ready(Some(Ok((request, reply)))) => {
                        calls.extend(begin(limiter, activity, request, reply).map(unconstrained));
                    }
                    Poll::Ready(_) => return Poll::Ready(()),
                    Poll::Pending => break,
                }
            }
            if calls.len() == before {
                return Poll::Pending;
            }
        }
        // There is more to do, after the other connections have had their turn.
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;

    // A report counts even if its caller has gone.
    drop(connection);
    while calls.next().await.is_some() {}
}

#[derive(Clone, Copy)]
enum Method {
    RateLimit,
    Authorization,
    Health,
}

/// Refuses at once, or returns the rest of the call. That holds nothing of the request's head, since every byte of a
/// waiting call is copied, and then competes for the cache with hundreds of others.
fn begin<'a>(
    limiter: &'a Limiter,
    activity: &'a Activity,
    request: Request<RecvStream>,
    mut reply: SendResponse<Bytes>,
) -> Option<impl Future<Output = ()> + 'a> {
    let in_flight = activity.request();
    let admitted = |method, interface| match limiter.shared.tokens.admit(request.headers()) {
        true => Ok((method, MAX_MESSAGE_BYTES + wire::PREFIX)),
        false => Err(limiter.refused(interface, Refusal::unauthorized()).into()),
    };
    let method = match request.uri().path() {
        RATE_LIMIT => admitted(Method::RateLimit, Interface::EnvoyRateLimit),
        AUTHORIZATION => admitted(Method::Authorization, Interface::EnvoyExtAuthz),
        HEALTH => Ok((Method::Health, MAX_HEALTH_BYTES)),
        _ => Err(Status::unimplemented()),
    };
    let deadline = wire::deadline(request.headers());
    let (method, limit) = match method {
        Ok(method) => method,
        Err(status) => {
            wire::send(&mut reply, Err(status));
            return None;
        }
    };
    let body = request.into_body();
    Some(async move {
        let _in_flight = in_flight;
        let message = limiter.reader.read(body, limit).await;
        let answer = match method {
            Method::RateLimit => ratelimit::answer(limiter, message, deadline).await,
            Method::Authorization => Box::pin(authz::answer(limiter, message, deadline)).await,
            Method::Health => check_health(limiter, message),
        };
        wire::send(&mut reply, answer);
    })
}

fn check_health(limiter: &Limiter, message: Result<Bytes, Unread>) -> Result<Bytes, Status> {
    let health::Request { service } = wire::decode(message)?;
    let is_ours = |method: &&str| method.split('/').nth(1) == Some(&service);
    if !service.is_empty() && ![RATE_LIMIT, AUTHORIZATION].iter().any(is_ours) {
        return Err(Status::unknown_service());
    }
    let status = if limiter.shared.state.is_ready() { health::SERVING } else { health::NOT_SERVING };
    Ok(wire::encode(&health::Response { status }))
}
