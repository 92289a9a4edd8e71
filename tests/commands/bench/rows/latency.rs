//! Latency at a fixed rate, beside what the machine and the load add by themselves.

use std::net::TcpListener;

use crate::Settings;
use crate::arm::{Arm, Figures, Runs, Store, alternate, loopback};
use crate::report::{Line, failures, latency};
use crate::traffic::Traffic;
use crate::workload::two_rules;

pub async fn open_loop(settings: &Settings) -> Vec<Line> {
    vec![
        at_rate(settings, "Latency at 50,000 a second, open loop", 50_000.0).await,
        at_rate(settings, "The same at 10,000 a second", 10_000.0).await,
    ]
}

async fn at_rate(settings: &Settings, measure: &'static str, rate: f64) -> Line {
    let traffic = Traffic::default().at_rate(rate);
    let listener = TcpListener::bind(loopback(0)).unwrap();
    let nothing = Arm::at(listener.local_addr().unwrap(), traffic.clone());
    std::thread::spawn(move || weir_load::serve_nothing(&listener));
    let weir = Arm::weir(settings, Store::Redis, &two_rules(), traffic).await;

    let runs = alternate(settings, &[&weir, &nothing]).await;
    let p99 = |runs: &Runs| runs.median(|run| run.p99_micros);
    let describe = |runs: &Runs| {
        format!("p50 {}, p99 {}{}", latency(runs.median(|run| run.p50_micros)), latency(p99(runs)), failures(runs))
    };
    // A degraded answer is quick for the wrong reason, so more than 1% of them leave no p99 to speak of.
    let sound = runs[0].median(|run| run.failures() / Figures::answered(run)) < 0.01;
    Line {
        measure,
        target: "p99 within 1 ms of a server that does nothing",
        measured: format!("{}, against {}", describe(&runs[0]), describe(&runs[1])),
        met: Some(sound && p99(&runs[0]) <= p99(&runs[1]) + 1_000.0),
    }
}
