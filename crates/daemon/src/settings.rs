use std::io::{IsTerminal, stderr};

use clap::{Args, ValueEnum};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use weir_core::AttributePolicy;

#[derive(Args)]
pub struct Settings {
    /// Attributes whose values are stored only as digests
    #[arg(long, env = "WEIR_SECRET_ATTRIBUTES", value_name = "LIST", value_delimiter = ',')]
    #[arg(default_value = "api_key,authorization")]
    secret_attributes: Vec<String>,

    /// The attribute that an override's `customer` refers to by default
    #[arg(long, env = "WEIR_CUSTOMER_ATTRIBUTE", value_name = "NAME", default_value = "customer")]
    customer_attribute: String,

    /// [default: text on a terminal, else json]
    #[arg(long, env = "WEIR_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<LogFormat>,

    /// error, warn, info or debug
    #[arg(long, env = "WEIR_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Settings {
    pub fn policy(&self) -> AttributePolicy {
        let names = self.secret_attributes.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
        AttributePolicy {
            secret_attributes: names.collect(),
            customer_attribute: self.customer_attribute.trim().to_owned(),
        }
    }

    pub fn start_log(&self) {
        let terminal = stderr().is_terminal();
        let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_ansi(terminal).with_target(false);
        let lines = match self.log_format.unwrap_or(if terminal { LogFormat::Text } else { LogFormat::Json }) {
            LogFormat::Text => lines.boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        // Libraries print whole resources at their lower levels, and a resource may hold a raw API key.
        let filter = Targets::new()
            .with_default(self.log_level.min(LevelFilter::WARN))
            .with_target("kube", self.log_level.min(LevelFilter::ERROR))
            .with_target("weir", self.log_level);
        tracing_subscriber::registry().with(lines).with(filter).init();
    }
}
