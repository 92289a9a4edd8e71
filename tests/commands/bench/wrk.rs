//! HTTP load, from `wrk`.

use std::io::Write;
use std::time::Duration;

use serde_json::{Map, Value, json};
use weir_load::{KEY_PLACEHOLDER, Keys};
use weir_tests::programs::output;
use weir_tests::tool;

use crate::arm::Figures;
use crate::traffic::{Interface, Traffic};

/// Counts every answer but a 2xx as failed, so the rules must deny nothing.
pub fn run(url: &str, traffic: &Traffic, duration: Duration) -> Figures {
    let Keys::Random(keys) = traffic.keys else { panic!("wrk draws keys at random") };
    let mut script = tempfile::NamedTempFile::new().unwrap();
    script.write_all(include_bytes!("wrk.lua")).unwrap();
    let connections = (traffic.connections * traffic.in_flight).to_string();
    let seconds = duration.as_secs().to_string();

    let mut wrk = tool("wrk");
    wrk.args(["--threads", "1", "--timeout", "30", "--connections", &connections, "--duration", &seconds]);
    wrk.arg("--script").arg(script.path()).args([url, "--", &request(traffic), KEY_PLACEHOLDER, &keys.to_string()]);
    let summary: Value = serde_json::from_str(output(&mut wrk).lines().last().unwrap()).unwrap();
    let number = |name: &str| summary[name].as_f64().unwrap();
    Figures {
        allowed: number("answers") - number("refused"),
        failed: number("refused") + number("lost"),
        seconds: number("micros") / 1e6,
        p50_micros: number("p50"),
        p99_micros: number("p99"),
        worst_micros: number("worst"),
        ..Figures::default()
    }
}

fn request(traffic: &Traffic) -> String {
    if traffic.interface == Interface::ForwardAuth {
        let headers: String = traffic.headers().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        return format!(
            "GET /v1/auth/traefik HTTP/1.1\r\nHost: weir\r\nX-Forwarded-Method: GET\r\nX-Forwarded-Uri: /items\r\n\
             X-Forwarded-For: 192.0.2.1\r\n{headers}\r\n"
        );
    }
    let attributes: Map<_, _> = traffic.templates().map(|(name, value)| (name, value.into())).collect();
    let body = json!({"attributes": attributes}).to_string();
    let length = body.len();
    format!(
        "POST /v1/check HTTP/1.1\r\nHost: weir\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}
