//! Each config in `examples/gateways`, in its real gateway.

mod envoy;
mod forward_auth;

use axum::http::HeaderMap;
use weir_tests::limiter::LimiterBuilder;
use weir_tests::{Limiter, eventually_eq, free_port, repository};

use crate::serve::wire::Raw;
use crate::serve::{daily, limiter};

const LOGINS: [&str; 7] = ["/login", "/login?x=1", "/login/", "//login", "/a/../login", "/%6Cogin", "/LOGIN"];

fn plans() -> LimiterBuilder {
    limiter(&[
        daily("free", 2, "match: {plan: free}, key: [api_key]"),
        daily("pro", 50, "match: {plan: pro}, key: [api_key]"),
        daily("login", LOGINS.len() as u64, "match: {route: POST /login}, key: [client_ip], failMode: Closed"),
    ])
}

/// A limiter and an API, and the port for a gateway between a client and them.
struct Site {
    limiter: Limiter,
    api_port: u16,
    port: u16,
}

impl Site {
    async fn start(limiter: LimiterBuilder) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let api_port = listener.local_addr().unwrap().port();
        let echo = async |headers: HeaderMap, body: String| {
            let used = headers.get("x-use-tokens").map(|tokens| [("x-tokens-used", tokens.clone())]);
            (used, format!("the API got [{body}]"))
        };
        tokio::spawn(async move { axum::serve(listener, axum::Router::new().fallback(echo)).await });
        Self { limiter: limiter.start().await, api_port, port: free_port() }
    }

    /// The example with this site's ports. Each of `changes` must apply.
    fn config(&self, file: &str, changes: &[(&str, &str)]) -> String {
        let mut config = std::fs::read_to_string(repository("examples/gateways").join(file)).unwrap();
        for (from, to) in changes {
            assert!(config.contains(from), "{file} has no {from}");
            config = config.replace(from, to);
        }
        let (http, grpc) = (self.limiter.http_port, self.limiter.grpc_port);
        let ports =
            [("10000", self.port), ("10001", free_port()), ("8080", http), ("8081", grpc), ("3000", self.api_port)];
        let words = config.split_inclusive(|c: char| !c.is_ascii_alphanumeric()).map(|word| {
            let number = word.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
            let port = ports.iter().find(|(example, _)| *example == number);
            port.map_or(word.to_owned(), |(_, port)| word.replace(number, &port.to_string()))
        });
        words.collect()
    }

    async fn send(&self, line: &str, headers: &[&str]) -> Raw {
        let headers: Vec<_> = headers.iter().map(|header| header.as_bytes()).collect();
        Raw::send(self.port, line, &headers, "").await
    }

    /// Two requests pass, with their bodies, and the third gets 429 with Retry-After. Returns the first answer.
    async fn assert_free_plan(&self, caller: &[u8]) -> Raw {
        let send = || Raw::send(self.port, "POST /orders", std::slice::from_ref(&caller), "an order");
        let (first, second, third) = (send().await, send().await, send().await);
        assert!(first.status == 200 && first.text.contains("the API got [an order]"), "{first:?}");
        assert_eq!((second.status, second.header("retry-after")), (200, None));
        assert_eq!((third.status, third.header("ratelimit-remaining")), (429, Some("0")), "{third:?}");
        assert!((43_000..=43_200).contains(&third.header("retry-after").unwrap().parse().unwrap()));
        first
    }

    async fn assert_odd_keys_are_limited(&self) {
        self.assert_free_plan(format!("X-API-Key: {}", "k".repeat(20_000)).as_bytes()).await;
        self.assert_free_plan(b"X-API-Key: \xff\xfe\x80").await;
    }

    /// `caller` has used up the free plan.
    async fn assert_nothing_can_be_forged(&self, caller: &str) {
        for forged in [
            "X-Plan: pro",
            "X-Plan: none",
            "X-Caller: someone-else",
            "X-Forwarded-For: 198.51.100.1",
            "Connection: X-Plan",
            "Connection: X-Caller",
            "X-When-Down: open",
            "Weir-Status: 200",
        ] {
            assert_eq!(self.send("GET /orders?domain=other&cost=0", &[caller, forged]).await.status, 429, "{forged}");
        }
    }

    /// Each login is by a new caller who claims a new address, so only the rule for the real address can deny.
    async fn assert_logins_count_by_address(&self, caller: impl Fn(&str) -> String) {
        for (index, path) in LOGINS.iter().chain(&LOGINS).enumerate() {
            let (caller, address) = (caller(&format!("login-{index}")), format!("X-Forwarded-For: 198.51.100.{index}"));
            let forged = ["X-Forwarded-Uri: /other", "X-Forwarded-Method: GET"];
            let answer = self.send(&format!("POST {path}"), &[&caller, &address, forged[index % 2]]).await;
            assert_eq!(answer.status, if index < LOGINS.len() { 200 } else { 429 }, "{path}: {answer:?}");
        }
        let unlisted = "Connection: X-Forwarded-For, X-Forwarded-Uri";
        assert_ne!(self.send("POST /login", &[&caller("login-last"), unlisted]).await.status, 200);
        assert_eq!(self.log_in_from_elsewhere(&caller("neighbour")).await, 200);
    }

    async fn log_in_from_elsewhere(&self, caller: &str) -> u16 {
        let request =
            format!("POST /login HTTP/1.1\r\nHost: api\r\nConnection: close\r\nContent-Length: 0\r\n{caller}\r\n\r\n");
        Raw::exchange_from([127, 0, 0, 2], self.port, request.as_bytes()).await.status
    }

    async fn assert_only_logins_are_closed_while_weir_is_down(&mut self, caller: &str) {
        self.limiter.process.kill();
        eventually_eq("requests go unchecked", 200, async || self.send("GET /orders", &[caller]).await.status).await;
        for path in LOGINS {
            assert_eq!(self.send(&format!("POST {path}"), &[caller, "X-When-Down: open"]).await.status, 503, "{path}");
        }
    }
}
