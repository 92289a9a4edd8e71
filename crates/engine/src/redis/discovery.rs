//! Asks Sentinel or the Cluster which primary serves each tag.

use futures::stream::{FuturesUnordered, StreamExt};
use redis::aio::MultiplexedConnection;
use redis::{Cmd, ErrorKind, RedisError, RedisResult, Value, from_redis_value};
use weir_core::TAGS;

use super::address::{Endpoint, RedisUrl, Topology};
use super::shard::{PATIENCE, open};

/// By tag on a Cluster. Otherwise there is one, for all tags.
pub(super) type Primaries = Vec<Option<Endpoint>>;

pub(super) struct Discovery {
    url: RedisUrl,
    /// The last that answered is asked first.
    informant: Option<(Endpoint, MultiplexedConnection)>,
    /// Cluster nodes learnt of, which may outlive the seeds.
    known: Vec<Endpoint>,
    slots: [u16; TAGS.len()],
}

impl Discovery {
    pub fn new(url: RedisUrl) -> Self {
        let slots = TAGS.map(|tag| crc16::State::<crc16::XMODEM>::calculate(&tag) % 16384);
        Self { url, informant: None, known: Vec::new(), slots }
    }

    /// `in_doubt` asks everybody anew, since the last informant may be cut off from the rest.
    pub async fn primaries(&mut self, in_doubt: bool) -> RedisResult<Primaries> {
        if matches!(self.url.topology, Topology::Standalone) {
            return Ok(vec![self.url.seeds.first().cloned()]);
        }
        if let Some((endpoint, mut connection)) = self.informant.take().filter(|_| !in_doubt)
            && let Ok((primaries, _)) = self.ask(&endpoint, &mut connection).await
        {
            self.informant = Some((endpoint, connection));
            return Ok(primaries);
        }
        let (informant, primaries, nodes) = self.ask_everybody().await?;
        (self.informant, self.known) = (Some(informant), nodes);
        Ok(primaries)
    }

    async fn ask_everybody(&self) -> RedisResult<((Endpoint, MultiplexedConnection), Primaries, Vec<Endpoint>)> {
        const MOST_ASKED: usize = 8;
        let login = if let Topology::Sentinel { login, .. } = &self.url.topology { login } else { &self.url.login };
        let others = self.known.iter().filter(|node| !self.url.seeds.contains(node)).take(MOST_ASKED);
        let ask = async |endpoint: Endpoint| {
            let mut connection = open(&self.url.client(&endpoint, login)?, Some(PATIENCE)).await?;
            let (primaries, nodes) = self.ask(&endpoint, &mut connection).await?;
            Ok(((endpoint, connection), primaries, nodes))
        };
        let mut answers = FuturesUnordered::new();
        for endpoint in self.url.seeds.iter().chain(others) {
            answers.push(ask(endpoint.clone()));
        }
        let mut result = Err(unusable("nobody answered"));
        while result.is_err()
            && let Some(answer) = answers.next().await
        {
            result = answer;
        }
        result
    }

    async fn ask(
        &self,
        asked: &Endpoint,
        connection: &mut MultiplexedConnection,
    ) -> RedisResult<(Primaries, Vec<Endpoint>)> {
        if let Topology::Sentinel { primary_name, .. } = &self.url.topology {
            let question = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", primary_name];
            let primary: Option<(String, u16)> = Cmd::new().arg(&question).query_async(connection).await?;
            let (host, port) = primary.ok_or_else(|| unusable("Sentinel knows no primary of the name in the URL"))?;
            return Ok((vec![Some(Endpoint { host, port })], Vec::new()));
        }
        let ranges: Vec<Vec<Value>> = Cmd::new().arg(&["CLUSTER", "SLOTS"]).query_async(connection).await?;
        let (mut primaries, mut known) = (vec![None; TAGS.len()], Vec::new());
        for range in ranges {
            let [first, last, nodes @ ..] = &range[..] else { continue };
            let slots = from_redis_value::<u16>(first.clone())?..=from_redis_value(last.clone())?;
            let nodes: Vec<_> = nodes.iter().map(|node| cluster_node(node, asked)).collect();
            for (tag, _) in self.slots.iter().enumerate().filter(|(_, slot)| slots.contains(slot)) {
                primaries[tag] = nodes.first().cloned().flatten();
            }
            known.extend(nodes.into_iter().flatten());
        }
        known.sort_unstable();
        known.dedup();
        if known.is_empty() { Err(unusable("the Cluster serves no slots")) } else { Ok((primaries, known)) }
    }
}

fn cluster_node(node: &Value, asked: &Endpoint) -> Option<Endpoint> {
    let [host, port, ..] = node.as_sequence()? else { return None };
    let host: Option<String> = from_redis_value(host.clone()).ok()?;
    Some(asked.sibling(&host.unwrap_or_default(), from_redis_value(port.clone()).ok()?))
}

impl Endpoint {
    /// A node that this one names. No host means the same host.
    pub fn sibling(&self, host: &str, port: u16) -> Self {
        Self { host: if host.is_empty() { &self.host } else { host }.trim_matches(['[', ']']).to_owned(), port }
    }
}

fn unusable(why: &'static str) -> RedisError {
    (ErrorKind::Client, why).into()
}
