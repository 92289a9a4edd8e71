//! Redis in each topology, with a proxy before every server that can fail.

use weir_tests::{Process, Proxy, Redis, RedisCluster, RedisSentinel, eventually};

use crate::fault::Part;

pub struct Counters {
    topology: Topology,
    /// One for each server, in the same order.
    proxies: Vec<Proxy>,
    victim: usize,
}

enum Topology {
    Standalone(Box<Redis>),
    Sentinel(Box<RedisSentinel>),
    Cluster(RedisCluster),
}

impl Counters {
    pub async fn start(part: Part) -> Self {
        let mut topology = match part {
            Part::Sentinel => Topology::Sentinel(Box::new(RedisSentinel::start().await)),
            Part::Cluster => Topology::Cluster(RedisCluster::with_replicas().await),
            _ => Topology::Standalone(Box::new(Redis::start().await)),
        };
        let proxies: Vec<_> = topology.servers().iter().map(|server| Proxy::start(server.port)).collect();
        topology.announce(&proxies).await;
        Self { topology, proxies, victim: 0 }
    }

    pub fn url(&self) -> String {
        match &self.topology {
            Topology::Standalone(_) => format!("redis://127.0.0.1:{}", self.proxies[0].port),
            Topology::Sentinel(sentinel) => sentinel.url(),
            Topology::Cluster(cluster) => cluster.url(),
        }
    }

    /// Waits until a replica could take over, and makes the present primary (of the first shard) the victim.
    pub async fn choose_victim(&mut self) {
        let pair = match &self.topology {
            Topology::Standalone(_) => return,
            Topology::Sentinel(_) => [0, 1],
            Topology::Cluster(_) => [0, 3],
        };
        let servers = &*self.topology.servers();
        self.victim = weir_tests::eventually_some("one of the pair follows the other", async || {
            for [primary, replica] in [pair, [pair[1], pair[0]]] {
                if servers[replica].info("master_link_status").await.as_deref() == Some("up") {
                    return Some(primary);
                }
            }
            None
        })
        .await;
        match &self.topology {
            Topology::Sentinel(sentinel) => sentinel.wait_until_failover_is_possible().await,
            Topology::Cluster(cluster) => cluster.wait_until_whole().await,
            Topology::Standalone(_) => {}
        }
    }

    pub fn victim(&mut self) -> &mut Process {
        &mut self.topology.servers()[self.victim].process
    }

    pub fn victims_link(&self) -> &Proxy {
        &self.proxies[self.victim]
    }
}

impl Topology {
    fn servers(&mut self) -> &mut [Redis] {
        match self {
            Self::Standalone(redis) => std::slice::from_mut(&mut **redis),
            Self::Sentinel(sentinel) => &mut sentinel.servers,
            Self::Cluster(cluster) => &mut cluster.nodes,
        }
    }

    /// Limiters learn addresses from Redis, so Redis must hand out those of the proxies.
    async fn announce(&mut self, proxies: &[Proxy]) {
        let setting = match self {
            Self::Standalone(_) => return,
            Self::Sentinel(_) => "replica-announce-port",
            Self::Cluster(_) => "cluster-announce-port",
        };
        let ports: Vec<_> = proxies.iter().map(|proxy| proxy.port.to_string()).collect();
        for (server, port) in self.servers().iter().zip(&ports) {
            server.query::<()>(&["CONFIG", "SET", setting, port]).await;
            server.query::<()>(&["CONFIG", "REWRITE"]).await;
        }
        match self {
            Self::Sentinel(sentinel) => sentinel.monitor_at(proxies[0].port).await,
            Self::Cluster(cluster) => {
                for node in &cluster.nodes {
                    eventually("every node names the proxies", async || {
                        let nodes: String = node.query(&["CLUSTER", "NODES"]).await;
                        ports.iter().all(|port| nodes.contains(&format!(":{port}@")))
                    })
                    .await;
                }
            }
            Self::Standalone(_) => {}
        }
    }
}
