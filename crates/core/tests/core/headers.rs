use serde_json::{Value, json};
use weir_core::{HeaderStyles, Verdict, settle_states};

use crate::{now, plan, set_of};

/// The headers of a check that finds `used` in its bucket.
fn headers(changes: Value, used: f64, styles: &str) -> Vec<String> {
    let mut decision = plan(&set_of([("free", changes)]), &[]);
    let (op, now) = (decision.outcomes[0].op, now().as_microsecond() as f64);
    let mut readings = [op.meet([used, now, 0.0], now)];
    settle_states(&[op], &mut readings, true);
    decision.outcomes[0].verdict = Verdict::Counted(readings[0]);

    let mut headers = Vec::new();
    decision
        .headers(decision.summary(), styles.parse().unwrap(), |name, value| headers.push(format!("{name}: {value}")));
    headers.sort();
    headers
}

#[test]
fn each_style_tells_the_same_figures() {
    assert_eq!(
        headers(json!({"limit": 10}), 2.0, "ratelimit, x-ratelimit,ietf"),
        [
            "ratelimit-limit: 10",
            "ratelimit-policy: \"free\";q=10;w=60",
            "ratelimit-remaining: 7",
            "ratelimit-reset: 18",
            "ratelimit: \"free\";r=7;t=6",
            "x-ratelimit-limit: 10",
            "x-ratelimit-remaining: 7",
            "x-ratelimit-reset: 18",
        ]
    );
}

#[test]
fn retry_after_and_warnings_are_in_every_style_and_shadow_in_none() {
    assert_eq!(headers(json!({"limit": 10}), 10.0, "none"), ["retry-after: 6"]);
    assert_eq!(headers(json!({"limit": 10, "mode": "Warn"}), 10.0, "none"), ["ratelimit-warning: free"]);
    assert!(headers(json!({"limit": 10, "mode": "Shadow"}), 10.0, "ratelimit,ietf").is_empty());
}

#[test]
fn a_window_under_a_second_is_scaled_to_one() {
    assert_eq!(headers(json!({"limit": 5, "window": "250ms"}), 0.0, "ietf")[0], "ratelimit-policy: \"free\";q=20;w=1");
}

#[test]
fn an_unknown_style_is_refused() {
    assert!("draft".parse::<HeaderStyles>().unwrap_err().contains("list ratelimit, x-ratelimit or ietf"));
    assert!("none,ietf".parse::<HeaderStyles>().is_err());
}
