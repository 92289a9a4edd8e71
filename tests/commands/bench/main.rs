//! The benchmark. `docs/development.md` describes its method.

mod arm;
mod files;
mod growth;
mod matrix;
mod peer;
mod report;
mod rows;
mod traffic;
mod workload;
mod wrk;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand, value_parser};
use serde_json::json;
use weir_load::Keys;
use weir_tests::programs;

use crate::traffic::Traffic;

/// Measures Weir against its targets, and prints a Markdown table.
#[derive(Parser)]
#[command(name = "scripts/bench")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    /// Run only these rows
    #[arg(long, value_name = "ROW", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(rows::ROWS.iter().map(|row| row.name)))]
    only: Vec<String>,

    #[command(flatten)]
    settings: Settings,
}

#[derive(Subcommand)]
enum Command {
    /// Each algorithm through each interface, with few keys and with many
    Matrix,
    /// Shapes of load that nothing was tuned for
    Shapes,
    /// Each feature at one size and at ten times that
    Growth,
    /// Load any RateLimitService, and print one line of JSON
    Load(LoadArguments),
    /// Serve a RateLimitService that does nothing
    Nothing { address: SocketAddr },
}

#[derive(Args)]
pub struct Settings {
    /// The length of one run
    #[arg(long, global = true, default_value = "4", value_parser = value_parser!(u64).range(1..))]
    pub seconds: u64,

    /// How many alternating runs each median is taken from
    #[arg(long, global = true, default_value = "3", value_parser = value_parser!(u64).range(1..))]
    pub runs: u64,

    /// A `weir` binary, beside which the other two are looked for [default: a release build of this checkout]
    #[arg(long, global = true, value_name = "PATH")]
    weir: Option<PathBuf>,

    /// Weir's --threads
    #[arg(long, global = true, default_value = "1")]
    pub threads: u16,

    /// Weir's --redis-timeout
    #[arg(long, global = true, default_value = "15ms", value_name = "DURATION")]
    pub redis_timeout: String,

    /// A `limitador-server` binary to compare with
    #[arg(long, value_name = "PATH")]
    pub limitador: Option<PathBuf>,

    /// A running RateLimitService to compare with, which must have the workload's two limits
    #[arg(long, value_name = "ADDRESS", conflicts_with = "limitador")]
    pub peer: Option<SocketAddr>,

    /// How many counters the row redis-memory makes
    #[arg(long, default_value = "10000000", value_parser = value_parser!(u64).range(1..100_000_000))]
    pub counters: u64,

    /// How many resources the row resources applies, a tenth of them rules
    #[arg(long, default_value = "10000", value_parser = value_parser!(u32).range(10..))]
    pub resources: u32,
}

#[derive(Args)]
struct LoadArguments {
    #[arg(required = true, value_name = "ADDRESS")]
    addresses: Vec<SocketAddr>,

    #[arg(long, default_value = "default")]
    domain: String,

    /// The descriptor. {n} stands for the key's number
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',', default_value = "plan=pro,api_key=k{n}")]
    #[arg(value_parser = |text: &str| text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("give NAME=VALUE"))]
    entries: Vec<(String, String)>,

    #[arg(long, default_value_t = workload::KEYS, value_parser = value_parser!(u64).range(1..100_000_000))]
    keys: u64,

    #[arg(long, default_value = "4", value_parser = value_parser!(u16).range(1..))]
    connections: u16,

    /// For each connection
    #[arg(long, default_value = "64", value_parser = value_parser!(u16).range(1..))]
    in_flight: u16,

    /// Checks a second, in an open loop [default: as many as are answered]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    rate: Option<u32>,
}

impl Settings {
    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds)
    }

    /// Makes the harness start release builds of these binaries.
    pub fn use_release_builds(&self, names: &[&str]) {
        for name in names {
            match &self.weir {
                Some(weir) if *name == "weir" => programs::use_binary(name, weir),
                Some(weir) => programs::use_binary(name, &weir.with_file_name(name)),
                None => programs::use_binary(name, &programs::build(name, "release")),
            }
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let Cli { command, only, settings } = Cli::parse();
    if !matches!(command, Some(Command::Load(_) | Command::Nothing { .. })) {
        settings.use_release_builds(&["weir"]);
        report::print_conditions(&settings);
    }
    match command {
        None => rows::print_table(&settings, &only).await,
        Some(Command::Matrix) => matrix::print_algorithms(&settings).await,
        Some(Command::Shapes) => matrix::print_shapes(&settings).await,
        Some(Command::Growth) => growth::print_table(&settings).await,
        Some(Command::Load(arguments)) => load(arguments, settings.duration())?,
        Some(Command::Nothing { address }) => weir_load::serve_nothing(&TcpListener::bind(address)?)?,
    }
    Ok(())
}

fn load(arguments: LoadArguments, duration: Duration) -> std::io::Result<()> {
    let traffic = Traffic {
        domain: arguments.domain,
        attributes: arguments.entries,
        keys: Keys::Random(arguments.keys),
        connections: arguments.connections.into(),
        in_flight: arguments.in_flight.into(),
        rate: arguments.rate.map(f64::from),
        ..Traffic::default()
    };
    let outcome = traffic.grpc_load(&arguments.addresses, duration).run()?;
    let per_second = (outcome.allowed + outcome.denied) as f64 / outcome.elapsed.as_secs_f64();
    let [p50, p99, worst] = [0.5, 0.99, 1.0].map(|quantile| outcome.latency(quantile).as_micros());
    let line = json!({
        "per_second": per_second as u64, "allowed": outcome.allowed, "denied": outcome.denied, "failed": outcome.failed,
        "p50_us": p50, "p99_us": p99, "worst_us": worst,
    });
    println!("{line}");
    Ok(())
}
