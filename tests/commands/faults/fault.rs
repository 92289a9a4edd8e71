//! What can go wrong.

use std::fmt;

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Part {
    Redis,
    /// The primary that Sentinel names.
    Sentinel,
    /// The primary of one shard, which has a replica.
    Cluster,
    Nats,
    Postgres,
    ApiServer,
    Operator,
    Control,
    Limiter,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Action {
    /// SIGKILL, and a start after the outage.
    Kill,
    /// SIGSTOP, and SIGCONT after the outage.
    Freeze,
    /// A clean stop, and a start at once.
    Restart,
    /// Its connections are closed and refused during the outage.
    Cut,
}

#[derive(Clone, Copy)]
pub struct Fault {
    pub part: Part,
    pub action: Action,
}

/// The parts that hold counters. A system has one of them.
pub const TOPOLOGIES: [Part; 3] = [Part::Redis, Part::Sentinel, Part::Cluster];

impl Part {
    pub fn holds_counters(self) -> bool {
        TOPOLOGIES.contains(&self)
    }
}

pub fn all() -> impl Iterator<Item = Fault> {
    let of = |&part| Action::value_variants().iter().map(move |&action| Fault { part, action });
    Part::value_variants().iter().flat_map(of)
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let part = match self.part {
            Part::Redis => "Redis",
            Part::Sentinel => "Sentinel's primary",
            Part::Cluster => "A Cluster shard's primary",
            Part::Nats => "NATS",
            Part::Postgres => "Postgres",
            Part::ApiServer => "The API server",
            Part::Operator => "The operator",
            Part::Control => "The control plane",
            Part::Limiter => "A limiter",
        };
        let action = match self.action {
            Action::Kill => "killed",
            Action::Freeze => "frozen",
            Action::Restart => "restarted",
            Action::Cut => "cut off",
        };
        write!(formatter, "{part} {action}")
    }
}
