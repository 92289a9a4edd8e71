//! Steady checks against every limiter, each answer judged by its rule's `failMode`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::task::JoinSet;
use weir_tests::manifests::rule;
use weir_tests::{Limiter, http};

const FAIL_MODES: [&str; 3] = ["Local", "Open", "Closed"];
const LIMIT: usize = 2;
/// The rules refill one check in twice this time.
const NO_REFILL_WITHIN: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(10);

pub fn rules() -> [Value; 3] {
    FAIL_MODES.map(|mode| {
        let spec = json!({
            "match": {"fail_mode": mode}, "key": ["api_key"], "failMode": mode,
            "algorithm": "TokenBucket", "limit": LIMIT, "window": "20s",
        });
        rule(&format!("fails-{}", mode.to_lowercase()), spec)
    })
}

#[derive(Default)]
pub struct Tally {
    pub checks: u64,
    pub degraded: u64,
    pub worst_latency: Duration,
    pub wrong: Vec<String>,
}

pub struct Traffic {
    tally: Arc<Mutex<Tally>>,
    /// For the first limiter: odd while it is out of service.
    absences: Arc<AtomicU64>,
    _callers: JoinSet<()>,
}

#[derive(Debug)]
struct Answer {
    allowed: bool,
    degraded: bool,
}

impl Traffic {
    pub fn start(limiters: &[Limiter]) -> Self {
        let (tally, absences) = (Arc::<Mutex<Tally>>::default(), Arc::<AtomicU64>::default());
        let mut callers = JoinSet::new();
        for (index, limiter) in limiters.iter().enumerate() {
            for mode in FAIL_MODES {
                let absences = if index == 0 { absences.clone() } else { Arc::default() };
                callers.spawn(call(format!("{}/v1/check", limiter.url), mode, absences, tally.clone()));
            }
        }
        Self { tally, absences, _callers: callers }
    }

    /// Takes the first limiter out of service or puts it back, as Kubernetes would with a pod that is not ready.
    pub fn toggle_first_limiter(&self) {
        self.absences.fetch_add(1, Ordering::SeqCst);
    }

    pub fn degraded(&self) -> u64 {
        self.tally.lock().unwrap().degraded
    }

    /// All since the last call.
    pub fn take_tally(&self) -> Tally {
        std::mem::take(&mut self.tally.lock().unwrap())
    }
}

/// Spends one new key after another, with one check more than its limit.
async fn call(url: String, mode: &'static str, absences: Arc<AtomicU64>, tally: Arc<Mutex<Tally>>) {
    let client = http::client();
    loop {
        let body = json!({"attributes": {"fail_mode": mode, "api_key": fastrand::u128(..).to_string()}});
        let (absences_before, start, mut answers) = (absences.load(Ordering::SeqCst), Instant::now(), Vec::new());
        for _ in 0..=LIMIT {
            tokio::time::sleep(PAUSE).await;
            if absences_before % 2 == 1 {
                break;
            }
            let sent = Instant::now();
            let answer = check(client.post(&url).json(&body)).await;
            if absences.load(Ordering::SeqCst) != absences_before {
                break;
            }
            let mut tally = tally.lock().unwrap();
            tally.checks += 1;
            tally.worst_latency = tally.worst_latency.max(sent.elapsed());
            match answer {
                Ok(answer) => {
                    tally.degraded += u64::from(answer.degraded);
                    answers.push(answer);
                    if start.elapsed() < NO_REFILL_WITHIN && !last_is_right(mode, &answers) {
                        tally.wrong.push(format!("{url}, failMode {mode}, limit {LIMIT}, one key: {answers:?}"));
                    }
                }
                Err(error) => {
                    tally.wrong.push(format!("{url} gave no decision: {error}"));
                    break;
                }
            }
        }
    }
}

async fn check(request: reqwest::RequestBuilder) -> Result<Answer, String> {
    let body: Value = async { request.send().await?.json().await }.await.map_err(|error| format!("{error:?}"))?;
    match (body["allowed"].as_bool(), body["degraded"].as_bool()) {
        (Some(allowed), Some(degraded)) => Ok(Answer { allowed, degraded }),
        _ => Err(body.to_string()),
    }
}

fn last_is_right(mode: &str, answers: &[Answer]) -> bool {
    let last = &answers[answers.len() - 1];
    match mode {
        "Open" if last.degraded => last.allowed,
        "Closed" if last.degraded => !last.allowed,
        _ if answers.len() <= LIMIT => last.allowed,
        "Local" if answers.iter().all(|answer| answer.degraded) => !last.allowed,
        // A restart or a failover between two checks may lose the count. Exactness is checked after each fault.
        _ => true,
    }
}
