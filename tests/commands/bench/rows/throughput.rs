//! Checks a second on the standard workload.

use crate::arm::{Arm, Runs, Store, alternate};
use crate::report::{Line, rate};
use crate::traffic::{Interface, Traffic};
use crate::workload::two_rules;
use crate::{Settings, peer};

pub async fn exact(settings: &Settings) -> Vec<Line> {
    let (weir, peer) = against_peer(settings, Store::Redis).await;
    let throughput = Line {
        measure: "Exact, on Redis",
        target: "10× Limitador on Redis, and over 100,000 a second",
        measured: compared(&weir, peer.as_ref()),
        met: peer.as_ref().map(|peer| weir.rate() >= 10.0 * peer.rate() && weir.rate() > 100_000.0),
    };
    let mut cpu = Line {
        measure: "CPU a check",
        target: "Weir at most a tenth of Limitador's; Redis at most 40% of what Limitador costs it",
        measured: format!("Weir {:.1} µs, Redis {:.1} µs", weir.server_cpu(), weir.redis_cpu()),
        met: None,
    };
    if let Some(peer) = peer.filter(|_| settings.limitador.is_some()) {
        cpu.measured += &format!("; Limitador {:.1} µs, its Redis {:.1} µs", peer.server_cpu(), peer.redis_cpu());
        cpu.met = Some(weir.server_cpu() <= 0.1 * peer.server_cpu() && weir.redis_cpu() <= 0.4 * peer.redis_cpu());
    }
    vec![throughput, cpu]
}

pub async fn memory(settings: &Settings) -> Vec<Line> {
    let (weir, peer) = against_peer(settings, Store::Memory).await;
    vec![Line {
        measure: "Counters in memory",
        target: "3× Limitador in memory",
        measured: compared(&weir, peer.as_ref()),
        met: peer.map(|peer| weir.rate() >= 3.0 * peer.rate()),
    }]
}

pub async fn hot_key(settings: &Settings) -> Vec<Line> {
    let hot = Arm::weir(settings, Store::Redis, &two_rules(), Traffic::over_keys(1)).await;
    let spread = Arm::weir(settings, Store::Redis, &two_rules(), Traffic::default()).await;
    let runs = alternate(settings, &[&hot, &spread]).await;
    vec![Line {
        measure: "One hot key",
        target: "No slower than 100,000 keys",
        measured: format!("{}, against {}", rate(&runs[0]), rate(&runs[1])),
        met: Some(runs[0].rate() >= runs[1].rate()),
    }]
}

pub async fn http(settings: &Settings) -> Vec<Line> {
    let through =
        async |interface| Arm::weir(settings, Store::Redis, &two_rules(), Traffic::default().through(interface)).await;
    let arms =
        [&through(Interface::Json).await, &through(Interface::ForwardAuth).await, &through(Interface::RateLimit).await];
    let runs = alternate(settings, &arms).await;
    vec![Line {
        measure: "`/v1/check` and forward auth",
        target: "At least half the gRPC rate, under `wrk`",
        measured: format!("{} and {}, against {}", rate(&runs[0]), rate(&runs[1]), rate(&runs[2])),
        met: Some(runs[0].rate().min(runs[1].rate()) >= 0.5 * runs[2].rate()),
    }]
}

async fn against_peer(settings: &Settings, store: Store) -> (Runs, Option<Runs>) {
    let weir = Arm::weir(settings, store, &two_rules(), Traffic::default()).await;
    let peer = peer::start(settings, store).await;
    let arms: Vec<_> = [&weir].into_iter().chain(&peer).collect();
    let mut runs = alternate(settings, &arms).await.into_iter();
    (runs.next().unwrap(), runs.next())
}

fn compared(weir: &Runs, peer: Option<&Runs>) -> String {
    match peer {
        Some(peer) => format!("{}, against {}: {:.1}×", rate(weir), rate(peer), weir.rate() / peer.rate()),
        None => format!("{}; no peer was given", rate(weir)),
    }
}
