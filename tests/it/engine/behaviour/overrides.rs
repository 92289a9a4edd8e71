use serde_json::json;
use weir_core::Phase;

use crate::engine::{Pod, figures, limit, on_every_store, told, with};

const ACME: &str = "api_key=k,customer=acme";

on_every_store! {
    async fn a_blocked_customer_who_gets_ten_times_passes_the_next_check(pod) {
        pod.rule("r", limit("TokenBucket", 10, "1h"));
        assert_eq!(pod.passes(12, ACME).await, 10);

        pod.grant("launch", json!({"multiplier": 10}));
        assert_eq!(pod.passes(100, ACME).await, 90);
        assert_eq!(pod.passes(12, "api_key=other,customer=other").await, 10);
    }

    async fn an_override_s_limit_replaces_the_rule_s(pod) {
        pod.rule("r", with(limit("TokenBucket", 100, "1h"), json!({"burst": 20})));
        pod.grant("deal", json!({"limit": 500, "rules": ["r"]}));

        assert_eq!(pod.passes(510, ACME).await, 500);
    }

    async fn an_override_starts_and_ends_on_time_and_leaves_no_long_lockout(mut pod) {
        pod.rule("r", limit("TokenBucket", 100, "1m"));
        pod.grant("launch", json!({"multiplier": 10, "startsAt": "2030-01-01T01:00:00Z", "expiresAt": "2030-01-01T02:00:00Z"}));
        assert_eq!(pod.left("r", ACME).await, 100);

        pod.wait("2h");
        pod.wait("-1ms");
        assert!(pod.decide(pod.ask(ACME).with_cost(1000)).await.allowed());
        pod.wait("1ms");
        assert_eq!(told(&pod.check(ACME).await), (100, 0, 1, Some(1)));
        pod.wait("1s");
        assert!(pod.check(ACME).await.allowed());
    }

    async fn checks_without_the_override_s_attribute_do_not_refill_the_bucket(mut pod) {
        pod.rule("r", limit("TokenBucket", 100, "100s"));
        pod.grant("launch", json!({"multiplier": 10}));
        assert!(pod.decide(pod.ask(ACME).with_cost(1000)).await.allowed());

        pod.wait("1s");
        assert_eq!(pod.passes(3, "api_key=k").await, 1);
        assert_eq!(pod.passes(20, ACME).await, 1);
    }

    async fn nor_do_they_when_the_rule_s_own_burst_drains_much_sooner(mut pod) {
        pod.rule("r", with(limit("TokenBucket", 600, "1m"), json!({"burst": 10})));
        pod.grant("deal", json!({"limit": 1200, "rules": ["r"]}));
        assert!(pod.decide(pod.ask(ACME).with_cost(1200)).await.allowed());

        pod.wait("1s");
        assert!(pod.check("api_key=k").await.allowed());
        // Twenty have come back in that second, and one is spent.
        assert_eq!(pod.left("r", ACME).await, 19);
    }

    async fn a_refund_without_the_override_s_attribute_is_given_back_whole(pod) {
        pod.rule("r", limit("TokenBucket", 100, "1m"));
        pod.grant("launch", json!({"multiplier": 10}));
        assert!(pod.decide(pod.ask(ACME).with_cost(1000)).await.allowed());

        pod.decide(pod.named("r", "k").with_cost(-500).with_phase(Phase::Report)).await;
        assert_eq!(pod.left("r", ACME).await, 500);
    }

    async fn work_that_was_admitted_before_a_block_is_still_charged_and_frees_its_slot(mut pod) {
        pod.rule("tokens", with(limit("FixedWindow", 5000, "1d"), json!({"costFrom": "tokens"})));
        pod.rule("slots", limit("Concurrency", 1, "1d"));
        assert!(pod.check("api_key=k,customer=acme,request_id=1").await.allowed());

        pod.grant("abuse", json!({"action": "Block", "expiresAt": "2030-01-01T00:10:00Z"}));
        assert!(pod.decide(pod.report("api_key=k,customer=acme,request_id=1,tokens=4000")).await.allowed());
        pod.wait("10m");
        assert_eq!((pod.left("tokens", ACME).await, pod.left("slots", ACME).await), (1000, 1));
    }

    async fn a_lowered_limit_and_then_an_override_leave_what_was_really_used(pod) {
        pod.rule("r", limit("TokenBucket", 100, "1d"));
        assert_eq!(pod.passes(80, ACME).await, 80);
        pod.rule("r", limit("TokenBucket", 50, "1d"));
        pod.decide(pod.named("r", "k").with_cost(-1).with_phase(Phase::Report)).await;
        assert_eq!(pod.left("r", ACME).await, 1);

        pod.grant("launch", json!({"multiplier": 10}));
        assert_eq!(pod.left("r", ACME).await, 421);
    }

    async fn a_second_override_finds_nothing_of_the_first_one_s_usage_once_that_has_drained(mut pod) {
        pod.rule("r", limit("TokenBucket", 10, "10s"));
        pod.grant("first", json!({"multiplier": 10, "expiresAt": "2030-01-01T00:00:01Z"}));
        assert!(pod.decide(pod.ask(ACME).with_cost(100)).await.allowed());
        for _ in 0..140 {
            pod.wait("1s");
            assert_eq!(pod.passes(2, ACME).await, 1);
        }

        pod.grant("second", json!({"multiplier": 10}));
        assert_eq!(pod.left("r", ACME).await, 89);
    }

    async fn an_override_that_names_no_rule_leaves_security_and_global_rules_alone(pod) {
        pod.rule("plan", limit("TokenBucket", 100, "1m"));
        pod.rule("login-per-ip", with(limit("SlidingWindowCounter", 10, "1m"), json!({"key": ["client_ip"], "failMode": "Closed"})));
        pod.rule("sms-global", with(limit("TokenBucket", 200, "1s"), json!({"key": ["global"], "burst": 500})));
        pod.grant("launch", json!({"multiplier": 10}));

        let decision = pod.check("api_key=k,customer=acme,client_ip=192.0.2.1").await;
        let limits: Vec<_> = decision.outcomes.iter().map(|o| (o.rule.name(), o.figures().unwrap().limit)).collect();
        assert_eq!(limits, [("login-per-ip", 10), ("plan", 1000), ("sms-global", 500)]);
    }

    async fn an_exempt_customer_is_not_counted_and_a_block_beats_that(pod) {
        pod.rule("r", limit("TokenBucket", 1, "1h"));
        pod.grant("friend", json!({"action": "Exempt", "rules": ["r"]}));
        assert_eq!(pod.passes(5, ACME).await, 5);
        assert_eq!(pod.left("r", "api_key=k").await, 1);

        pod.grant("abuse", json!({"action": "Block", "expiresAt": "2030-01-01T00:10:00Z"}));
        assert_eq!(told(&pod.check(ACME).await), (0, 0, 600, Some(600)));
    }

    async fn an_override_reaches_a_named_key_by_its_secret_s_digest(pod) {
        pod.rule("r", limit("TokenBucket", 3, "1h"));
        let digest = "sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae";
        pod.grant("by-key", json!({"attribute": "api_key", "customer": digest, "multiplier": 2}));

        assert_eq!(figures(&pod.decide(pod.named("r", "foo")).await).limit, 6);
        assert_eq!(figures(&pod.decide(pod.named("r", digest)).await).limit, 3);
    }
}
