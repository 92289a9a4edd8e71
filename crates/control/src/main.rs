use std::process::ExitCode;

use clap::Parser;

// The system's allocator keeps what each large batch of usage has freed, and so keeps growing.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    weir_daemon::main(weir_control::run(weir_control::Config::parse()))
}
