use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    weir_daemon::main(weir_control::run(weir_control::Config::parse()))
}
