//! `weir-tower` in real axum and tonic servers, with each kind of limiter.

mod grpc;
mod remote;
mod slots;

use std::time::Duration;

use axum::Router;
use axum::routing::get;
use http::request::Parts;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use weir_tests::limiter::Answer;
use weir_tests::manifests::{file, rule};
use weir_tests::{Process, Ready, Redis, eventually, free_port, programs};
use weir_tower::{Check, Error, FailMode, InProcess, Limiter, LimiterClient, Remote};

const PATIENCE: Duration = Duration::from_secs(60);

fn rules() -> String {
    let on = |route: &str, algorithm: &str, limit: u32| json!({"match": {"route": route}, "key": ["user"], "algorithm": algorithm, "limit": limit, "window": "1d"});
    let (mut tokens, mut queue) = (on("/slow/*", "TokenBucket", 100), on("/queue", "LeakyBucket", 86_400));
    (tokens["costFrom"], queue["maxDelay"]) = ("tokens".into(), "2s".into());
    file(&[
        rule("two", on("GET /items", "TokenBucket", 2)),
        rule("rpc", on("/envoy.service.ratelimit.v3.RateLimitService/*", "TokenBucket", 1)),
        rule("one-at-once", on("/slow/*", "Concurrency", 1)),
        rule("tokens", tokens),
        rule("queue", queue),
    ])
}

/// A limiter of each kind on the same rules, and what they need to run.
struct Limiters {
    all: [Limiter; 3],
    _servers: (NamedTempFile, Redis, weir_tests::Limiter),
}

impl Limiters {
    async fn start() -> Self {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, rules()).unwrap();
        let (redis, server) = (Redis::start().await, weir_tests::Limiter::builder().rules(&rules()).start().await);
        let mut settings = InProcess::default();
        (settings.engine.redis, settings.engine.redis_timeout) = (Some(redis.url().parse().unwrap()), PATIENCE);
        let on_redis = Limiter::in_process_with(&file, settings).unwrap();
        let all = [Limiter::in_process(&file).unwrap(), on_redis, remote(&server.url, PATIENCE, FailMode::Closed)];
        Self { all, _servers: (file, redis, server) }
    }
}

fn remote(url: &str, timeout: Duration, fail_mode: FailMode) -> Limiter {
    Limiter::remote(Remote { client: LimiterClient::new(url).unwrap(), timeout, fail_mode })
}

fn from_headers<'a>(request: &'a Parts, check: &mut Check<'a>) {
    for name in ["user", "tokens", "request_id"] {
        request.headers.get(name).map(|value| check.set(name, value));
    }
    request.headers.get("domain").map(|domain| check.set_domain(domain.to_str().unwrap()));
}

fn on(route: &str) -> Check<'_> {
    Check::new().with("route", route).with("user", "ann")
}

/// Serves `app` behind the layer until the test ends, and returns its URL.
async fn serve(app: Router, limiter: &Limiter) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app.layer(limiter.layer(from_headers))).into_future());
    url
}

async fn items(limiter: &Limiter) -> String {
    serve(Router::new().fallback(get(async || "items")), limiter).await
}

fn request(url: &str, path: &str) -> reqwest::RequestBuilder {
    weir_tests::http::client().get(format!("{url}{path}")).header("user", "ann")
}

#[tokio::test]
async fn the_layer_sets_the_headers_and_denies_with_429() {
    let limiters = Limiters::start().await;
    for limiter in &limiters.all {
        let url = items(limiter).await;
        for remaining in ["1", "0"] {
            let answer = Answer::to(request(&url, "/items")).await;
            assert_eq!((answer.status, answer.header("ratelimit-remaining")), (200, Some(remaining)));
            assert_eq!(
                (answer.header("content-type"), &answer.body),
                (Some("text/plain; charset=utf-8"), &json!("items"))
            );
        }
        let denial = Answer::to(request(&url, "//ITEMS/?x=1")).await;
        assert_eq!((denial.status, denial.header("content-type")), (429, Some("application/problem+json")));
        assert_eq!(denial.body["violated-policies"], json!(["two"]));
        assert!((43_000..=43_200).contains(&denial.header("retry-after").unwrap().parse::<u32>().unwrap()));

        let unlimited = Answer::to(request(&url, "/other")).await;
        assert_eq!((unlimited.status, unlimited.header("ratelimit-limit")), (200, None));
    }
}

#[tokio::test]
async fn a_check_that_a_client_spoils_is_refused_and_a_domain_without_rules_is_not() {
    let limiters = Limiters::start().await;
    for limiter in &limiters.all {
        let url = items(limiter).await;
        for tokens in ["many".to_owned(), "1".repeat(70_000)] {
            let answer = Answer::to(request(&url, "/slow/a").header("tokens", tokens)).await;
            assert!(answer.status == 400 && answer.body["detail"].as_str().unwrap().starts_with("attributes.tokens"));
        }
        assert_eq!(Answer::to(request(&url, "/items").header("domain", "gone")).await.status, 200);
        let mut check = Check::new();
        check.set_domain("gone");
        assert!(matches!(limiter.check(check).await, Err(Error::UnknownDomain(_))));
        let mut beside = on("GET /items");
        beside.set_domain("default,gone").set_cost(3);
        assert!(!limiter.check(beside).await.unwrap().allowed());
    }
}

#[tokio::test]
async fn a_direct_check_has_the_figures_and_a_report_refunds_it() {
    let limiters = Limiters::start().await;
    for limiter in &limiters.all {
        let mut both = on("GET /items");
        both.set_cost(2);
        let answer = limiter.check(both).await.unwrap();
        assert_eq!(
            (answer.allowed(), answer.rule(), answer.remaining(), answer.retry_after()),
            (true, Some("two"), Some(0), None)
        );

        let mut refund = Check::new();
        refund.add_key("two", &["ann"]).set_cost(-1);
        limiter.report(refund).await.unwrap();
        assert!(limiter.check(on("GET /items")).await.unwrap().allowed());
        let denial = limiter.check(on("GET /items")).await.unwrap();
        assert!(!denial.allowed() && !denial.is_degraded() && denial.retry_after().is_some());
    }
}

#[tokio::test]
async fn a_leaky_bucket_holds_a_request_until_its_turn() {
    let limiters = Limiters::start().await;
    let two_in_a_row = async |limiter: &Limiter| {
        let start = std::time::Instant::now();
        for _ in 0..2 {
            assert!(limiter.check(on("/queue")).await.unwrap().allowed());
        }
        // A slow machine only makes it longer.
        assert!(start.elapsed() > Duration::from_millis(900));
    };
    futures::future::join_all(limiters.all.iter().map(two_in_a_row)).await;
}

#[tokio::test]
async fn a_limiter_in_process_follows_its_rule_file() {
    let file = NamedTempFile::new().unwrap();
    assert!(Limiter::in_process(&file).is_err_and(|errors| errors.to_string().contains("has no rules")));
    std::fs::write(&file, "rules: []\n").unwrap();
    let limiter = Limiter::in_process(&file).unwrap();
    std::fs::write(&file, rules()).unwrap();
    eventually("the rules apply", async || !limiter.check(on("GET /items")).await.unwrap().allowed()).await;
}

#[tokio::test]
async fn the_example_sends_five_codes_to_a_number_however_it_is_typed() {
    let port = free_port();
    let (mut command, url) = (programs::example("phone-codes"), format!("http://127.0.0.1:{port}/codes"));
    command.arg(format!("127.0.0.1:{port}"));
    let _example = Process::start("phone-codes", command, Ready::Port(port)).await;
    let mut answers = Vec::new();
    for phone in ["15550100", "+1 555 0100", "1-555-0100", "15550100", "15550100", "+15550100", "15550199"] {
        let answer = Answer::to(weir_tests::http::client().post(&url).body(phone)).await;
        answers.push(format!("{} {}", answer.status, answer.header("ratelimit-remaining").unwrap()));
    }
    assert_eq!(answers, ["200 4", "200 3", "200 2", "200 1", "200 0", "429 0", "200 4"]);
}
