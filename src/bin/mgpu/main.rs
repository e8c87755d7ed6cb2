//! `mgpu`: runs MLIR `gpu` programs on Intel devices, and explains what goes wrong.

mod build;
mod cache;
mod call;
mod comparison;
mod devices;
mod inspect;
mod library;
mod lower;
mod progress;
mod run;
mod self_test;
mod source;
mod verify;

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
    Lower(lower::Command),
    /// Make an executable or a shared library that runs without MLIR
    Build(build::Arguments),
    /// List the devices, and say why a back end has none
    ///
    /// The exit status is 1 if there is no device to run on, or if a test fails.
    Devices(devices::Arguments),
    /// Show each kernel's signature and needs, and whether the device meets them
    Inspect(inspect::Arguments),
    /// Show or clear the cache of built modules and lowered programs
    Cache(cache::Arguments),
    /// What `devices --test` runs for each device
    #[command(hide = true)]
    SelfTest,
}

#[derive(clap::Args)]
struct DeviceOption {
    /// The device: gpu, cpu, or a back end with an optional kind or index, such as sycl:cpu,
    /// opencl:0 or level_zero [default: MGPU_DEVICE, else the best one]
    #[arg(short = 'd', long = "device", value_name = "DEVICE")]
    name: Option<String>,
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    if let Command::Run(run::Arguments { device, .. })
    | Command::Build(build::Arguments { device, .. })
    | Command::Devices(devices::Arguments { device, .. })
    | Command::Inspect(inspect::Arguments { device, .. }) = &command
        && let Some(name) = &device.name
    {
        // The library reads its settings from the environment, here and in child processes.
        // SAFETY: no other thread has been started yet.
        unsafe { std::env::set_var("MGPU_DEVICE", name) };
    }
    let outcome = match command {
        Command::Run(arguments) => match run::main(&arguments) {
            Ok(status) => return status,
            Err(error) => Err(error),
        },
        Command::Lower(arguments) => lower::main(&arguments),
        Command::Devices(arguments) => devices::main(&arguments),
        Command::Build(arguments) => build::main(&arguments),
        Command::Inspect(arguments) => inspect::main(&arguments),
        Command::Cache(arguments) => cache::main(&arguments),
        Command::SelfTest => self_test::main(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("mgpu: {error:#}");
            if let Some(cause) = error.downcast_ref::<mgpu_oneapi::Error>() {
                eprintln!("  try: {}", cause.advice());
            }
            ExitCode::FAILURE
        }
    }
}

/// Writes to stdout. A reader that has seen enough, like `head`, is no error.
fn print(output: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(output.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn print_json(value: &serde_json::Value) -> Result<()> {
    print(format!("{value:#}\n"))
}

/// A byte count as people read it.
fn byte_size(bytes: u64) -> String {
    format!("{}", bytesize::ByteSize(bytes))
}
