use std::io::{IsTerminal, stderr};

use clap::{Args, ValueEnum};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

#[derive(Args)]
pub struct LogFlags {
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

impl LogFlags {
    /// `writer` leads to standard error.
    pub fn start(&self, writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
        let terminal = stderr().is_terminal();
        let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_ansi(terminal).with_target(false);
        let lines = match self.log_format.unwrap_or(if terminal { LogFormat::Text } else { LogFormat::Json }) {
            LogFormat::Text => lines.boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        // Libraries print whole requests and resources at their lower levels, raw API keys included.
        let filter = Targets::new()
            .with_default(self.log_level.min(LevelFilter::WARN))
            .with_target("kube", self.log_level.min(LevelFilter::ERROR))
            .with_target("weir", self.log_level);
        tracing_subscriber::registry().with(lines).with(filter).init();
    }
}
