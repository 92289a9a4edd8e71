//! Which faults a run has, and in what order.

use std::time::Duration;

use fastrand::Rng;

use crate::fault::{Action, Fault, Part, TOPOLOGIES};

const OUTAGE: Duration = Duration::from_secs(3);
/// Long enough for a replica to be promoted meanwhile.
const FAILOVER_OUTAGE: Duration = Duration::from_secs(7);

/// Rounds on one system.
pub struct Plan {
    pub topology: Part,
    pub rounds: Vec<Round>,
    /// Picks the changes to rules and overrides.
    pub seed: u64,
}

/// Faults that begin together and end together. With none, it shows what the measuring itself takes.
pub struct Round {
    pub faults: Vec<Fault>,
    pub outage: Duration,
}

impl Round {
    fn of(fault: Fault) -> Self {
        let outage = match fault {
            Fault { action: Action::Restart, .. } => Duration::ZERO,
            Fault { part: Part::Sentinel | Part::Cluster, .. } => FAILOVER_OUTAGE,
            _ => OUTAGE,
        };
        Self { faults: vec![fault], outage }
    }

    pub fn title(&self, topology: Part) -> String {
        match (&self.faults[..], topology) {
            ([], Part::Sentinel) => "None, on Sentinel".into(),
            ([], Part::Cluster) => "None, on Cluster".into(),
            ([], _) => "None".into(),
            (faults, _) => faults.iter().map(Fault::to_string).collect::<Vec<_>>().join(". "),
        }
    }
}

pub fn one_by_one(faults: Vec<Fault>) -> Vec<Plan> {
    let topology_of = |fault: &Fault| if fault.part.holds_counters() { fault.part } else { Part::Redis };
    let plan = |topology| {
        let mut rounds = vec![Round { faults: Vec::new(), outage: OUTAGE }];
        rounds.extend(faults.iter().filter(|fault| topology_of(fault) == topology).copied().map(Round::of));
        (rounds.len() > 1).then_some(Plan { topology, rounds, seed: 0 })
    };
    TOPOLOGIES.into_iter().filter_map(plan).collect()
}

pub fn short() -> Plan {
    let faults = [
        (Part::Redis, Action::Freeze),
        (Part::Redis, Action::Kill),
        (Part::Nats, Action::Kill),
        (Part::Postgres, Action::Kill),
        (Part::ApiServer, Action::Cut),
        (Part::Operator, Action::Restart),
        (Part::Control, Action::Kill),
        (Part::Limiter, Action::Kill),
    ];
    let round = |(part, action)| Round { faults: vec![Fault { part, action }], outage: Duration::from_secs(1) };
    Plan { topology: Part::Redis, rounds: faults.map(round).into(), seed: 0 }
}

pub fn seeded(mut faults: Vec<Fault>, seed: u64, rounds: usize) -> Plan {
    let mut random = Rng::with_seed(seed);
    let topologies: Vec<_> = faults.iter().map(|fault| fault.part).filter(|part| part.holds_counters()).collect();
    let topology = random.choice(topologies).unwrap_or(Part::Redis);
    faults.retain(|fault| fault.part == topology || !fault.part.holds_counters());
    let round = |_| {
        let [first, second] = [(); 2].map(|()| faults[random.usize(..faults.len())]);
        let faults = if first.part != second.part && random.bool() { vec![first, second] } else { vec![first] };
        Round { faults, outage: FAILOVER_OUTAGE.mul_f64(random.f64()) }
    };
    Plan { topology, rounds: (0..rounds).map(round).collect(), seed }
}
