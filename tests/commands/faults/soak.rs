//! A long run with ever-new keys, in which no process may grow.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::time::Duration;

use prost::Message;
use weir_load::{KEY_PLACEHOLDER, Keys, Load, Service};
use weir_tests::markdown::{print_header, print_row};
use weir_tests::{median, rls};

use crate::fault::Part;
use crate::system::System;
use crate::trial::Trials;

const CHECKS_A_SECOND: f64 = 5_000.0;
const SLICE: Duration = Duration::from_secs(5);
const MIB: f64 = 1024.0 * 1024.0;

const PARTS: [(&str, Part); 7] = [
    ("A limiter", Part::Limiter),
    ("The control plane", Part::Control),
    ("The operator", Part::Operator),
    ("Redis", Part::Redis),
    ("NATS", Part::Nats),
    ("Postgres", Part::Postgres),
    ("The API server", Part::ApiServer),
];

pub async fn run(length: Duration, redis_timeout: Duration) -> ExitCode {
    let mut trials = Trials::begin(System::start(Part::Redis, redis_timeout).await, 0).await;
    let slices_a_quarter = (length.as_secs() / SLICE.as_secs() / 4).max(1);
    let (mut samples, mut keys) = (PARTS.map(|_| Vec::new()), 0);
    for slice in 0..4 * slices_a_quarter {
        let load = new_keys(&trials.system, slice);
        let outcome = tokio::task::spawn_blocking(move || load.run()).await.unwrap().unwrap();
        assert_eq!(outcome.failed, 0, "checks got no decision");
        keys += outcome.allowed + outcome.denied;
        trials.checked_tally();
        for ((_, part), samples) in PARTS.iter().zip(&mut samples) {
            samples.push(trials.system.process(*part).memory() as f64 / MIB);
        }
    }

    let minutes = length.as_secs() / 60;
    println!(
        "{keys} keys and customers, each used once, in {minutes} minutes. Memory in MiB, as each quarter's median:\n"
    );
    print_header(&["Process", "First quarter", "Second", "Third", "Last", "Peak", "Flat"]);
    let mut all_flat = true;
    for ((name, _), samples) in PARTS.iter().zip(samples) {
        let peak = samples.iter().copied().fold(0.0, f64::max);
        // A leak lifts every sample. A vacuum or a garbage collection moves a few, and would decide a quarter's peak.
        let medians: Vec<_> = samples.chunks(slices_a_quarter as usize).map(<[f64]>::to_vec).map(median).collect();
        // The first quarter fills the caches.
        let flat = medians[3] <= 1.1 * medians[1] + 4.0;
        all_flat &= flat;
        let mut cells = vec![name.to_string()];
        cells.extend(medians.into_iter().chain([peak]).map(|size| format!("{size:.1}")));
        cells.push(if flat { "yes" } else { "**no**" }.to_owned());
        print_row(&cells);
    }
    if all_flat { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn new_keys(system: &System, slice: u64) -> Load {
    let key = format!("{slice}-{KEY_PLACEHOLDER}");
    let request = rls::request("default", &[&[("fail_mode", "Local"), ("api_key", &key), ("customer", &key)]]);
    Load {
        connections: system
            .limiters
            .iter()
            .map(|limiter| SocketAddr::from((Ipv4Addr::LOCALHOST, limiter.grpc_port)))
            .collect(),
        in_flight: 100,
        service: Service::RateLimit,
        message: request.encode_to_vec(),
        keys: Keys::Sequential,
        rate: Some(CHECKS_A_SECOND),
        duration: SLICE,
        max_calls: u64::MAX,
    }
}
