//! Breaks each part of a real stack under load, and checks Weir's promises. `docs/faults.md` lists them.

mod changes;
mod counters;
mod fault;
mod plan;
mod soak;
mod system;
mod traffic;
mod trial;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, Subcommand};
use weir_tests::markdown::{print_header, print_row};
use weir_tests::programs;

use crate::fault::{Action, Part};
use crate::system::System;
use crate::trial::Trials;

/// Kills, freezes, restarts and cuts off each part of a real stack under load, and prints a Markdown table.
#[derive(Parser)]
#[command(name = "scripts/faults")]
struct Cli {
    #[command(subcommand)]
    mode: Option<Mode>,

    /// Break only these parts
    #[arg(long, global = true, value_name = "PART", value_delimiter = ',')]
    only: Vec<Part>,

    /// Break them only in these ways
    #[arg(long, global = true, value_name = "ACTION", value_delimiter = ',')]
    by: Vec<Action>,

    /// The limiters' --redis-timeout, in milliseconds [default: 15, or 250 for short]
    #[arg(long, global = true, value_name = "MS")]
    redis_timeout: Option<u32>,

    /// A folder with Weir's three binaries [default: release builds of this checkout, or debug builds for short]
    #[arg(long, global = true, value_name = "FOLDER")]
    binaries: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Mode {
    /// One brief fault of each part, as CI runs it
    Short,
    /// Random faults, some of them two at once, with random changes to rules and overrides
    Seeded {
        seed: u64,
        #[arg(long, default_value = "12")]
        rounds: usize,
    },
    /// No fault, but ever-new keys: the memory of every process must stay flat
    Soak {
        #[arg(long, default_value = "20")]
        minutes: u64,
    },
}

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { mode, only, by, redis_timeout, binaries } = Cli::parse();
    let short = matches!(mode, Some(Mode::Short));
    for name in ["weir", "weir-operator", "weir-control"] {
        let build = || programs::build(name, if short { "dev" } else { "release" });
        programs::use_binary(name, &binaries.as_ref().map_or_else(build, |folder| folder.join(name)));
    }
    let redis_timeout = Duration::from_millis(redis_timeout.unwrap_or(if short { 250 } else { 15 }).into());
    let faults = fault::all()
        .filter(|fault| only.is_empty() || only.contains(&fault.part))
        .filter(|fault| by.is_empty() || by.contains(&fault.action))
        .collect();
    let plans = match mode {
        None => plan::one_by_one(faults),
        Some(Mode::Short) => vec![plan::short()],
        Some(Mode::Seeded { seed, rounds }) => vec![plan::seeded(faults, seed, rounds)],
        Some(Mode::Soak { minutes }) => return soak::run(Duration::from_secs(60 * minutes), redis_timeout).await,
    };

    println!("`--redis-timeout {redis_timeout:?}`.\n");
    print_header(&["Fault", "Checks", "Degraded", "Worst latency", "Recovery"]);
    for plan in plans {
        let mut trials = Trials::begin(System::start(plan.topology, redis_timeout).await, plan.seed).await;
        for round in &plan.rounds {
            let (tally, recovery) = trials.run(round).await;
            print_row(&[
                round.title(plan.topology),
                tally.checks.to_string(),
                tally.degraded.to_string(),
                format!("{:.1} ms", tally.worst_latency.as_secs_f64() * 1e3),
                format!("{:.1} s", recovery.as_secs_f64()),
            ]);
        }
    }
    ExitCode::SUCCESS
}
