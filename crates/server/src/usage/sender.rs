//! Sends the ledgers at the end of each interval, and once more when the limiter stops.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{RoundMode, Timestamp, TimestampRound, Unit};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};
use weir_bus::Bus;
use weir_bus::usage::{Entry, Outbox};

use super::{Usage, questions};
use crate::limiter::Shared;

/// How long a stopping limiter waits for NATS to take its last usage.
const LAST_CHANCE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(250);

/// A limiter's service to the control plane: it sends usage, and answers questions about counters.
pub struct Sender {
    stop: CancellationToken,
    sending: JoinHandle<()>,
}

impl Sender {
    pub fn start(bus: &Bus, shared: &Arc<Shared>, name: &str, interval: Duration) -> Self {
        let stop = CancellationToken::new();
        tokio::spawn(stop.clone().run_until_cancelled_owned(questions::answer(bus.clone(), shared.clone())));
        let usage =
            shared.usage.get_or_init(|| Arc::new(Usage::new(shared.policy.clone(), shared.paid_plans.clone()))).clone();
        let outbox = bus.usage_outbox(format!("{name}-{:016x}", rand::random::<u64>()));
        let post = Post { usage, outbox, dropped: BTreeMap::new() };
        Self { sending: tokio::spawn(post.run(interval, stop.clone())), stop }
    }

    /// Call it once the last check has been answered.
    pub async fn finish(self) {
        self.stop.cancel();
        let _ = self.sending.await;
    }
}

struct Post {
    usage: Arc<Usage>,
    outbox: Outbox,
    /// Checks given up, by their hour. They are told of once there is room.
    dropped: BTreeMap<Timestamp, i64>,
}

impl Post {
    async fn run(mut self, interval: Duration, stop: CancellationToken) {
        let mut start = Timestamp::now();
        while !stop.is_cancelled() {
            let now = Timestamp::now();
            let end = next_boundary(now, interval);
            tokio::select! {
                () = sleep(end.duration_since(now).unsigned_abs()) => {}
                () = stop.cancelled() => {}
                () = async { self.deliver().await; std::future::pending().await } => {}
            }
            self.collect(start, stop.is_cancelled()).await;
            start = end;
        }
        // `stop` may have come while the ledgers were being read.
        self.collect(start.min(Timestamp::now()), true).await;
        if timeout(LAST_CHANCE, self.deliver()).await.is_err() {
            warn!("NATS did not take the last usage, which is lost");
        }
    }

    async fn collect(&mut self, start: Timestamp, is_last: bool) {
        let usage = self.usage.clone();
        let Ok(entries) = tokio::task::spawn_blocking(move || usage.harvest()).await else { return };
        if self.outbox.is_full() && !is_last {
            if self.dropped.is_empty() {
                warn!("NATS has not taken usage for too long, so new usage is dropped and counted");
            }
            let checks = |entry: &Entry| if let Entry::Checks { counts, .. } = entry { counts.checks() } else { 0 };
            let hour = start.round(TimestampRound::new().smallest(Unit::Hour).mode(RoundMode::Floor)).unwrap_or(start);
            *self.dropped.entry(hour).or_default() += entries.iter().map(checks).sum::<i64>();
            return;
        }
        let gaps =
            std::mem::take(&mut self.dropped).into_iter().map(|(hour, checks)| (hour, vec![Entry::Dropped(checks)]));
        for (at, entries) in gaps.chain([(start, entries)]) {
            if let Err(error) = self.outbox.push(at, &entries) {
                warn!(%error, "cannot encode usage");
            }
        }
    }

    async fn deliver(&mut self) {
        while let Err(error) = self.outbox.send().await {
            debug!(%error, "usage is waiting for NATS");
            sleep(RETRY).await;
        }
    }
}

/// Intervals keep to the clock and never cross a minute, so that each lies within one hour, day and month.
fn next_boundary(now: Timestamp, interval: Duration) -> Timestamp {
    let (now, step) = (now.as_millisecond(), (interval.as_millis() as i64).max(1));
    let after = |step: i64| (now / step + 1) * step;
    Timestamp::from_millisecond(after(step).min(after(60_000))).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use weir_core::{AttributePolicy, Attributes, Check, Decision};

    use super::*;

    #[test]
    fn an_interval_ends_on_the_clock_and_at_the_minute_at_the_latest() {
        let end =
            |second, interval| next_boundary(Timestamp::constant(second, 0), Duration::from_secs(interval)).as_second();

        assert_eq!([end(3, 5), end(5, 5), end(57, 7), end(0, 3600)], [5, 10, 60, 60]);
    }

    #[tokio::test]
    async fn what_a_full_outbox_has_no_room_for_is_counted_in_its_own_hour() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let bus = Bus::connect(&format!("nats://{}", silent.local_addr().unwrap()), None).await.unwrap();
        let usage = Arc::new(Usage::new(AttributePolicy::default(), Vec::new()));
        let recorder = usage.add_thread();
        let mut post = Post { usage, outbox: bus.usage_outbox("pod".into()), dropped: BTreeMap::new() };
        while !post.outbox.is_full() {
            post.outbox.push(Timestamp::UNIX_EPOCH, &[Entry::OverrideUsed("x".repeat(500_000))]).unwrap();
        }

        let at = |second| Timestamp::constant(second, 0);
        for second in [5, 3595, 3600] {
            recorder.record(&Check::new(Attributes::default()), &Decision::default(), Duration::ZERO);
            post.collect(at(second), false).await;
        }

        assert_eq!(post.dropped, [(at(0), 2), (at(3600), 1)].into());
    }
}
