use futures::future::join_all;
use serde_json::json;
use weir_core::{Check, Mode, Phase, SkipReason};

use crate::engine::{Pod, figures, limit, on_every_store, told, with};

const KEY: &str = "api_key=k";

async fn at_once(pod: &Pod, count: usize, attributes: &str) -> usize {
    join_all((0..count).map(|_| pod.check(attributes))).await.iter().filter(|decision| decision.allowed()).count()
}

on_every_store! {
    async fn a_denial_charges_no_rule(pod) {
        for daily in ["TokenBucket", "FixedWindow", "SlidingWindowCounter", "SlidingWindowLog", "Concurrency"] {
            // Rules are asked in order of name, so the one that denies stands on both sides.
            pod.rule("a-daily", limit(daily, 100, "1d")).rule("hourly", limit("TokenBucket", 2, "1h"));
            pod.rule("z-daily", limit(daily, 100, "1d"));
            let attributes = format!("api_key={daily}");

            assert_eq!(at_once(&pod, 50, &attributes).await, 2);
            assert_eq!((pod.left("a-daily", &attributes).await, pod.left("z-daily", &attributes).await), (98, 98));
        }
    }

    async fn one_noisy_key_does_not_use_up_a_global_rule(pod) {
        pod.rule("all", with(limit("FixedWindow", 1000, "1d"), json!({"key": ["global"]})));
        pod.rule("each", limit("FixedWindow", 10, "1d"));

        assert_eq!(at_once(&pod, 500, KEY).await, 10);
        assert_eq!(pod.left("all", KEY).await, 990);
    }

    async fn the_answer_shows_the_rule_with_the_least_left_but_not_a_concurrency_rule(pod) {
        pod.rule("a", limit("TokenBucket", 91, "1h")).rule("b", limit("FixedWindow", 4, "1h"));
        pod.rule("c", limit("Concurrency", 2, "1h"));

        let decision = pod.check(KEY).await;
        assert_eq!((decision.summary().unwrap().0.rule.name(), figures(&decision).remaining), ("b", 3));
    }

    async fn of_two_denials_the_longer_wait_is_told(pod) {
        pod.rule("a", limit("TokenBucket", 1, "2s")).rule("b", limit("TokenBucket", 1, "40m"));
        pod.check(KEY).await;

        for _ in 0..2 {
            let decision = pod.check(KEY).await;
            assert_eq!((decision.summary().unwrap().0.rule.name(), told(&decision)), ("b", (1, 0, 2400, Some(2400))));
        }
    }

    async fn a_changed_limit_keeps_what_was_used(pod) {
        for algorithm in ["TokenBucket", "FixedWindow", "SlidingWindowCounter", "SlidingWindowLog"] {
            let attributes = format!("api_key={algorithm}");
            pod.rule("r", limit(algorithm, 100, "1d"));
            pod.decide(pod.ask(&attributes).with_cost(80)).await;

            pod.rule("r", limit(algorithm, 200, "1d"));
            pod.rule("other", with(limit(algorithm, 1, "1d"), json!({"match": {"plan": "other"}})));
            assert_eq!(pod.left("r", &attributes).await, 120);
            pod.rule("r", limit(algorithm, 50, "1d"));
            assert!(!pod.check(&attributes).await.allowed());
            pod.rule("r", limit(algorithm, 81, "1d"));
            assert_eq!(pod.passes(2, &attributes).await, 1, "{algorithm}");
        }
    }

    async fn rules_of_one_name_in_two_domains_count_apart(pod) {
        let other = Pod { domain: format!("{}-other", pod.domain), ..pod.clone() };
        pod.rule("plan-free", limit("TokenBucket", 2, "1h"));
        other.rule("plan-free", limit("TokenBucket", 2, "1h"));

        assert_eq!(pod.passes(1, KEY).await, 1);
        assert!(pod.decide(pod.ask(KEY).in_domains(format!("{},{}", pod.domain, other.domain))).await.allowed());
        assert_eq!((pod.passes(2, KEY).await, other.passes(2, KEY).await), (0, 1));
    }

    async fn a_named_key_reaches_the_counter_of_its_attributes(pod) {
        pod.rule("r", with(limit("TokenBucket", 2, "1h"), json!({"match": {"plan": "free"}})));

        assert!(pod.check("api_key=k,plan=free").await.allowed());
        assert_eq!(figures(&pod.decide(pod.named("r", "k")).await).remaining, 0);
    }

    async fn refunded_logins_cost_nothing_there_and_still_count_by_address(pod) {
        pod.rule("failed", with(limit("SlidingWindowLog", 5, "1h"), json!({"key": ["user"]})));
        pod.rule("login-per-ip", with(limit("SlidingWindowCounter", 2000, "1h"), json!({"key": ["client_ip"]})));
        let attempt = "user=u,client_ip=192.0.2.1";

        for _ in 0..20 {
            assert!(pod.check(attempt).await.allowed());
            pod.decide(pod.named("failed", "u").with_cost(-1).with_phase(Phase::Report)).await;
        }
        assert_eq!(at_once(&pod, 1000, attempt).await, 5);
        assert_eq!(pod.left("login-per-ip", attempt).await, 1975);
    }

    async fn a_refund_stops_at_zero_and_ends_a_block(pod) {
        for algorithm in ["TokenBucket", "FixedWindow", "SlidingWindowCounter", "SlidingWindowLog"] {
            pod.rule("r", limit(algorithm, 3, "1h"));
            let attributes = format!("api_key={algorithm}");

            assert_eq!(pod.passes(5, &attributes).await, 3);
            pod.decide(pod.named("r", algorithm).with_cost(-100).with_phase(Phase::Report)).await;
            assert_eq!(pod.passes(5, &attributes).await, 3);
        }
    }

    async fn a_report_charges_only_cost_from_rules_even_past_their_limit(mut pod) {
        pod.rule("requests", limit("FixedWindow", 10, "1h"));
        pod.rule("tokens", with(limit("TokenBucket", 1000, "1m"), json!({"costFrom": "tokens"})));

        assert!(pod.check(KEY).await.allowed());
        assert!(pod.decide(pod.report("api_key=k,tokens=4000")).await.allowed());
        assert_eq!(pod.left("requests", KEY).await, 9);
        assert_eq!(figures(&pod.check(KEY).await).retry_after_seconds, Some(181));
        pod.wait("181s");
        assert!(pod.check(KEY).await.allowed());
    }

    async fn the_largest_report_harms_no_other_check_in_its_batch(pod) {
        for algorithm in ["TokenBucket", "FixedWindow", "SlidingWindowCounter", "SlidingWindowLog"] {
            pod.rule("r", with(limit(algorithm, 5, "400d"), json!({"costFrom": "n"})));
            let (huge, small) = (format!("api_key=huge{algorithm},n=1000000000000000"), format!("api_key={algorithm},n=1"));

            let mixed = (0..24).map(|n| pod.decide(if n % 2 == 0 { pod.report(&huge) } else { pod.ask(&small) }));
            assert_eq!(join_all(mixed).await.iter().skip(1).step_by(2).filter(|decision| decision.allowed()).count(), 5);
            assert!(!pod.decide(pod.ask(&huge).with_cost(0)).await.allowed());
        }
    }

    async fn the_most_specific_route_sets_the_cost(pod) {
        let costs = json!({"/reports/*": 10, "/reports/{id}": 5, "POST /reports/{id}": 20, "/reports/daily": 2});
        pod.rule("r", with(limit("FixedWindow", 100, "1h"), json!({"costs": costs})));

        for (route, cost) in [("GET /reports/1/pdf", 10), ("GET /reports/1", 5), ("POST /reports/1", 20), ("POST /reports/daily", 2), ("GET /", 1)] {
            assert_eq!(figures(&pod.check(&format!("api_key={route},route={route}")).await).remaining, 100 - cost, "{route}");
        }
    }

    async fn a_shadow_rule_records_every_would_be_denial_and_shows_nothing(pod) {
        pod.rule("r", with(limit("TokenBucket", 1, "1h"), json!({"mode": "Shadow"})));
        pod.check(KEY).await;

        let decisions = join_all((0..1000).map(|_| pod.check(KEY))).await;
        assert!(decisions.iter().all(|decision| decision.allowed() && decision.summary().is_none()));
        assert_eq!(decisions.iter().filter(|decision| !decision.outcomes[0].passes()).count(), 1000);
    }

    async fn a_warn_rule_allows_and_tells_and_the_others_are_still_charged(pod) {
        pod.rule("hard", limit("TokenBucket", 10, "1h"));
        pod.rule("soft", with(limit("TokenBucket", 1, "1h"), json!({"mode": "Warn"})));

        assert_eq!(pod.check(KEY).await.warnings().count(), 0);
        let warned = pod.check(KEY).await;
        assert_eq!(warned.warnings().map(|outcome| outcome.rule.name()).collect::<Vec<_>>(), ["soft"]);
        assert_eq!((warned.allowed(), figures(&warned).retry_after_seconds), (true, Some(0)));
        assert_eq!(pod.left("hard", KEY).await, 8);
    }

    async fn on_missing_key_skips_shares_or_denies(pod) {
        pod.rule("r", limit("TokenBucket", 2, "1h"));
        assert_eq!(pod.passes(3, "").await, 3);
        assert_eq!(pod.check("").await.skipped[0].reason, SkipReason::MissingKey);

        pod.rule("r", with(limit("TokenBucket", 2, "1h"), json!({"failMode": "Closed"})));
        assert_eq!((pod.passes(1, "user=a").await, pod.passes(2, "user=b").await), (1, 1));
        assert!(pod.check(KEY).await.allowed());

        pod.rule("r", with(limit("TokenBucket", 100, "1h"), json!({"onMissingKey": "Deny"})));
        assert_eq!(told(&pod.check("").await), (100, 0, 0, None));
    }

    async fn a_counter_that_several_parts_reach_is_charged_once(pod) {
        pod.rule("r", limit("FixedWindow", 10, "1h"));
        let parts = ["api_key=k,a=1", "api_key=k,a=2", "api_key=other"].map(|text| pod.ask(text).parts.remove(0));

        let decision = pod.decide(Check::of_parts(parts.into()).in_domains(pod.domain.clone())).await;
        let mut reached: Vec<_> = decision.outcomes.iter().map(|outcome| (outcome.parts, outcome.mode)).collect();
        reached.sort_by_key(|&(parts, _)| parts);
        assert_eq!(reached, [(0b011, Mode::Enforce), (0b100, Mode::Enforce)]);
        assert_eq!(pod.left("r", KEY).await, 9);
    }

    async fn a_report_is_charged_beside_a_check_that_is_denied(pod) {
        pod.rule("r", with(limit("FixedWindow", 10, "1h"), json!({"costFrom": "n"})));
        let parts = vec![pod.ask("api_key=k,n=5").parts.remove(0), pod.report("api_key=k,n=7").parts.remove(0)];

        assert!(!pod.decide(Check::of_parts(parts).in_domains(pod.domain.clone())).await.allowed());
        assert_eq!(pod.left("r", KEY).await, 3);
    }

    async fn a_check_may_reach_thousands_of_counters(pod) {
        for index in 0..4100 {
            pod.rule(&format!("r{index}"), limit("FixedWindow", 1, "1h"));
        }

        assert_eq!(pod.check(KEY).await.outcomes.iter().filter(|outcome| outcome.passes()).count(), 4100);
        assert_eq!(pod.check(KEY).await.outcomes.iter().filter(|outcome| outcome.denies()).count(), 4100);
    }

    async fn a_reset_makes_a_blocked_counter_whole(pod) {
        pod.rule("r", limit("SlidingWindowLog", 2, "1h"));
        assert_eq!(pod.passes(3, KEY).await, 2);

        pod.engine.reset(pod.check(KEY).await.outcomes[0].op.key).await.unwrap();
        assert_eq!(pod.passes(3, KEY).await, 2);
    }

    async fn a_path_that_backends_read_differently_is_charged_each_way_and_is_one_request(pod) {
        pod.rule("r", with(limit("FixedWindow", 2, "1h"), json!({"key": ["path"]})));

        let first = pod.check("path=/a%2Fb/../login").await;
        assert_eq!((first.allowed(), first.outcomes.len()), (true, 1));
        assert_eq!(pod.passes(2, "path=/login").await, 1);
        let denied = pod.check("path=/c%2Fd/../login").await;
        assert_eq!((denied.allowed(), denied.outcomes.len()), (false, 1));
    }
}
