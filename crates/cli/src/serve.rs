//! `weir serve`: sets up the log, and runs the limiter.

use std::io::{IsTerminal, stderr};
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(Args)]
#[command(about = "Run the limiter")]
#[command(after_help = "Example:\n  weir serve --rules examples/rules.yaml --redis redis://127.0.0.1:6379")]
pub struct Serve {
    #[command(flatten)]
    config: weir_server::Config,

    /// [default: text on a terminal, else json]
    #[arg(long, env = "WEIR_LOG_FORMAT", value_name = "FORMAT", help_heading = "Log")]
    log_format: Option<LogFormat>,

    /// error, warn, info or debug
    #[arg(long, env = "WEIR_LOG_LEVEL", value_name = "LEVEL", default_value = "info", help_heading = "Log")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Serve {
    pub fn run(self) -> ExitCode {
        let log = self.start_log();
        let result = weir_server::serve(self.config);
        drop(log);
        match result {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("error: {error:#}");
                ExitCode::FAILURE
            }
        }
    }

    /// Lines are written by a thread of their own, and dropped if it falls behind: a stuck log must stall no check.
    fn start_log(&self) -> WorkerGuard {
        let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(4096).finish(stderr());
        let terminal = stderr().is_terminal();
        let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_ansi(terminal).with_target(false);
        let lines = match self.log_format {
            Some(LogFormat::Text) => lines.boxed(),
            None if terminal => lines.boxed(),
            Some(LogFormat::Json) | None => lines.json().flatten_event(true).boxed(),
        };
        // Libraries print whole requests at their lower levels, secrets included.
        let filter =
            Targets::new().with_default(self.log_level.min(LevelFilter::WARN)).with_target("weir", self.log_level);
        tracing_subscriber::registry().with(lines).with(filter).init();
        guard
    }
}
