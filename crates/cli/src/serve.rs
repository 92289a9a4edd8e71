//! `weir serve`: sets up the log, and runs the limiter.

use std::io::stderr;
use std::process::ExitCode;

use clap::Args;
use tracing_appender::non_blocking::NonBlockingBuilder;
use weir_flags::LogFlags;

#[derive(Args)]
#[command(about = "Run the limiter")]
#[command(after_help = "Example:\n  weir serve --rules examples/rules.yaml --redis redis://127.0.0.1:6379")]
pub struct Serve {
    #[command(flatten)]
    config: weir_server::Config,

    #[command(flatten)]
    log: LogFlags,
}

impl Serve {
    pub fn run(self) -> ExitCode {
        // Lines are written by a thread of their own, and dropped if it falls behind: a stuck log must stall no check.
        let (writer, log) = NonBlockingBuilder::default().buffered_lines_limit(4096).finish(stderr());
        self.log.start(writer);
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
}
