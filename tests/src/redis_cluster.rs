//! A Redis Cluster of three shards.

use crate::{Redis, eventually, free_port};

const SLOTS: [[&str; 2]; 3] = [["0", "5460"], ["5461", "10922"], ["10923", "16383"]];

/// Goes on serving the other shards' keys while one is down.
pub struct RedisCluster {
    /// The three first primaries in slot order, then their replicas, if any, in the same order.
    pub nodes: Vec<Redis>,
}

impl RedisCluster {
    pub async fn start() -> Self {
        Self::with_nodes(SLOTS.len()).await
    }

    /// With one replica a shard, which takes over a few seconds after its primary fails.
    pub async fn with_replicas() -> Self {
        let cluster = Self::with_nodes(2 * SLOTS.len()).await;
        let (primaries, replicas) = cluster.nodes.split_at(SLOTS.len());
        for (primary, replica) in primaries.iter().zip(replicas) {
            let id: String = primary.query(&["CLUSTER", "MYID"]).await;
            eventually("the replica follows its primary", async || {
                replica.try_query::<()>(&["CLUSTER", "REPLICATE", &id]).await.is_ok()
            })
            .await;
        }
        for node in &cluster.nodes {
            eventually("every node knows the replicas", async || {
                node.query::<String>(&["CLUSTER", "NODES"]).await.matches("slave").count() == replicas.len()
            })
            .await;
        }
        for replica in replicas {
            replica.wait_until_replicating().await;
        }
        cluster
    }

    async fn with_nodes(count: usize) -> Self {
        let mut nodes: Vec<Redis> = Vec::new();
        let mut addresses: Vec<[String; 2]> = Vec::new();
        for index in 0..count {
            let bus_port = free_port();
            let node = Redis::configured(&format!(
                "cluster-enabled yes\ncluster-port {bus_port}\ncluster-node-timeout 2000\n\
                 cluster-require-full-coverage no\ncluster-replica-validity-factor 0\nrepl-ping-replica-period 1"
            ))
            .await;
            node.query::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]).await;
            if let Some([first, last]) = SLOTS.get(index) {
                node.query::<()>(&["CLUSTER", "ADDSLOTSRANGE", first, last]).await;
            }
            for [port, bus_port] in &addresses {
                node.query::<()>(&["CLUSTER", "MEET", "127.0.0.1", port, bus_port]).await;
            }
            addresses.push([node.port.to_string(), bus_port.to_string()]);
            nodes.push(node);
        }
        let cluster = Self { nodes };
        cluster.wait_until_whole().await;
        cluster
    }

    pub fn url(&self) -> String {
        let seeds: Vec<_> = self.nodes[..SLOTS.len()].iter().map(|node| format!("127.0.0.1:{}", node.port)).collect();
        format!("redis+cluster://{}", seeds.join(","))
    }

    /// Waits until every node sees every slot served.
    pub async fn wait_until_whole(&self) {
        for node in &self.nodes {
            eventually("the cluster serves every slot", async || {
                let info = node.try_query::<String>(&["CLUSTER", "INFO"]).await.unwrap_or_default();
                info.contains("cluster_state:ok") && info.contains("cluster_slots_ok:16384")
            })
            .await;
        }
    }
}
