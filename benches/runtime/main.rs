//! The runtime's benchmarks, through the C ABI. docs/benchmarks.md has the method.
//!
//! Arguments name groups, or `runtime` for all of them. They run on the CPU device, or on the one
//! that `MGPU_TEST_DEVICE` names. `simulator` is apart, and is run by `./dev test-gpu-sim`.

mod cache;
mod calls;
mod host_cost;
mod instructions;
#[allow(dead_code)]
#[path = "../../tests/support/kernels.rs"]
mod kernels;
mod launch;
#[allow(dead_code)]
#[path = "../../tests/support/library.rs"]
mod library;
mod measure;
mod memory;
mod plain;
mod registration;
mod rust_api;
mod scaling;
mod simulator;

use std::process::Command;

use library::Mgpu;

/// Tells a child what it is for: a back end's name, or a role that `main` lists.
const ROLE: &str = "MGPU_BENCH_ROLE";
const GROUPS: [&str; 9] = [
    "launch",
    "host-cost",
    "rust",
    "registration",
    "buffers",
    "cache",
    "fill",
    "million",
    "scaling",
];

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
        Ok("simulator-count") => instructions::repeat_for_counting(),
        Err(_) if names.iter().any(|it| it == "simulator") => simulator::measure(),
        Ok(backend) => measure_backend(backend, &groups),
        Err(_) if groups.is_empty() => {}
        // The library picks its back end once, so each device gets a process.
        Err(_) => {
            let devices = std::env::var("MGPU_TEST_DEVICE").unwrap_or("sycl:cpu opencl:cpu".into());
            for device in devices.split(' ') {
                let backend = device.split(':').next().unwrap();
                // The baselines are written for the CPU device.
                if device.ends_with(":cpu") {
                    let libraries = ["-lsycl", "-lOpenCL"];
                    plain::build(backend, &libraries[usize::from(backend != "sycl")..]);
                }
                let status = child(backend).args(&groups).env("MGPU_DEVICE", device).status();
                assert!(status.unwrap().success());
            }
        }
    }
}

fn measure_backend(backend: &str, groups: &[&str]) {
    let device = mgpu_oneapi::default_device().unwrap();
    println!("\n{device}\n\n| Work | Time | Ratio | Target |\n|---|---|---|---|");
    let is_cpu = std::env::var("MGPU_DEVICE").unwrap().ends_with(":cpu");
    // Never closed, since a driver's threads outlive it.
    let (ours, plain) = (Mgpu::get(), is_cpu.then(|| &*Box::leak(Box::new(plain::open(backend)))));
    for &group in groups {
        match (group, plain) {
            ("launch", Some(plain)) => {
                launch::sequence(ours, plain, if backend == "sycl" { 3.0 } else { 1.5 })
            }
            ("buffers", Some(plain)) => memory::five_buffers(ours, plain),
            ("scaling", Some(plain)) => scaling::crowded_against_empty(ours, plain),
            ("host-cost", _) => host_cost::beside_the_launch_sequence(ours),
            ("registration", _) => registration::neighbouring_rows(ours),
            ("rust", _) => rust_api::against_the_c_abi(),
            ("cache", _) => cache::warm_against_cold(),
            ("fill", _) => memory::fill(ours),
            ("million", _) => launch::resident_memory(ours),
            _ => println!("| {group} | | | skipped: its baseline needs the CPU device |"),
        }
    }
}
