//! `mgpu`: runs MLIR `gpu` programs on Intel devices, and explains what goes wrong.

mod library;
mod lower;
mod run;
mod source;
mod toolchain;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Runs MLIR `gpu` programs on Intel devices.
#[derive(Parser)]
#[command(name = "mgpu", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Lower an MLIR program and run it
    ///
    /// The program's stdout and exit status are passed on. It may use the gpu, async, linalg and
    /// sparse_tensor dialects, or be lowered already.
    Run(run::Arguments),
    /// Lower an MLIR program and print what mlir-runner would be given
    Lower(lower::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(arguments) => run::main(&arguments),
        Command::Lower(arguments) => lower::main(&arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("mgpu: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Writes to stdout. A reader that has seen enough, like `head`, is no error.
fn print(output: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(output.as_ref())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
