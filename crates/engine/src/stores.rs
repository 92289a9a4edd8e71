//! Which Redis counts for a rule: this region's, or that of the rule's home.

use weir_core::{Outcome, Rule};

use crate::EngineConfig;
use crate::redis::RedisStore;

pub(crate) struct Stores {
    pub local: RedisStore,
    region: Option<String>,
    homes: Vec<(String, RedisStore)>,
}

impl Stores {
    pub fn start(config: &EngineConfig) -> Option<Self> {
        let start = |url, timeout| RedisStore::start(url, timeout, config.on_redis_call.clone());
        let others = config.region_redis.iter().filter(|(region, _)| Some(region) != config.region.as_ref());
        Some(Self {
            local: start(config.redis.clone()?, config.redis_timeout),
            region: config.region.clone(),
            homes: others.map(|(region, url)| (region.clone(), start(url.clone(), config.region_timeout))).collect(),
        })
    }

    /// `None` for a home whose Redis this pod was not told of.
    pub fn of(&self, rule: &Rule) -> Option<&RedisStore> {
        match rule.home() {
            Some(home) if self.region.as_deref() != Some(home) => {
                self.homes.iter().find(|(region, _)| region == home).map(|(_, store)| store)
            }
            _ => Some(&self.local),
        }
    }

    /// Equal for outcomes that one script call can settle together.
    pub fn lane_of<'a>(&self, outcome: &'a Outcome) -> (Option<&'a str>, usize) {
        let home = outcome.rule.home().filter(|&home| self.region.as_deref() != Some(home));
        (home, self.of(&outcome.rule).map_or(0, |store| store.lane_of(&outcome.op.key)))
    }

    pub fn all(&self) -> impl Iterator<Item = &RedisStore> {
        std::iter::once(&self.local).chain(self.homes.iter().map(|(_, store)| store))
    }
}
