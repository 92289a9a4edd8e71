//! Regions find each other, and read each other's ledgers of Synced usage.
//!
//! These are plain NATS messages, which gateways and leaf nodes carry. None needs to arrive: a reader asks again
//! from where it stands.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use async_nats::Request;
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::{Bus, Error, Result};

const HELLO: &str = "weir.regions.hello";
const HELLO_EVERY: Duration = Duration::from_secs(1);
const STOP_READING_AFTER: Duration = Duration::from_secs(60);
const READ_EVERY: Duration = Duration::from_millis(400);
const TIMEOUT: Duration = Duration::from_secs(2);
const AT_ONCE: usize = 8;

/// A region's side of the exchange. `None` means that its Redis has failed, which the limiter reports elsewhere.
pub trait Ledger {
    /// Whether any rule is Synced.
    fn is_needed(&self) -> bool;
    fn page_after(&self, cursor: u64) -> impl Future<Output = Option<Vec<u8>>>;
    /// How far another region's ledger has been read.
    fn cursor(&self, region: &str) -> impl Future<Output = Option<u64>>;
    /// Returns whether more pages may wait.
    fn merge(&self, region: &str, page: &[u8]) -> impl Future<Output = Option<bool>>;
    /// How long ago each other region's ledger was last read to its end.
    fn report_lags(&self, lags: Vec<(String, Duration)>);
}

fn subject(region: &str) -> String {
    format!("weir.regions.ledger.{region}")
}

impl Bus {
    /// Serves this region's ledger and reads the others', for as long as it is polled.
    pub async fn exchange_ledgers(&self, region: &str, ledger: &impl Ledger) -> Result<()> {
        tokio::try_join!(self.serve_ledger(region, ledger), self.read_ledgers(region, ledger)).map(drop)
    }

    async fn serve_ledger(&self, region: &str, ledger: &impl Ledger) -> Result<()> {
        let requests = self.client.queue_subscribe(subject(region), "limiters".to_owned()).await?;
        let answer = async |request: async_nats::Message| {
            let page = ledger.page_after(u64::from_le_bytes(*request.payload.first_chunk()?)).await?;
            self.client.publish(request.reply?, page.into()).await.ok()
        };
        requests.for_each_concurrent(AT_ONCE, async |request| _ = answer(request).await).await;
        Ok(())
    }

    async fn read_ledgers(&self, region: &str, ledger: &impl Ledger) -> Result<()> {
        let mut hellos = self.client.subscribe(HELLO).await?;
        let mut ticks = tokio::time::interval(HELLO_EVERY);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let (mut peers, mut readings) = (HashMap::<String, Peer>::new(), FuturesUnordered::new());
        loop {
            tokio::select! {
                _ = ticks.tick() => {
                    if !ledger.is_needed() {
                        peers.clear();
                    } else if self.is_connected() {
                        self.client.publish(HELLO, region.to_owned().into()).await?;
                    }
                    ledger.report_lags(peers.iter().map(|(name, peer)| (name.clone(), peer.caught_up.elapsed())).collect());
                }
                hello = hellos.next() => {
                    let name = String::from_utf8_lossy(&hello.ok_or(Error::nats("the connection is closed"))?.payload).into_owned();
                    if name != region && weir_core::is_name(&name) && ledger.is_needed() {
                        let now = Instant::now();
                        let peer = peers.entry(name.clone()).or_insert(Peer { heard: now, caught_up: now, is_being_read: false });
                        peer.heard = now;
                        if !std::mem::replace(&mut peer.is_being_read, true) {
                            readings.push(self.read_ledger(name, ledger, Duration::ZERO));
                        }
                    }
                }
                Some((name, caught_up)) = readings.next() => {
                    let Some(peer) = peers.get_mut(&name) else { continue };
                    peer.caught_up = caught_up.unwrap_or(peer.caught_up);
                    peer.is_being_read = peer.heard.elapsed() < STOP_READING_AFTER;
                    if peer.is_being_read {
                        readings.push(self.read_ledger(name, ledger, READ_EVERY));
                    }
                }
            }
        }
    }

    /// Reads to the end after a pause, and returns when the last page was asked for.
    async fn read_ledger(&self, region: String, ledger: &impl Ledger, pause: Duration) -> (String, Option<Instant>) {
        tokio::time::sleep(pause).await;
        let read = async {
            loop {
                let (cursor, asked) = (ledger.cursor(&region).await.filter(|_| self.is_connected())?, Instant::now());
                let request = Request::new().payload(cursor.to_le_bytes().to_vec().into()).timeout(Some(TIMEOUT));
                let page = self.client.send_request(subject(&region), request).await.ok()?;
                if !ledger.merge(&region, &page.payload).await? {
                    return Some(asked);
                }
            }
        };
        let caught_up = read.await;
        (region, caught_up)
    }
}

struct Peer {
    heard: Instant,
    caught_up: Instant,
    is_being_read: bool,
}
