//! Where the rules come from: files, or the control plane.

use std::sync::Arc;

use anyhow::Context;
use tracing::debug;
use weir_bus::{Bus, Identity, Membership};
use weir_engine::rule_files;

use crate::Config;
use crate::limiter::Shared;
use crate::usage::Sender;

pub enum Source {
    Files,
    ControlPlane(Membership, Sender),
}

impl Source {
    /// Files must be good at the start. The control plane may come later, and the limiter is unready until then.
    pub async fn start(config: &Config, shared: &Arc<Shared>) -> anyhow::Result<Self> {
        let (enforcing, reporting) = (shared.clone(), shared.clone());
        if let Some(path) = &config.rules {
            let watcher = rule_files::watch(path, &shared.policy, move |rules| enforcing.enforce(rules, 0))?;
            shared.rule_files.get_or_init(|| watcher);
            return Ok(Self::Files);
        }
        let url = config.nats.as_deref().context("give --rules or --nats")?;
        let bus = Bus::connect(url, config.nats_ca.as_deref()).await.context("--nats")?;
        let mut identity = Identity::new(shared.region.clone());
        identity.name = config.name.clone().unwrap_or(identity.name);
        let usage = Sender::start(&bus, shared, &identity.name, config.usage_interval);
        tokio::spawn(crate::regions::exchange(bus.clone(), shared.clone()));
        let membership = bus.join(
            identity,
            shared.policy.clone(),
            move |rules, revision| {
                debug!(revision = revision.number, "enforcing a new rule set");
                enforcing.enforce(rules, revision.number);
            },
            move || reporting.engine.shards().iter().map(|shard| !shard.breaker_open).reduce(|all, one| all && one),
        );
        Ok(Self::ControlPlane(membership, usage))
    }

    pub async fn stop(self) {
        if let Self::ControlPlane(membership, usage) = self {
            tokio::join!(membership.leave(), usage.finish());
        }
    }
}
