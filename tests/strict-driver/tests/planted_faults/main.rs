//! Shows that the strict driver catches what it claims to. Each case runs in a process of its own,
//! through the real loader.

#[macro_use]
mod gpu;
mod cases;

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Failed, Trial};

use cases::{CASES, Case, Expected};

const CASE_VARIABLE: &str = "PLANTED_FAULT";

fn main() -> ExitCode {
    if let Ok(name) = env::var(CASE_VARIABLE) {
        let case = CASES.iter().find(|case| case.name == name).unwrap();
        (case.program)(&gpu::Gpu::open());
        return ExitCode::SUCCESS;
    }
    let trials = CASES.iter().map(|case| Trial::test(case.name, || check(case))).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn check(case: &Case) -> Result<(), Failed> {
    let loader = env::var("MGPU_TEST_ZE_LOADER_DIR").map_err(|_| "run this through ./dev test")?;
    let libraries = format!("{loader}:{}", env::var("LD_LIBRARY_PATH").unwrap_or_default());
    let driver =
        Path::new(env!("CARGO_BIN_EXE_strict-device")).with_file_name("libstrict_driver.so");
    let output = Command::new(env::current_exe()?)
        .envs(include_str!("../../environment").lines().filter_map(|line| line.split_once('=')))
        .env("LD_LIBRARY_PATH", libraries)
        .env("ZE_ENABLE_ALT_DRIVERS", driver)
        .env(CASE_VARIABLE, case.name)
        .env("STRICT_SYSTEM_USM", if case.name.starts_with("system_usm") { "1" } else { "0" })
        .output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let as_expected = match case.expected {
        Expected::Prints(text) => {
            output.status.success() && output.stdout == text.as_bytes() && stderr.is_empty()
        }
        Expected::Violation(text) => {
            output.status.code() == Some(70)
                && stderr.starts_with("strict-driver: ")
                && stderr.contains(text)
        }
    };
    if as_expected { Ok(()) } else { Err(format!("{output:#?}").into()) }
}
