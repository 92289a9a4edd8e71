//! Waiting for a condition, never for a time.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// Long enough for a loaded machine. Only a failing test waits this long.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Polls until `probe` is true: `eventually("the rule is ready", async || ..).await`.
pub async fn eventually(what: &str, mut probe: impl AsyncFnMut() -> bool) {
    eventually_some(what, async || probe().await.then_some(())).await;
}

/// Polls until `probe` finds something, and returns it.
pub async fn eventually_some<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    poll(what, async || probe().await.ok_or_else(String::new)).await
}

/// Polls until `probe` returns `expected`. A failure shows what it returned last.
pub async fn eventually_eq<T: PartialEq<E> + Debug, E: Debug>(
    what: &str,
    expected: E,
    mut probe: impl AsyncFnMut() -> T,
) {
    poll(what, async || match probe().await {
        found if found == expected => Ok(()),
        found => Err(format!(": expected {expected:?}, found {found:?}")),
    })
    .await;
}

async fn poll<T>(what: &str, mut probe: impl AsyncFnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match probe().await {
            Ok(value) => return value,
            Err(detail) => {
                assert!(start.elapsed() < DEADLINE, "gave up after {DEADLINE:?} waiting until {what}{detail}")
            }
        }
        let pause = (start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(250));
        tokio::time::sleep(pause).await;
    }
}
