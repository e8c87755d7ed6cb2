//! Runs a lowered function, through the files that `mgpu_lower::entry` describes.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mgpu_lower::entry;

use super::array::{Array, Form, byte_count};
use super::lowered::Callable;
use crate::library::memory_file;

pub struct Outcome {
    /// Each call's wall time and CPU time.
    pub times: Vec<[Duration; 2]>,
    pub results: Vec<Array>,
    /// Its stdout, if that was piped.
    pub printed: Vec<u8>,
}

/// The inner error is the status of a program that failed, and that has said why.
pub fn call(
    runner: &mut Command,
    callable: Callable,
    inputs: &[Array],
    results: &[Form],
    calls: u32,
) -> Result<Result<Outcome, ExitCode>> {
    let mut input = [callable.weights.len() as u64, calls.into()].map(u64::to_le_bytes).concat();
    for array in inputs {
        input.extend(array.shape.iter().flat_map(|size| size.to_le_bytes()));
        input.extend(&array.bytes);
    }
    let output = memory_file(&[])?;
    let files = [
        (File::open(memory_file(&input)?)?, entry::INPUT),
        (File::create(&output)?, entry::OUTPUT),
        (File::open(memory_file(&callable.weights)?)?, entry::WEIGHTS),
    ];
    // A call spends its time in kernels, so compiling the host's code well would not pay. But
    // with no -O at all, the runner does not split coroutines.
    let level = if callable.text.contains("gpu.launch_func") { "-O0" } else { "-O2" };
    runner
        .args([level, "-e", entry::FUNCTION, "--entry-point-result=void"])
        .arg(memory_file(callable.text.as_bytes())?);
    drop((callable, input));
    let number_files = move || {
        // SAFETY: both are descriptors, and the child uses the new numbers for nothing else.
        let failed =
            files.iter().any(|(file, number)| unsafe { libc::dup2(file.as_raw_fd(), *number) } < 0);
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    };
    // SAFETY: the closure calls only `dup2`, which is safe after a fork.
    let child =
        unsafe { runner.pre_exec(number_files) }.spawn().context("cannot start mlir-runner")?;
    let ended = child.wait_with_output()?;
    ensure!(
        ended.status.code() != Some(entry::FAILED),
        "the program could not read its arguments or write its results"
    );
    if let Some(signal) = ended.status.signal() {
        eprintln!("mgpu: the program ended with {}", ended.status);
        return Ok(Err(ExitCode::from(128 + signal as u8)));
    }
    if let Some(code @ 1..) = ended.status.code() {
        crate::print(&ended.stdout)?;
        return Ok(Err(ExitCode::from(code as u8)));
    }
    let decoded = decode(&fs::read(output)?, results, calls);
    let (times, results) = decoded.context("the program exited before the function returned")?;
    Ok(Ok(Outcome { times, results, printed: ended.stdout }))
}

fn decode(
    mut output: &[u8],
    results: &[Form],
    calls: u32,
) -> Option<(Vec<[Duration; 2]>, Vec<Array>)> {
    fn numbers(output: &mut &[u8], count: usize) -> Option<Vec<u64>> {
        Some(
            output
                .split_off(..8 * count)?
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(u64::from_le_bytes)
                .collect(),
        )
    }
    let times = numbers(&mut output, 2 * calls as usize)?;
    let times = times.as_chunks().0.iter().map(|pair| pair.map(Duration::from_nanos)).collect();
    let array = |&Form { ref shape, element }: &Form| {
        let shape = numbers(&mut output, shape.len())?;
        let bytes = output.split_off(..byte_count(&shape, element)?)?.into();
        Some(Array { shape, element, bytes })
    };
    Some((times, results.iter().map(array).collect::<Option<_>>()?))
}
