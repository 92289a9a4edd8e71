//! The Weir rate limiter and the tools for rule authors.

mod admin;
mod explain;
mod flags;
mod import;
mod output;
mod replay;
mod scenario;
mod serve;
mod validate;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A distributed rate limiter for Kubernetes
#[derive(Parser)]
#[command(name = "weir", version)]
#[command(after_help = "Example:\n  weir serve --rules examples/rules.yaml\n\n\
    Exit codes: 0 for success, 1 for a finding or a failure, 2 for wrong usage.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(Box<serve::Serve>),
    Validate(validate::Validate),
    Explain(explain::Explain),
    Test(scenario::Test),
    Replay(replay::Replay),
    Import(import::Import),
    #[command(subcommand)]
    Override(admin::OverrideCommand),
    Customer(admin::Customer),
    Status(admin::Status),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Example:\n  source <(weir completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let (format, result) = match Cli::parse().command {
        Command::Serve(serve) => return serve.run(),
        Command::Validate(command) => (command.output, command.run()),
        Command::Explain(command) => (command.output, command.run()),
        Command::Test(command) => (command.output, command.run()),
        Command::Replay(command) => (command.output, command.run()),
        Command::Import(command) => (command.output, command.run()),
        Command::Override(command) => (command.output(), admin::block_on(command.run())),
        Command::Customer(command) => (command.output, admin::block_on(command.run())),
        Command::Status(command) => (command.output, admin::block_on(command.run())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "weir", &mut script);
            return output::print(&String::from_utf8_lossy(&script), ExitCode::SUCCESS);
        }
    };
    format.finish(result)
}
