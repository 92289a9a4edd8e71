//! Starting, stopping, and the life of a connection.

use std::cell::Cell;

use futures::future::join_all;
use prost::Message;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use weir_tests::poll::DEADLINE;
use weir_tests::process::Signal;
use weir_tests::{Limiter, Proxy, Redis, eventually, eventually_eq, eventually_some, free_port, rls};

use super::wire::{self, Raw, SHOULD_RATE_LIMIT, framed, grpc, is_serving};
use super::{daily, free_plan, limiter};

fn check_message() -> Vec<u8> {
    framed(&rls::request("default", &[&[("user", "u")]]).encode_to_vec())
}

async fn connect(port: u16) -> TcpStream {
    TcpStream::connect(("127.0.0.1", port)).await.unwrap()
}

/// Keeps 16 checks in flight on one gRPC connection until the limiter says GOAWAY. Any other end is a lost check.
async fn load_until_goaway(port: u16, answered: &Cell<u64>) {
    let (client, connection) = h2::client::handshake(connect(port).await).await.unwrap();
    tokio::spawn(connection);
    join_all((0..16).map(async |_| {
        loop {
            match wire::call(client.clone(), SHOULD_RATE_LIMIT, &[], check_message()).await {
                Ok(answer) => answered.set(answered.get() + answer.map(|_| 1).unwrap()),
                Err(error) => {
                    break assert!(error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR), "{error}");
                }
            }
        }
    }))
    .await;
}

/// Sends checks on one HTTP connection until an answer says that it is the last.
async fn load_until_close(url: &str, answered: &Cell<u64>) {
    let client = weir_tests::http::client();
    loop {
        let request = client.post(format!("{url}/v1/check")).json(&json!({"attributes": {"user": "u"}}));
        let answer = weir_tests::limiter::Answer::to(request).await;
        assert_eq!(answer.status, 200);
        answered.update(|count| count + 1);
        if answer.header("connection") == Some("close") {
            break;
        }
    }
}

#[tokio::test]
async fn after_sigterm_a_limiter_is_unready_and_goes_on_deciding() {
    let mut limiter = limiter(&[free_plan()]).flag("--shutdown-delay", "1h").start().await;
    assert!(is_serving(limiter.grpc_port).await);

    limiter.process.signal(Signal::TERM);

    eventually_eq("it is unready", 503, async || limiter.get("/readyz").await.status).await;
    assert!(!is_serving(limiter.grpc_port).await);
    assert_eq!(limiter.get("/healthz").await.status, 200);
    assert_eq!(limiter.check(json!({"plan": "free", "api_key": "k"})).await.body["remaining"], 1);
    limiter.process.signal(Signal::INT);
    assert!(limiter.process.wait_for_exit().await.success());
}

#[tokio::test]
async fn sigterm_under_load_loses_no_check_in_flight() {
    let redis = Redis::start().await;
    let stalling = Proxy::start(redis.port);
    let rules = [daily("all", 1_000_000_000, "key: [global]")];
    let builder = limiter(&rules).redis(&format!("redis://127.0.0.1:{}", stalling.port)).flag("--threads", 2);
    let mut limiter = builder.flag("--shutdown-delay", "0s").flag("--shutdown-timeout", "60s").start().await;
    let (url, ports) = (limiter.url.clone(), [limiter.grpc_port; 2]);
    let answered: [Cell<u64>; 3] = Default::default();

    let load = async {
        let grpc = join_all(ports.iter().zip(&answered).map(|(&port, count)| load_until_goaway(port, count)));
        tokio::join!(grpc, load_until_close(&url, &answered[2]));
    };
    let stop = async {
        eventually("all are under way", async || answered.iter().all(|count| count.get() > 50)).await;
        // Longer than a quiet connection is kept, so that each has checks in flight when it would be closed.
        stalling.delay(std::time::Duration::from_millis(750));
        limiter.process.terminate().await
    };
    let ((), exit) = tokio::join!(load, stop);

    assert!(exit.success());
    assert!(!limiter.process.log().contains("--shutdown-timeout"));
}

#[tokio::test]
async fn an_old_connection_is_asked_to_reconnect_and_loses_nothing() {
    let rules = [daily("all", 1_000_000_000, "key: [global]")];
    let limiter = limiter(&rules).flag("--max-connection-age", "300ms").start().await;
    let answered = Cell::new(0);

    let load = async {
        tokio::join!(load_until_goaway(limiter.grpc_port, &answered), load_until_close(&limiter.url, &answered))
    };
    timeout(DEADLINE, load).await.unwrap();

    assert_eq!(limiter.metrics().await.sum("weir_checks_total", &[]), answered.get() as f64);
}

#[tokio::test]
async fn callers_that_say_nothing_or_never_finish_are_closed_and_their_places_go_to_the_next() {
    let builder = limiter(&[free_plan()]).flag("--idle-timeout", "200ms").flag("--max-connections", 1);
    let limiter = builder.spawn();
    let open =
        async |port| eventually_some("it listens", async || TcpStream::connect(("127.0.0.1", port)).await.ok()).await;
    let (mut silent, mut slow) = (open(limiter.grpc_port).await, open(limiter.http_port).await);
    slow.write_all(b"GET /healthz HTTP/1.1\r\nHost:").await.unwrap();

    assert_eq!(Raw::send(limiter.http_port, "GET /healthz", &[], "").await.status, 200);

    // The only place was its own, so it has been closed already.
    assert_eq!(std::io::Read::read(&mut slow.into_std().unwrap(), &mut [0]).unwrap(), 0);
    timeout(DEADLINE, silent.read_to_end(&mut Vec::new())).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_limiter_with_no_rule_set_yet_is_unready_and_decides_nothing() {
    let limiter = Limiter::builder().nats(&format!("nats://127.0.0.1:{}", free_port())).redis("none").spawn();
    eventually("it lives", async || limiter.client.get(format!("{}/healthz", limiter.url)).send().await.is_ok()).await;

    assert_eq!(limiter.get("/readyz").await.status, 503);
    assert!(!is_serving(limiter.grpc_port).await);
    assert_eq!(limiter.check(json!({"user": "u"})).await.status, 503);
    assert_eq!(limiter.get("/v1/auth/nginx").await.status, 503);
    assert_eq!(grpc(limiter.grpc_port, SHOULD_RATE_LIMIT, &[], check_message()).await.unwrap_err().0, 14);
}

#[tokio::test]
async fn a_limiter_starts_without_redis_says_degraded_and_connects_later() {
    let mut redis = Redis::start().await;
    redis.process.kill();
    let rules = [daily("login", 5, "match: {kind: login}, key: [user], failMode: Closed"), free_plan()];
    let limiter = limiter(&rules).redis(&redis.url()).start().await;
    let login = json!({"kind": "login", "user": "u"});

    let (closed, local) =
        (limiter.check(login.clone()).await, limiter.check(json!({"plan": "free", "api_key": "k"})).await);
    assert_eq!((closed.status, closed.degraded(), local.status, local.degraded()), (429, true, 200, true));
    let envoy = limiter.rls().await.check(&[("kind", "login"), ("user", "u")]).await;
    assert_eq!(envoy.overall_code(), rls::Code::OverLimit);
    let metrics = limiter.metrics().await;
    let degraded = |mode| metrics.sum("weir_degraded_decisions_total", &[("fail_mode", mode)]);
    assert_eq!((degraded("closed"), degraded("local")), (2.0, 1.0));
    eventually("the breaker shows", async || limiter.metrics().await.sum("weir_redis_breaker_open", &[]) == 1.0).await;

    redis.process.restart().await;
    eventually("it counts again", async || !limiter.check(login.clone()).await.degraded()).await;
    assert!(limiter.metrics().await.sum("weir_redis_call_duration_seconds_count", &[]) >= 1.0);
}

#[tokio::test]
async fn an_ipv6_socket_takes_ipv4_callers_too() {
    // The mapped address needs a socket of both families, as `[::]` does, and stays on loopback.
    let (http, grpc) = (free_port(), free_port());
    let builder = limiter(&[free_plan()]).flag("--http", format!("[::ffff:127.0.0.1]:{http}"));
    let limiter = builder.flag("--grpc", format!("[::1]:{grpc}")).spawn();
    let ready = || limiter.client.get(format!("http://127.0.0.1:{http}/readyz")).send();
    eventually("it answers on IPv4", async || ready().await.is_ok()).await;

    let (client, connection) = h2::client::handshake(TcpStream::connect(("::1", grpc)).await.unwrap()).await.unwrap();
    tokio::spawn(connection);

    assert!(wire::call(client, SHOULD_RATE_LIMIT, &[], check_message()).await.unwrap().is_ok());
}

#[tokio::test]
async fn a_report_counts_though_its_sender_hangs_up_at_once() {
    let limiter = limiter(&[free_plan()]).start().await;
    let body = json!({"keys": [{"rule_id": "free", "key": "k"}], "cost": 2}).to_string();
    let report = format!("POST /v1/report HTTP/1.1\r\nHost: weir\r\nContent-Length: {}\r\n\r\n{body}", body.len());

    connect(limiter.http_port).await.write_all(report.as_bytes()).await.unwrap();

    eventually_eq("it is counted", 1.0, async || limiter.metrics().await.sum("weir_reports_total", &[])).await;
    assert_eq!(limiter.check(json!({"plan": "free", "api_key": "k"})).await.status, 429);
}
