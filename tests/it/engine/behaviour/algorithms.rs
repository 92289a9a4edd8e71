use std::time::Duration;

use serde_json::json;
use weir_core::Check;

use crate::engine::{Pod, figures, limit, on_every_store, told, with};

const KEY: &str = "api_key=k";

on_every_store! {
    async fn a_token_bucket_admits_its_burst_and_then_its_rate(mut pod) {
        pod.rule("r", with(limit("TokenBucket", 6, "1m"), json!({"burst": 3})));

        assert_eq!(told(&pod.check(KEY).await), (3, 2, 10, Some(0)));
        assert_eq!(pod.passes(5, KEY).await, 2);
        assert_eq!(told(&pod.check(KEY).await), (3, 0, 10, Some(10)));
        pod.wait("9999ms");
        assert_eq!(told(&pod.check(KEY).await), (3, 0, 1, Some(1)));
        pod.wait("1ms");
        assert_eq!(pod.passes(2, KEY).await, 1);
        pod.wait("1h");
        assert_eq!(pod.passes(5, KEY).await, 3);
    }

    async fn a_leaky_bucket_spaces_requests_and_denies_those_that_would_wait_too_long(mut pod) {
        pod.rule("r", with(limit("LeakyBucket", 10, "1s"), json!({"maxDelay": "250ms"})));

        for millis in [0, 100, 200] {
            assert_eq!(pod.check(KEY).await.delay(), Duration::from_millis(millis));
        }
        assert!(!pod.check(KEY).await.allowed());
        pod.wait("50ms");
        let hurried = Check { deadline: Some(Duration::from_millis(249)), ..pod.ask(KEY) };
        assert!(!pod.decide(hurried).await.allowed());
        assert_eq!(pod.check(KEY).await.delay(), Duration::from_millis(250));
    }

    async fn a_leaky_bucket_without_max_delay_admits_one_each_interval(mut pod) {
        pod.rule("r", limit("LeakyBucket", 2, "1m"));

        assert_eq!(pod.passes(3, KEY).await, 1);
        assert_eq!(told(&pod.check(KEY).await), (1, 0, 30, Some(30)));
        pod.wait("30s");
        assert_eq!(pod.passes(3, KEY).await, 1);
    }

    async fn a_fixed_window_turns_with_the_epoch(mut pod) {
        pod.rule("r", limit("FixedWindow", 2, "1m"));
        pod.wait("45s");

        assert_eq!(pod.passes(3, KEY).await, 2);
        assert_eq!(told(&pod.check(KEY).await), (2, 0, 15, Some(15)));
        pod.wait("15s");
        assert_eq!(told(&pod.check(KEY).await), (2, 1, 60, Some(0)));
    }

    async fn a_sliding_counter_weights_the_window_before(mut pod) {
        pod.rule("r", limit("SlidingWindowCounter", 10, "1m"));

        assert_eq!(pod.passes(11, KEY).await, 10);
        assert_eq!(figures(&pod.check(KEY).await).retry_after_seconds, Some(66));
        pod.wait("90s");
        assert_eq!(pod.passes(10, KEY).await, 5);
        assert_eq!(figures(&pod.check(KEY).await).retry_after_seconds, Some(6));
        pod.wait("2m");
        assert_eq!(pod.passes(11, KEY).await, 10);
    }

    async fn a_log_admits_exactly_its_limit_in_any_window(mut pod) {
        pod.rule("r", limit("SlidingWindowLog", 3, "1m"));

        for _ in 0..3 {
            assert!(pod.check(KEY).await.allowed());
            pod.wait("10s");
        }
        assert_eq!(told(&pod.check(KEY).await), (3, 0, 30, Some(30)));
        assert_eq!(figures(&pod.decide(pod.ask(KEY).with_cost(2)).await).retry_after_seconds, Some(40));
        pod.wait("30s");
        assert_eq!(told(&pod.check(KEY).await), (3, 0, 60, Some(0)));
    }

    async fn a_slot_is_freed_by_its_report_once_or_by_the_window(mut pod) {
        pod.rule("r", limit("Concurrency", 2, "1m"));
        let id = pod.check(KEY).await.request_id.unwrap();
        assert_eq!(pod.check("api_key=k,request_id=dies").await.request_id, None);
        assert!(!pod.check(KEY).await.allowed());

        let done = format!("api_key=k,request_id={id}");
        pod.decide(pod.report(&done)).await;
        pod.decide(pod.report(&done)).await;
        pod.wait("30s");
        assert_eq!(pod.passes(2, KEY).await, 1);
        pod.wait("30s");
        assert_eq!(pod.passes(2, KEY).await, 1);
    }

    async fn admissions_that_share_a_request_id_each_take_a_slot(pod) {
        pod.rule("r", limit("Concurrency", 3, "1m"));
        let same = "api_key=k,request_id=same";

        assert_eq!(pod.passes(5, same).await, 3);
        for left in [1, 2, 3, 3] {
            pod.decide(pod.report(same)).await;
            assert_eq!(pod.left("r", KEY).await, left);
        }
    }

    async fn a_month_ends_at_local_midnight_in_february_and_across_dst(mut pod) {
        pod.rule("r", json!({"algorithm": "FixedWindow", "limit": 1, "calendar": "Month", "timezone": "America/New_York"}));

        for turn in ["2030-02-01T05:00:00Z", "2030-03-01T05:00:00Z", "2030-04-01T04:00:00Z"] {
            pod.now = turn.parse().unwrap();
            pod.wait("-1s");
            pod.check(KEY).await;
            assert_eq!(told(&pod.check(KEY).await), (1, 0, 1, Some(1)));
            pod.wait("1s");
            assert_eq!(pod.passes(2, KEY).await, 1);
        }
    }

    async fn a_week_starts_on_monday_and_a_day_at_local_midnight(pod) {
        pod.rule("week", json!({"algorithm": "FixedWindow", "limit": 5, "calendar": "Week", "match": {"r": "week"}}));
        pod.rule("day", json!({"algorithm": "FixedWindow", "limit": 5, "calendar": "Day", "timezone": "Asia/Tokyo", "match": {"r": "day"}}));

        assert_eq!(figures(&pod.check("api_key=k,r=week").await).reset_seconds, 6 * 86_400);
        assert_eq!(figures(&pod.check("api_key=k,r=day").await).reset_seconds, 15 * 3_600);
    }

    async fn a_billing_day_is_clamped_to_the_month_and_changing_it_resets_nothing(mut pod) {
        pod.rule("r", json!({"algorithm": "FixedWindow", "limit": 1, "calendar": "Month", "resetDayFrom": "day"}));
        pod.now = "2030-02-27T00:00:00Z".parse().unwrap();

        assert_eq!(told(&pod.check("api_key=k,day=31").await), (1, 0, 86_400, Some(0)));
        assert!(!pod.check("api_key=k,day=27").await.allowed());
        pod.wait("24h");
        assert_eq!(told(&pod.check("api_key=k,day=31").await), (1, 0, 31 * 86_400, Some(0)));
    }

    async fn a_clock_that_steps_back_gives_no_counter_anything(mut pod) {
        for algorithm in ["TokenBucket", "FixedWindow", "SlidingWindowCounter", "SlidingWindowLog", "Concurrency"] {
            pod.rule(algorithm, with(limit(algorithm, 3, "1m"), json!({"match": {"r": algorithm}})));
            let attributes = format!("api_key=k,r={algorithm}");

            assert_eq!(pod.passes(2, &attributes).await, 2);
            pod.wait("-5m");
            assert_eq!(pod.passes(3, &attributes).await, 1, "{algorithm}");
            pod.wait("5m");
            assert_eq!(pod.passes(3, &attributes).await, 0, "{algorithm}");
        }
    }

    async fn a_cost_that_does_not_fit_leaves_room_for_a_smaller_one(pod) {
        for algorithm in ["TokenBucket", "FixedWindow", "SlidingWindowCounter", "SlidingWindowLog"] {
            pod.rule(algorithm, with(limit(algorithm, 10, "1h"), json!({"match": {"r": algorithm}})));
            let attributes = format!("api_key=k,r={algorithm}");
            let spend = async |cost| pod.decide(pod.ask(&attributes).with_cost(cost)).await;

            assert!(spend(7).await.allowed());
            assert!(!spend(5).await.allowed());
            assert!(spend(1).await.allowed());
            let too_big = spend(11).await;
            assert_eq!((too_big.allowed(), figures(&too_big).retry_after_seconds), (false, None));
        }
    }

    async fn a_look_charges_nothing_and_passes_while_something_remains(pod) {
        pod.rule("r", limit("TokenBucket", 1, "1h"));
        let look = async || pod.decide(pod.ask(KEY).with_cost(0)).await;

        assert_eq!(told(&look().await), (1, 1, 0, Some(0)));
        assert!(pod.check(KEY).await.allowed());
        assert!(!look().await.allowed());
    }

    async fn a_limit_of_zero_denies_all_for_ever(pod) {
        pod.rule("r", with(limit("TokenBucket", 0, "1m"), json!({"burst": 5})));

        assert_eq!(told(&pod.check(KEY).await), (0, 0, 0, None));
    }

    async fn the_largest_limit_is_counted_to_the_unit(pod) {
        pod.rule("r", limit("FixedWindow", 1_000_000_000_000_000, "400d"));

        pod.decide(pod.ask(KEY).with_cost(999_999_999_999_998)).await;
        assert_eq!(pod.passes(3, KEY).await, 2);
    }
}
