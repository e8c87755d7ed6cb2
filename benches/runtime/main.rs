//! The runtime's benchmarks, through the C ABI. docs/benchmarks.md has the method.
//!
//! Arguments name groups: `launch`, `buffers`, `cache`, `fill`, `million`, `scaling`; or
//! `runtime` for all. `simulator` is apart from those, and is run by `./dev test-gpu-sim`.

mod abi;
mod cache;
#[allow(dead_code)]
#[path = "../../tests/support/kernels.rs"]
mod kernels;
mod launch;
mod measure;
mod memory;
mod scaling;
mod simulator;

use std::process::Command;

use abi::Abi;

/// Tells a child what it is for: a back end's name, or a role that `main` lists.
const ROLE: &str = "MGPU_BENCH_ROLE";
const GROUPS: [&str; 6] = ["launch", "buffers", "cache", "fill", "million", "scaling"];

fn child(role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env(ROLE, role);
    command
}

fn main() {
    let names: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let wanted =
        |group: &&str| names.is_empty() || names.iter().any(|it| it == group || it == "runtime");
    let groups: Vec<_> = GROUPS.into_iter().filter(wanted).collect();
    match std::env::var(ROLE).as_deref() {
        Ok("first-use") => cache::first_use(),
        Ok("simulator-time") => simulator::time(),
        Ok("simulator-count") => simulator::repeat_for_counting(),
        Err(_) if names.iter().any(|it| it == "simulator") => simulator::measure(),
        Ok(backend) => measure_backend(backend, &groups),
        Err(_) if groups.is_empty() => {}
        // The library picks its back end once, so each gets a process.
        Err(_) => {
            for (backend, libraries) in
                [("sycl", &["-lsycl", "-lOpenCL"][..]), ("opencl", &["-lOpenCL"])]
            {
                abi::build_plain(backend, libraries);
                let mut child = child(backend);
                child.args(&groups).env("MGPU_DEVICE", format!("{backend}:cpu"));
                assert!(child.status().unwrap().success());
            }
        }
    }
}

fn measure_backend(backend: &str, groups: &[&str]) {
    println!("\n{}\n", mgpu_oneapi::default_device().unwrap());
    println!("| Work | Time | Ratio | Target |\n|---|---|---|---|");
    let (ours, plain) = (Abi::ours(), Abi::plain(backend));
    for &group in groups {
        match group {
            "launch" => launch::sequence(&ours, &plain, if backend == "sycl" { 3.0 } else { 1.5 }),
            "buffers" => memory::five_buffers(&ours, &plain),
            "cache" => cache::warm_against_cold(),
            "fill" => memory::fill(&ours),
            "million" => launch::resident_memory(&ours),
            _ => scaling::crowded_against_empty(&ours, &plain),
        }
    }
}
