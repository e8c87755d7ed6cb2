//! The host's costs on Intel's GPU drivers in simulation mode. Nothing executes there, so all of
//! the time is the host's.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::launch::Adder;
use crate::library::Mgpu;
use crate::measure::Target::AtMost;
use crate::measure::{interleave, report};
use crate::{ROLE, host_cost, instructions, plain};

const PRODUCTS: [&str; 4] = ["pvc", "dg2", "bmg", "lnl"];

pub fn measure() {
    let tree = env::var("MGPU_TEST_SIMULATOR_DIR").expect("run ./dev test-gpu-sim");
    let headers = format!("-isystem{tree}/usr/include");
    let loader = format!("{tree}/usr/lib/x86_64-linux-gnu/libze_loader.so.1");
    plain::build("level_zero", &[&headers, &loader]);
    println!("\n| Work | Time | Ratio | Target |\n|---|---|---|---|");
    for product in PRODUCTS {
        run_child(product, "simulator-time", "");
    }
    instructions::measure(|tool| run_child(PRODUCTS[0], "simulator-count", tool));
}

fn run_child(product: &str, role: &str, tool: &str) {
    let status = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/simulate.sh"))
        .arg(product)
        .arg(env::current_exe().unwrap())
        .envs([(ROLE, role), ("MGPU_DEVICE", "level_zero"), ("MGPU_TEST_SIMULATOR_TOOL", tool)])
        .env("ZE_ENABLE_VALIDATION_LAYER", "0")
        .status();
    assert!(status.unwrap().success());
}

pub fn time() {
    let product = env::var("ProductFamilyOverride").unwrap();
    let (direct, plain) = (Mgpu::get(), Box::leak(Box::new(plain::open("level_zero"))));
    let (ours, floor) = (Adder::new(direct), Adder::new(plain));
    let [sequence, floor] =
        interleave(201, 500, [&mut || ours.sequence(), &mut || floor.reusing_everything()]);
    let (work, times) =
        (format!("Launch sequence, {product}"), format!("{sequence}, floor {floor}"));
    report(&work, times, "the floor", sequence.over(&floor), AtMost(1.15));

    let folder = tempfile::tempdir().unwrap();
    let others = ["sycl", "opencl"].map(|backend| (backend, copy_on(backend, folder.path())));
    for (backend, mgpu) in [("level_zero", direct)].into_iter().chain(others) {
        let label = format!("{product}, {backend}");
        host_cost::beside_the_direct_sequence(&label, backend, mgpu, direct);
    }
}

/// A library picks its back end once, so each one takes a copy of the file.
fn copy_on(backend: &str, folder: &Path) -> &'static Mgpu {
    let path = folder.join(format!("lib{backend}.so"));
    std::fs::copy(Mgpu::path(), &path).unwrap();
    // SAFETY: no other thread reads the environment: the drivers' are idle.
    unsafe { env::set_var("MGPU_DEVICE", format!("{backend}:gpu")) };
    let mgpu = Box::leak(Box::new(Mgpu::open(&path)));
    mgpu.stream();
    mgpu
}
