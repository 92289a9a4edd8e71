//! Steady checks, through the limiters' Service and through Envoy, that remember every failure.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::task::JoinSet;
use weir_tests::{Envoy, http};

use crate::scenario::LIMITER;

const CALLERS_EACH: usize = 4;
const PAUSE: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(900);

pub struct Traffic {
    callers: JoinSet<(u64, Vec<String>)>,
    stopping: Arc<AtomicBool>,
    _envoy: Envoy,
}

impl Traffic {
    /// Every check has the attribute `plan=load`.
    pub async fn start() -> Self {
        let config = include_str!("envoy.yaml").replace("API_PORT", &http::demo_api().await.to_string());
        let (envoy, client) = (Envoy::start(&config, 10000).await, http::client());
        let direct = client.post(format!("{LIMITER}/v1/check")).json(&json!({"attributes": {"plan": "load"}}));
        let (stopping, mut callers) = (Arc::new(AtomicBool::new(false)), JoinSet::new());
        for request in [direct, client.get(&envoy.url)] {
            for _ in 0..CALLERS_EACH {
                callers.spawn(call(request.try_clone().unwrap(), stopping.clone()));
            }
        }
        Self { callers, stopping, _envoy: envoy }
    }

    /// How many checks passed, and what became of the others.
    pub async fn stop(self) -> (u64, Vec<String>) {
        self.stopping.store(true, Ordering::Relaxed);
        let (passed, failures): (Vec<_>, Vec<_>) = self.callers.join_all().await.into_iter().unzip();
        (passed.iter().sum(), failures.concat())
    }
}

async fn call(request: reqwest::RequestBuilder, stopping: Arc<AtomicBool>) -> (u64, Vec<String>) {
    let (start, mut passed, mut failures) = (Instant::now(), 0, Vec::new());
    while !stopping.load(Ordering::Relaxed) && start.elapsed() < LONGEST {
        let answer = request.try_clone().unwrap().send().await.and_then(reqwest::Response::error_for_status);
        match async { answer?.bytes().await }.await {
            Ok(_) => passed += 1,
            Err(error) => failures.push(format!("after {:.1?}: {error:?}", start.elapsed())),
        }
        tokio::time::sleep(PAUSE).await;
    }
    (passed, failures)
}
