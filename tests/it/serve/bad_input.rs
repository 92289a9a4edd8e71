use envoy_types::pb::envoy::service::ratelimit::v3::RateLimitResponse;
use prost::Message;
use serde_json::{Map, json};
use weir_tests::limiter::Answer;
use weir_tests::rls::{self, Code};
use weir_tests::{Limiter, binary, free_port};

use super::wire::{Raw, SHOULD_RATE_LIMIT, framed, grpc};
use super::{free_plan, limiter};

async fn post(limiter: &Limiter, path: &str, body: impl Into<reqwest::Body>) -> Answer {
    Answer::to(limiter.client.post(format!("{}{path}", limiter.url)).body(body)).await
}

#[tokio::test]
async fn bad_json_gets_a_problem_that_names_the_field_and_charges_nothing() {
    let limiter = limiter(&[free_plan()]).start().await;
    let with = |rest: &str| format!(r#"{{"attributes": {{"plan": "free", "api_key": "k"}}, {rest}}}"#);
    let many: Map<_, _> = (0..129).map(|n| (format!("a{n}"), json!("x"))).collect();
    let deep = format!(r#"{{"attributes": {{"a": {}"#, "[".repeat(100_000));

    for (body, status, field, words) in [
        (String::new(), 400, None, "not a JSON object"),
        ("[]".into(), 400, None, "not a JSON object"),
        ("plan=free".into(), 400, None, "not a JSON object"),
        ("{'cost': 1}".into(), 400, None, "is not JSON"),
        (with(r#""cost": 1} {"#), 400, None, "trailing characters"),
        (r#"{"attributes": {"plan": "fr"#.into(), 400, Some("attributes.plan"), "is not JSON"),
        (with(r#""cost": 1e999"#), 400, Some("cost"), "out of range"),
        (with(r#""cost": -1"#), 422, Some("cost"), "from 0 to 1000000000000000"),
        (with(r#""cost": 1000000000000001"#), 422, Some("cost"), "from 0 to 1000000000000000"),
        (with(r#""cost": 1e300"#), 422, Some("cost"), "from 0 to 1000000000000000"),
        (with(r#""cost": 0.5"#), 422, Some("cost"), "not a whole number"),
        (with(r#""cost": "1""#), 422, Some("cost"), "number"),
        (with(r#""costs": 1"#), 422, Some("costs"), "unknown field"),
        (with(r#""domain": "nowhere""#), 422, Some("domain"), "nowhere"),
        (with(r#""keys": []"#), 422, Some("keys"), "is empty"),
        (with(r#""keys": [{"rule_id": "typo", "key": "k"}]"#), 422, Some("keys[0].rule_id"), "typo"),
        (with(r#""keys": [{"rule_id": "free"}]"#), 422, Some("keys[0].key"), "api_key"),
        (r#"{"attributes": {"version": 1.10}}"#.into(), 422, Some("attributes.version"), "put it in quotes"),
        (deep, 422, Some("attributes.a"), "expected a string"),
        (json!({"attributes": many}).to_string(), 422, Some("attributes"), "at most 128"),
        (json!({"attributes": {"a": "x".repeat(65_537)}}).to_string(), 422, Some("attributes.a"), "at most 64 KiB"),
        (with(r#""cost": 1"#) + &" ".repeat(3 << 20), 413, None, "at most 1 MiB"),
    ] {
        let answer = post(&limiter, "/v1/check", body).await;
        assert_eq!((answer.status, answer.body["field"].as_str()), (status, field), "{answer:?}");
        assert!(answer.body["detail"].as_str().unwrap().contains(words), "{answer:?}");
        assert_eq!(answer.header("content-type"), Some("application/problem+json"));
    }

    let batch = post(&limiter, "/v1/check/batch", format!("[{}]", vec![with(r#""cost": 1"#); 1001].join(","))).await;
    assert_eq!((batch.status, batch.body["detail"].as_str().unwrap().contains("at most 1000")), (413, true));
    assert_eq!(limiter.get("/v1/check").await.status, 405);
    assert_eq!(limiter.get("/v1/auth/apache").await.status, 404);

    let as_windows_saves_it = format!("\u{feff}\r\n{}\r\n", with(r#""domain": null"#));
    assert_eq!(post(&limiter, "/v1/check", as_windows_saves_it).await.body["remaining"], 1);
}

#[tokio::test]
async fn a_body_that_promises_too_much_is_refused_before_it_arrives() {
    let limiter = limiter(&[free_plan()]).start().await;
    let mut socket = tokio::net::TcpStream::connect(("127.0.0.1", limiter.http_port)).await.unwrap();
    let head = "POST /v1/check HTTP/1.1\r\nHost: weir\r\nContent-Length: 9000000000\r\n\r\n";
    tokio::io::AsyncWriteExt::write_all(&mut socket, head.as_bytes()).await.unwrap();

    let mut status = [0; 12];
    tokio::io::AsyncReadExt::read_exact(&mut socket, &mut status).await.unwrap();

    assert_eq!(&status, b"HTTP/1.1 413");
    assert_eq!(Raw::exchange(limiter.http_port, b"\x16\x03\x01 not HTTP\r\n\r\n").await.status, 400);
}

#[tokio::test]
async fn bad_protobuf_gets_a_status_that_names_the_cause() {
    let limiter = limiter(&[free_plan()]).start().await;
    let good = rls::request("default", &[&[("plan", "free")]]).encode_to_vec();

    for (body, words) in [
        (Vec::new(), "not one gRPC message"),
        (framed(&good)[..9].to_vec(), "not one gRPC message"),
        ([framed(&good), framed(&good)].concat(), "not one gRPC message"),
        (vec![0, 0xff, 0xff, 0xff, 0xff], "not one gRPC message"),
        (vec![1, 0, 0, 0, 0], "compressed"),
        (framed(&good[..good.len() - 1]), "Request.descriptors"),
        (framed(&[0xff; 40]), "invalid varint"),
        (framed(&[0x7b; 5000]), "recursion limit"),
    ] {
        let (code, message) = grpc(limiter.grpc_port, SHOULD_RATE_LIMIT, &[], body).await.unwrap_err();
        assert!(code == 3 && message.contains(words), "{code} {message}");
    }
    let version_2 = "/envoy.service.ratelimit.v2.RateLimitService/ShouldRateLimit";
    assert_eq!(grpc(limiter.grpc_port, version_2, &[], framed(&good)).await.unwrap_err().0, 12);
}

#[tokio::test]
async fn a_gateway_gets_a_denial_for_what_is_past_the_limits_since_an_error_would_let_it_through() {
    let limiter = limiter(&[free_plan()]).start().await;
    let names: Vec<_> = (0..129).map(|n| format!("a{n}")).collect();
    let entries: Vec<_> = names.iter().map(|name| (name.as_str(), "x")).collect();
    let mut absurd = rls::request("default", &[&[("plan", "free"), ("api_key", "k")]]);
    absurd.descriptors[0].hits_addend = Some(envoy_types::pb::google::protobuf::UInt64Value { value: u64::MAX });

    for (request, words) in [
        (rls::request("default", &[&[("api_key", &"k".repeat(65_537))]]), "api_key: is too long"),
        (rls::request("default", &[&[("api_key", &"k".repeat(3 << 20))]]), "at most 1 MiB"),
        (rls::request("default", &[&entries]), "entries: there are too many"),
        (rls::request("default", &[&entries[..65], &entries[65..]]), "entries: there are too many"),
        (rls::request("default", &[&entries[..1]; 129]), "descriptors: there are too many"),
        (absurd, "cost: is not a cost"),
    ] {
        let answer = grpc(limiter.grpc_port, SHOULD_RATE_LIMIT, &[], framed(&request.encode_to_vec())).await;
        let response = RateLimitResponse::decode(answer.unwrap()).unwrap();
        let body = String::from_utf8_lossy(&response.raw_body);
        assert!(response.overall_code() == Code::OverLimit && body.contains(words), "{body}");
        assert!(response.statuses.len() <= 128);
    }
    let key = format!("X-API-Key: {}", "k".repeat(65_537));
    let forwarded = Raw::send(limiter.http_port, "GET /v1/auth/traefik", &[key.as_bytes()], "").await;
    assert!(forwarded.status == 429 && forwarded.text.contains("api_key: is too long"), "{forwarded:?}");
}

#[tokio::test]
async fn a_limiter_that_cannot_start_says_why() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("good.yaml"), free_plan()).unwrap();
    std::fs::write(folder.path().join("broken.yaml"), "rules: [").unwrap();
    std::fs::write(folder.path().join("absurd.yaml"), super::daily("big", u64::MAX >> 2, "key: [user]")).unwrap();
    let taken = std::net::TcpListener::bind(("127.0.0.1", free_port())).unwrap();
    let port_in_use = format!("--rules good.yaml --grpc {}", taken.local_addr().unwrap());

    for (flags, code, words) in [
        ("", 2, "--rules <PATH>|--nats <URL>"),
        ("--nats nats://127.0.0.1:1", 2, "--redis"),
        ("--rules good.yaml --redis-timeout 15", 2, "give a number and a unit"),
        ("--rules good.yaml --threads 0", 2, "--threads"),
        ("--rules good.yaml --headers draft", 2, "is not a header style"),
        ("--rules good.yaml --attribute plan", 2, "customer=X-Customer"),
        ("--rules good.yaml --trusted-proxies 10.0.0.0/33", 2, "is not an address range"),
        ("--rules missing.yaml", 1, "missing.yaml"),
        ("--rules broken.yaml", 1, "broken.yaml"),
        ("--rules absurd.yaml", 1, "limit"),
        ("--rules good.yaml --token=", 1, "--token is empty"),
        ("--rules good.yaml --redis http://weir:hunter2@127.0.0.1:1", 1, "--redis"),
        ("--rules good.yaml --tls-cert good.yaml --tls-key good.yaml", 1, "--tls-cert: the file holds no PEM"),
        (&port_in_use, 1, "--grpc: cannot listen"),
    ] {
        let mut command = binary("weir");
        command.arg("serve").args(flags.split_whitespace()).current_dir(&folder);
        command.env("WEIR_HTTP", "127.0.0.1:0").env("WEIR_GRPC", "127.0.0.1:0");
        let mut process = weir_tests::Process::spawn("weir", command, weir_tests::Ready::AtOnce);

        assert_eq!(process.wait_for_exit().await.code(), Some(code), "{flags}");
        assert!(process.log().contains(words) && !process.log().contains("hunter2"), "{flags}");
    }
}
