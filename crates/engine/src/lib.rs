//! Weir's counters, in memory and in Redis, and its rule files.

mod accuracy;
mod clock;
mod engine;
mod memory;
mod redis;
mod regions;
mod remote;
pub mod rule_files;
mod stores;

use jiff::Timestamp;
use weir_core::{Check, CheckError, Decision, RuleSet};

pub use crate::engine::{Engine, EngineConfig};
pub use crate::memory::MemoryStore;
pub use crate::redis::{CallObserver, Failure, RedisUrl, ShardHealth};
pub use crate::regions::Ledger;

fn plan(rules: &RuleSet, check: &Check, now: Timestamp) -> Result<Decision, CheckError> {
    let mut decision = rules.plan(check, now)?;
    decision.name_request(|| format!("{:032x}", rand::random::<u128>()));
    Ok(decision)
}

fn micros(time: Timestamp) -> f64 {
    time.as_microsecond() as f64
}
