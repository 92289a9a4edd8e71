//! The files that the tools are timed on.

use std::io::Write;

use jiff::Timestamp;
use serde_json::json;

use crate::workload::KEYS;

const AGENT: &str = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0 Safari/537.36";

/// A thousand requests a second from 100,000 callers. Each meets a plan's rule, and one in ten the login's too.
pub fn write_log(mut log: impl Write, format: &str, lines: u64) {
    let mut random = fastrand::Rng::with_seed(7);
    for n in 0..lines {
        let time = Timestamp::from_millisecond(1_900_000_000_000 + n as i64).unwrap();
        let caller = if n % 20 == 0 { random.u64(..10) } else { random.u64(..KEYS) };
        let address = format!("10.{}.{}.{}", caller >> 16, (caller >> 8) & 255, caller & 255);
        let (method, path) =
            if n % 10 == 0 { ("POST", "/login".to_owned()) } else { ("GET", format!("/v1/orders/{n}?expand=items")) };
        let line = match format {
            "Envoy" => format!(
                r#"[{time:.3}] "{method} {path} HTTP/2" 200 - 0 5120 12 11 "{address}" "{AGENT}" "key-{caller}" "api.example" "10.0.2.1:80""#
            ),
            "JSON" => json!({
                "time": format!("{time:.3}"), "remote_addr": address, "method": method, "path": path, "status": 200,
                "bytes": 5120, "user_agent": AGENT, "user": format!("key-{caller}"),
            })
            .to_string(),
            _ => format!(
                r#"{address} - key-{caller} [{}] "{method} {path} HTTP/1.1" 200 5120 "-" "{AGENT}""#,
                time.strftime("%d/%b/%Y:%H:%M:%S %z")
            ),
        };
        writeln!(log, "{line}").unwrap();
    }
}

/// Block YAML, as people write it.
pub fn rule_file(rules: usize) -> String {
    let rule = |n| {
        format!(
            "---\napiVersion: weir.dev/v1alpha1\nkind: RateLimitRule\nmetadata:\n  name: rule-{n}\nspec:\n  \
             match:\n    plan: pro\n    route: GET /v1/service-{n}/{{id}}\n  key: [api_key]\n  \
             algorithm: TokenBucket\n  limit: 100\n  window: 1m\n"
        )
    };
    (0..rules).map(rule).collect()
}
