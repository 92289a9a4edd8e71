//! A Redis primary and its replica, watched by one Sentinel.

use std::collections::HashMap;

use crate::{Redis, eventually};

pub const MASTER_NAME: &str = "weir";

pub struct RedisSentinel {
    /// The first starts as the primary.
    pub servers: [Redis; 2],
    pub sentinel: Redis,
}

impl RedisSentinel {
    /// Returns once a failover is possible.
    pub async fn start() -> Self {
        let primary = Redis::start().await;
        let replica = Redis::start().await;
        let sentinel = Redis::launch("redis-server", &["--sentinel"], "").await;
        let this = Self { servers: [primary, replica], sentinel };
        this.monitor_at(this.servers[0].port).await;
        this
    }

    /// Has Sentinel start afresh with the primary at this port, which may be a proxy's.
    pub async fn monitor_at(&self, port: u16) {
        let Self { servers: [_, replica], sentinel } = self;
        replica.query::<()>(&["REPLICAOF", "127.0.0.1", &port.to_string()]).await;
        // So that a restart keeps it a replica.
        replica.query::<()>(&["CONFIG", "REWRITE"]).await;
        replica.wait_until_replicating().await;
        let _ = sentinel.try_query::<()>(&["SENTINEL", "REMOVE", MASTER_NAME]).await;
        sentinel.query::<()>(&["SENTINEL", "MONITOR", MASTER_NAME, "127.0.0.1", &port.to_string(), "1"]).await;
        let timeouts = ["down-after-milliseconds", "2000", "failover-timeout", "4000"];
        sentinel.query::<()>(&[&["SENTINEL", "SET", MASTER_NAME][..], &timeouts].concat()).await;
        self.wait_until_failover_is_possible().await;
    }

    pub fn url(&self) -> String {
        format!("redis+sentinel://127.0.0.1:{}/{MASTER_NAME}", self.sentinel.port)
    }

    /// The index in `servers` of the one that Sentinel names as the primary.
    pub async fn primary(&self) -> usize {
        let (_, port): (String, u16) = self.sentinel.query(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", MASTER_NAME]).await;
        self.servers.iter().position(|server| server.port == port).unwrap()
    }

    /// Has Sentinel promote the replica while the primary lives, and waits until it names the new one.
    pub async fn fail_over(&self) {
        let old = self.primary().await;
        eventually("Sentinel has promoted the replica", async || {
            // Sentinel refuses while a failover runs, and gives up on one that is slow.
            let moved = self.primary().await != old;
            if !moved {
                let _ = self.sentinel.try_query::<()>(&["SENTINEL", "FAILOVER", MASTER_NAME]).await;
            }
            moved
        })
        .await;
    }

    pub async fn wait_until_failover_is_possible(&self) {
        eventually("Sentinel knows a healthy replica", async || {
            let replicas: Vec<HashMap<String, String>> =
                self.sentinel.query(&["SENTINEL", "REPLICAS", MASTER_NAME]).await;
            replicas.iter().any(|replica| replica["flags"] == "slave" && replica["master-link-status"] == "ok")
        })
        .await;
    }
}
