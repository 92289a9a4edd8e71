//! However many pods and threads race for a counter, exactly the limit passes.

use futures::future::join_all;
use weir_tests::rls::Code;
use weir_tests::{Limiter, Redis};

const HUNDRED_A_DAY: &str = "
apiVersion: weir.dev/v1alpha1
kind: RateLimitRule
metadata: {name: daily}
spec: {key: [api_key], algorithm: TokenBucket, limit: 100, window: 1d}
";

/// Sends 2,000 checks of one key at once, over enough connections to reach every thread.
async fn passed_of_two_thousand(limiters: &[Limiter]) -> usize {
    let clients = join_all(limiters.iter().cycle().take(24).map(Limiter::rls)).await;
    let checks = clients.iter().cycle().take(2_000).map(|client| client.check(&[("api_key", "k1")]));
    join_all(checks).await.iter().filter(|answer| answer.overall_code() == Code::Ok).count()
}

#[tokio::test]
async fn three_limiters_on_one_redis_pass_exactly_the_limit() {
    let redis = Redis::start().await;
    let limiters = Limiter::builder().rules(HUNDRED_A_DAY).redis(&redis.url()).flag("--threads", 4).start_many(3).await;

    assert_eq!(passed_of_two_thousand(&limiters).await, 100);
}

#[tokio::test]
async fn four_threads_with_counters_in_memory_pass_exactly_the_limit() {
    let limiter = Limiter::builder().rules(HUNDRED_A_DAY).flag("--threads", 4).start().await;

    assert_eq!(passed_of_two_thousand(&[limiter]).await, 100);
}
