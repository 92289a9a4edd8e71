//! Seeded random histories: the stores agree, and each algorithm keeps to its definition.

use jiff::SignedDuration;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use weir_core::{Algorithm, Check, Decision, Phase};

use super::{Pod, figures, limit, shared_cluster, shared_redis, with};

fn random_spec(rng: &mut StdRng, algorithm: Algorithm, window_ms: i64) -> Value {
    let spec = limit(algorithm.as_str(), rng.random_range(1..12), &format!("{window_ms}ms"));
    match algorithm {
        Algorithm::TokenBucket => with(spec, json!({"burst": rng.random_range(1..15)})),
        Algorithm::LeakyBucket => with(spec, json!({"maxDelay": format!("{}ms", rng.random_range(0..5000))})),
        _ => spec,
    }
}

fn step(rng: &mut StdRng, window_ms: i64) -> SignedDuration {
    SignedDuration::from_micros(match rng.random_range(0..10) {
        0..4 => 0,
        4..9 => rng.random_range(0..window_ms * 200),
        _ => rng.random_range(0..window_ms * 2500),
    })
}

fn observed(decision: &Decision) -> impl PartialEq + std::fmt::Debug + use<> {
    (
        decision.outcomes.iter().map(|outcome| (outcome.passes(), outcome.figures())).collect::<Vec<_>>(),
        decision.delay(),
    )
}

async fn agrees_with_memory(url: &str, seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut memory = Pod::on(None).await;
        let remote = memory.peer(url).await;
        let window_ms = *[7, 1000, 3333, 60_000].choose(&mut rng).unwrap();
        let rules = ["a", "b", "c"].map(|name| (name, *Algorithm::ALL.choose(&mut rng).unwrap()));
        for turn in 0..200 {
            if turn % 50 == 0 {
                for (name, algorithm) in rules {
                    let mode = ["Enforce", "Enforce", "Warn"].choose(&mut rng).unwrap();
                    memory.rule(name, with(random_spec(&mut rng, algorithm, window_ms), json!({"mode": mode})));
                }
                remote.engine.set_rules(memory.engine.rules());
            }
            memory.now += step(&mut rng, window_ms);
            let key = *["k1", "k2"].choose(&mut rng).unwrap();
            let attributes = format!("api_key={key},request_id={}", rng.random_range(0..4));
            let check = match rng.random_range(0..10) {
                0 => memory.report(&attributes),
                1 => {
                    let named = memory.named(rules.choose(&mut rng).unwrap().0, key);
                    named.with_cost(rng.random_range(-6..9)).with_phase(Phase::Report)
                }
                _ => memory.ask(&attributes).with_cost(*[0, 1, 1, 1, 2, 5].choose(&mut rng).unwrap()),
            };
            // Without `detail`, the blocked cache may answer, and then tells only of the rule that denies.
            let check = Check { detail: rng.random(), ..check };
            let expected = memory.decide(check.clone()).await;
            let found = remote.engine.check_at(&check, memory.now).await.unwrap();
            assert_eq!(found.allowed(), expected.allowed(), "seed {seed}, turn {turn}");
            if check.detail || expected.allowed() {
                assert_eq!(observed(&found), observed(&expected), "seed {seed}, turn {turn}, {rules:?}");
            }
        }
    }
}

#[tokio::test]
async fn redis_agrees_with_memory() {
    agrees_with_memory(&shared_redis().await, 0..60).await;
}

#[tokio::test]
async fn a_cluster_agrees_with_memory() {
    agrees_with_memory(&shared_cluster().await, 60..70).await;
}

/// Runs random checks, and returns the time and cost of each that passed. Each denial's Retry-After is tried out.
async fn admissions(pod: &mut Pod, rng: &mut StdRng, window_ms: i64) -> Vec<(i64, i64)> {
    let mut admitted = Vec::new();
    for _ in 0..150 {
        pod.now += step(rng, window_ms);
        let check = pod.ask("api_key=k").with_cost(rng.random_range(1..4));
        let mut decision = pod.decide(check.clone()).await;
        if let Some(wait @ 1..) = figures(&decision).retry_after_seconds.filter(|_| rng.random_ratio(1, 4)) {
            pod.now += SignedDuration::from_secs(wait as i64 - 1);
            assert!(!pod.decide(check.clone()).await.allowed(), "it passed a second before Retry-After");
            pod.wait("1s");
            decision = pod.decide(check).await;
            assert!(decision.allowed(), "it did not pass at Retry-After");
        }
        if decision.allowed() {
            admitted.push((pod.now.as_microsecond() + decision.delay().as_micros() as i64, decision.outcomes[0].cost));
        }
    }
    admitted
}

#[tokio::test]
async fn no_algorithm_admits_more_than_its_definition_allows() {
    for (seed, &algorithm) in (0..180).zip(Algorithm::ALL.iter().cycle()) {
        let mut rng = StdRng::seed_from_u64(seed);
        let window_ms = *[700, 3333, 60_000].choose(&mut rng).unwrap();
        let spec = random_spec(&mut rng, algorithm, window_ms);
        let (limit, window) = (spec["limit"].as_i64().unwrap(), window_ms * 1000);
        let mut pod = Pod::on(None).await;
        pod.rule("r", spec.clone());

        let admitted = admissions(&mut pod, &mut rng, window_ms).await;
        assert!(!admitted.is_empty());
        for (first, &(start, _)) in admitted.iter().enumerate() {
            let mut total = 0;
            for &(time, cost) in &admitted[first..] {
                total += cost;
                let (elapsed, is_same_window) = (time - start, time / window == start / window);
                let holds = match algorithm {
                    Algorithm::TokenBucket => (total - spec["burst"].as_i64().unwrap()) * window <= elapsed * limit,
                    // Each request leaves after the turns of those before it, to the microsecond.
                    Algorithm::LeakyBucket => (total - cost) * window <= (elapsed + 1) * limit,
                    Algorithm::FixedWindow => !is_same_window || total <= limit,
                    Algorithm::SlidingWindowCounter => {
                        let in_window =
                            |index| admitted.iter().filter(move |(at, _)| at / window == index && *at <= time);
                        let sum = |index| in_window(index).map(|(_, cost)| cost).sum::<i64>();
                        sum(time / window - 1) * (window - time % window) + sum(time / window) * window
                            <= limit * window
                    }
                    Algorithm::SlidingWindowLog | Algorithm::Concurrency => elapsed >= window || total <= limit,
                };
                assert!(holds, "seed {seed}: {spec} admitted {total} in {elapsed} µs");
                if first > 0 && algorithm == Algorithm::SlidingWindowCounter {
                    break;
                }
            }
        }
    }
}
