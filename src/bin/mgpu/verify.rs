//! `mgpu run --verify`: runs a program on the device and on the host, and compares what they print.

use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, Output, Stdio};
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result};

use crate::comparison::{self, Tolerance};

/// The status when the program ran, and nothing could be compared.
const UNVERIFIED: u8 = 3;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Also run the program on the host, with launches as loops, and compare the printed numbers.
    /// The status is 1 if they differ, and 3 if the host cannot run it
    #[arg(long, conflicts_with = "print_commands")]
    pub verify: bool,

    /// How far two numbers may differ under --verify, as a fraction of the larger
    /// [default: 1e-4, and 0 for two whole numbers]
    #[arg(long, value_name = "FRACTION", requires = "verify", value_parser = not_negative)]
    tolerance: Option<f64>,

    /// How far two numbers may differ under --verify, whatever their size
    #[arg(long, value_name = "AMOUNT", default_value_t = 0.0, requires = "verify", value_parser = not_negative)]
    absolute_tolerance: f64,
}

impl Options {
    pub fn tolerance(&self) -> Tolerance {
        Tolerance { relative: self.tolerance, absolute: self.absolute_tolerance }
    }
}

pub fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|it: &f64| it.is_finite() && *it >= 0.0)
        .ok_or("it must be a number, 0 or more")
}

/// `reference` is the host's runner, or why there is none. If `threads_print`, the order of the
/// lines that kernels print is not fixed.
pub fn main(
    options: &Options,
    mut device: Command,
    reference: Result<Command>,
    threads_print: bool,
) -> Result<ExitCode> {
    let (on_device, input) = run_with_own_input(&mut device)?;
    crate::print(&on_device.stdout)?;
    if !on_device.status.success() {
        eprintln!("mgpu: not verified: the program failed on the device ({})", on_device.status);
        let status = on_device.status.code().or(on_device.status.signal().map(|it| 128 + it));
        return Ok(ExitCode::from(status.unwrap_or(1) as u8));
    }
    Ok(match reference.and_then(|mut host| run_reference(&mut host, &input)) {
        Ok(on_host) => judge(options, [&on_device.stdout, &on_host], threads_print, 0),
        Err(reason) => no_reference(&reason),
    })
}

pub fn no_reference(reason: &anyhow::Error) -> ExitCode {
    eprintln!("mgpu: not verified: cannot build a reference on the host: {reason:#}");
    ExitCode::from(UNVERIFIED)
}

/// Compares what the device and the host printed. `results` counts the numbers that a function
/// returned, which match.
pub fn judge(
    options: &Options,
    printed: [&[u8]; 2],
    threads_print: bool,
    results: usize,
) -> ExitCode {
    let [device, host] = printed.map(String::from_utf8_lossy);
    match comparison::compare(&device, &host, options.tolerance(), threads_print) {
        Ok(0) if results == 0 && device.trim().is_empty() => {
            eprintln!("mgpu: not verified: the program prints nothing to compare");
            ExitCode::from(UNVERIFIED)
        }
        Ok(printed) => {
            let count = printed + results;
            eprintln!("mgpu: verified: the output and its {count} numbers match the host's");
            ExitCode::SUCCESS
        }
        Err(differences) => {
            eprintln!("mgpu: the device and the host differ:\n{differences}");
            ExitCode::FAILURE
        }
    }
}

/// Passes the tool's input on as it comes, and gives a copy of it for the second run.
fn run_with_own_input(command: &mut Command) -> Result<(Output, Vec<u8>)> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start mlir-runner")?;
    let (sender, copies) = mpsc::channel();
    if let Some(mut pipe) = child.stdin.take().filter(|_| !io::stdin().is_terminal()) {
        // It is never joined: the input may stay open after the program has ended.
        thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = io::stdin().read(&mut chunk)
                && sender.send(chunk[..length].to_vec()).is_ok()
                && pipe.write_all(&chunk[..length]).is_ok()
            {}
        });
    }
    Ok((child.wait_with_output()?, copies.try_iter().flatten().collect()))
}

fn run_reference(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let input = std::fs::File::open(crate::library::memory_file(input)?)?;
    let output = command.stdin(input).env("LLVM_DISABLE_SYMBOLIZATION", "1").output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let first = errors.lines().next().unwrap_or_default();
    anyhow::ensure!(output.status.success(), "it failed there ({}): {first}", output.status);
    Ok(output.stdout)
}
