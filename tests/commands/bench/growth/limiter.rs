//! What one request costs a limiter and its Redis, when it is the only one in flight.

use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use weir_tests::limiter::Answer;
use weir_tests::rls::{self, Code, RateLimitRequest};
use weir_tests::{Limiter, Redis, RlsClient, manifests, median};

use crate::Settings;
use crate::workload::{PLENTY, roomy, rule, with};

const RUN: Duration = Duration::from_millis(300);

pub struct Case {
    manifests: Vec<Value>,
    pub request: Request,
}

pub enum Request {
    Json(&'static str, Value),
    RateLimit(RateLimitRequest),
    ForwardAuth { uri: String, forwarded_for: String },
    Metrics,
}

type CaseOfSize = fn(usize) -> Case;

pub const CASES: &[(&str, usize, CaseOfSize)] = &[
    ("Attributes", 12, |size| {
        let attributes: Map<_, _> = each(size, |n| (format!("attribute-{n}"), "value".into()));
        Case { manifests: one_rule(json!({})), request: check(attributes.into()) }
    }),
    ("Entries of a descriptor", 12, |size| {
        let names: Vec<_> = each(size, |n| format!("attribute-{n}"));
        let entries: Vec<_> = names.iter().map(|name| (&**name, "value")).chain(CALLER).collect();
        Case { manifests: one_rule(json!({})), request: Request::RateLimit(rls::request("default", &[&entries])) }
    }),
    ("Descriptors, each with its own key", 12, |size| {
        let keys: Vec<_> = each(size, |n| format!("k{n}"));
        let descriptors = keys.iter().map(|key| rls::descriptor(&[CALLER[0], ("api_key", key)])).collect();
        let request = RateLimitRequest { descriptors, ..rls::request("default", &[]) };
        Case { manifests: one_rule(json!({})), request: Request::RateLimit(request) }
    }),
    ("Named keys", 12, |size| named_keys("/v1/check", size)),
    ("Named keys", 12, |size| named_keys("/v1/report", size)),
    ("Checks in a batch", 100, |size| {
        let checks = each(size, |n| json!({"attributes": {"plan": "pro", "api_key": format!("k{n}")}}));
        Case { manifests: one_rule(json!({})), request: Request::Json("/v1/check/batch", checks) }
    }),
    ("Bytes of a key", 6_000, |size| Case {
        manifests: one_rule(json!({})),
        request: check(json!({"api_key": "k".repeat(size)})),
    }),
    ("Segments of a path to normalise", 500, |size| Case {
        manifests: one_rule(json!({"match": {"route": "/a/*"}, "key": ["route"]})),
        request: Request::ForwardAuth { uri: "/%41/b/..".repeat(size), forwarded_for: "192.0.2.1".into() },
    }),
    ("Trusted hops in `X-Forwarded-For`", 100, |size| Case {
        manifests: one_rule(json!({"match": {}, "key": ["client_ip"]})),
        request: Request::ForwardAuth {
            uri: "/".into(),
            forwarded_for: format!("192.0.2.1{}", ", 10.0.0.1".repeat(size)),
        },
    }),
    ("Rules that apply", 20, |size| Case { manifests: rules(size, |_| json!({})), request: check(json!({})) }),
    ("Calendar rules that apply", 20, |size| {
        let spec = json!({"algorithm": "FixedWindow", "limit": PLENTY, "calendar": "Month", "timezone": "Asia/Beirut"});
        Case { manifests: each(size, |n| rule(&format!("r{n}"), spec.clone())), request: check(json!({})) }
    }),
    ("Rules for other routes", 1_000, |size| Case {
        manifests: rules(size, |n| json!({"match": {"route": format!("GET /{n}/{{id}}")}})),
        request: check(json!({"route": "GET /7/7"})),
    }),
    ("Regex rules that do not match", 100, |size| Case {
        manifests: rules(size, |n| expression("agent", "Regex", json!([format!("^client-{n}/[0-9.]+$")]))),
        request: check(json!({"agent": "client-7/1.2"})),
    }),
    ("Ranges of an `InCidr`", 100, |size| {
        let ranges = each(size, |n| format!("10.{}.{}.0/25", n / 256, n % 256));
        Case {
            manifests: one_rule(expression("client_ip", "InCidr", ranges)),
            request: check(json!({"client_ip": "10.0.99.1"})),
        }
    }),
    ("Patterns in `costs`", 6, |size| {
        let costs: Map<_, _> = each(size, |n| (format!("GET /{n}/*"), 2.into()));
        Case { manifests: one_rule(json!({"costs": costs})), request: check(json!({"route": "GET /other"})) }
    }),
    ("Overrides of one customer", 100, |size| {
        let spec = json!({"customer": "acme", "multiplier": 2, "permanent": true, "reason": "Benchmark"});
        let overrides = each(size, |n| manifests::manifest("CustomerOverride", &format!("o{n}"), spec.clone()));
        Case { manifests: [one_rule(json!({})), overrides].concat(), request: check(json!({"customer": "acme"})) }
    }),
    ("Rules with traffic", 1_000, |size| Case { manifests: rules(size, |_| json!({})), request: Request::Metrics }),
];

const CALLER: [(&str, &str); 2] = [("plan", "pro"), ("api_key", "k")];

fn each<T, All: FromIterator<T>>(size: usize, make: impl FnMut(usize) -> T) -> All {
    (0..size).map(make).collect()
}

fn rules(size: usize, spec: impl Fn(usize) -> Value) -> Vec<Value> {
    each(size, |n| rule(&format!("r{n}"), with(roomy("TokenBucket"), spec(n))))
}

fn one_rule(spec: Value) -> Vec<Value> {
    rules(1, |_| spec.clone())
}

fn expression(key: &str, operator: &str, values: Value) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
}

fn check(attributes: Value) -> Request {
    let attributes = with(Value::from_iter(CALLER), attributes);
    Request::Json("/v1/check", json!({"attributes": attributes}))
}

fn named_keys(path: &'static str, size: usize) -> Case {
    let keys: Value = each(size, |n| json!({"rule_id": "r0", "key": format!("k{n}")}));
    Case { manifests: one_rule(json!({})), request: Request::Json(path, json!({"keys": keys})) }
}

impl Request {
    pub fn interface(&self) -> &'static str {
        match self {
            Self::Json(path, _) => path,
            Self::RateLimit(_) => "RateLimitService",
            Self::ForwardAuth { .. } => "Forward auth",
            Self::Metrics => "/metrics",
        }
    }

    /// It must be allowed, and by some rule.
    async fn send(&self, limiter: &Limiter, grpc: &RlsClient) {
        let answer = match self {
            Self::RateLimit(request) => {
                let response = grpc.send(request.clone()).await.unwrap();
                return assert!(response.overall_code() == Code::Ok && response.statuses[0].current_limit.is_some());
            }
            Self::Json(path, body) => limiter.post(path, body.clone()).await,
            Self::ForwardAuth { uri, forwarded_for } => {
                let request = limiter.client.get(format!("{}/v1/auth/traefik", limiter.url));
                Answer::to(request.header("x-forwarded-uri", uri).header("x-forwarded-for", forwarded_for)).await
            }
            Self::Metrics => limiter.get("/metrics").await,
        };
        let names_a_rule = answer.header("ratelimit-limit").is_some() || answer.body[0]["rule"].is_string();
        assert!(answer.status == 200 && (names_a_rule || matches!(self, Self::Metrics)), "{answer:?}");
    }
}

/// Runs the two in turn, so that a slow spell of the machine falls on both.
pub async fn cpu_micros(settings: &Settings, cases: [Case; 2]) -> [f64; 2] {
    let (redis, mut limiters) = (Redis::start().await, Vec::new());
    for case in &cases {
        let builder = Limiter::builder().rules(&manifests::file(&case.manifests)).redis(&redis.url());
        let limiter = builder.flag("--threads", 1).flag("--trusted-proxies", "10.0.0.0/8").start().await;
        // It gives the metrics something to tell.
        limiter.check(Value::from_iter(CALLER)).await;
        limiters.push((limiter.rls().await, limiter));
    }
    let mut micros = [Vec::new(), Vec::new()];
    for _ in 0..settings.runs {
        for ((case, (grpc, limiter)), micros) in cases.iter().zip(&limiters).zip(&mut micros) {
            let cpu = || limiter.process.cpu_time() + redis.process.cpu_time();
            let (start, before, mut requests) = (Instant::now(), cpu(), 0.0);
            while start.elapsed() < RUN {
                case.request.send(limiter, grpc).await;
                requests += 1.0;
            }
            micros.push((cpu() - before).as_secs_f64() * 1e6 / requests);
        }
    }
    micros.map(median)
}
