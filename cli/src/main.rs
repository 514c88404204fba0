//! The `firstcome` program.

mod api;
mod body;
mod commands;
mod output;
mod probes;
mod process;
mod servers;
mod shop;
mod signer;
mod spans;
mod transfer;

use clap::Parser;

use crate::commands::Command;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// First-come-first-served drops that stay exact under faults.
#[derive(Parser)]
#[command(name = "firstcome", version, after_help = output::EXIT_CODES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    process: process::Settings,
}

fn main() {
    let Arguments { command, process } = Arguments::parse();
    process.run(command.run())
}
