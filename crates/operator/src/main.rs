use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    weir_daemon::main(weir_operator::run(weir_operator::Config::parse()))
}
