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
use crate::net::connection::Activity;
use crate::net::stream::Stream;
use crate::refusal::Refusal;

const RATE_LIMIT: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
const AUTHORIZATION: &str = "/envoy.service.auth.v3.Authorization/Check";
const HEALTH: &str = "/grpc.health.v1.Health/Check";

/// Envoy opens another connection when it needs more.
const MAX_STREAMS: usize = 1024;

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
                        calls.push(unconstrained(call(limiter, activity, request, reply)));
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

async fn call(limiter: &Limiter, activity: &Activity, request: Request<RecvStream>, reply: SendResponse<Bytes>) {
    let _in_flight = activity.request();
    let interface = match request.uri().path() {
        RATE_LIMIT => Some(Interface::EnvoyRateLimit),
        AUTHORIZATION => Some(Interface::EnvoyExtAuthz),
        HEALTH => None,
        _ => return wire::send(reply, Err(Status::unimplemented())),
    };
    let is_admitted = limiter.shared.tokens.admit(request.headers());
    let deadline = wire::deadline(request.headers());
    let message = limiter.reader.read(request.into_body(), MAX_MESSAGE_BYTES + wire::PREFIX).await;
    let message = message.map_err(Refusal::from);
    let answer = match interface {
        None => check_health(limiter, message),
        Some(interface) if !is_admitted => Err(limiter.refused(interface, Refusal::unauthorized()).into()),
        Some(Interface::EnvoyRateLimit) => ratelimit::answer(limiter, message, deadline).await,
        Some(_) => authz::answer(limiter, message, deadline).await,
    };
    wire::send(reply, answer);
}

fn check_health(limiter: &Limiter, message: Result<Bytes, Refusal>) -> Result<Bytes, Status> {
    let health::Request { service } = wire::decode(message?)?;
    let is_ours = |method: &&str| method.split('/').nth(1) == Some(&service);
    if !service.is_empty() && ![RATE_LIMIT, AUTHORIZATION].iter().any(is_ours) {
        return Err(Status::unknown_service());
    }
    let status = if limiter.shared.state.is_ready() { health::SERVING } else { health::NOT_SERVING };
    Ok(wire::encode(&health::Response { status }))
}
