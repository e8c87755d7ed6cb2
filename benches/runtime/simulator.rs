//! The launch sequence on Intel's GPU driver in simulation mode. Nothing executes there, so all of
//! the time is the host's.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::ROLE;
use crate::abi::{self, Abi};
use crate::launch::Adder;
use crate::measure::Target::AtMost;
use crate::measure::{interleave, report};

const PRODUCTS: [&str; 4] = ["pvc", "dg2", "bmg", "lnl"];
const COUNTED_SEQUENCES: u64 = 1000;
const MOST_INSTRUCTIONS: u64 = 1000;

pub fn measure() {
    let tree = env::var("MGPU_TEST_SIMULATOR_DIR").expect("run ./dev test-gpu-sim");
    let headers = format!("-isystem{tree}/usr/include");
    let loader = format!("{tree}/usr/lib/x86_64-linux-gnu/libze_loader.so.1");
    abi::build_plain("level_zero", &[&headers, &loader]);
    println!("\n| Work | Time | Ratio | Target |\n|---|---|---|---|");
    for product in PRODUCTS {
        run_child(product, "simulator-time", "");
    }

    let profile = tempfile::NamedTempFile::new().unwrap();
    let callgrind = format!(
        "valgrind --quiet --tool=callgrind --compress-strings=no --compress-pos=no \
         --toggle-collect=counted_sequences --callgrind-out-file={}",
        profile.path().display()
    );
    run_child(PRODUCTS[0], "simulator-count", &callgrind);
    let (ours, drivers) = instructions(&fs::read_to_string(profile.path()).unwrap());
    let verdict = if ours < MOST_INSTRUCTIONS { "met" } else { "MISSED" };
    println!(
        "| Instructions in one sequence | library {ours}, driver {drivers} | \
         | under {MOST_INSTRUCTIONS}: {verdict} |"
    );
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
    let libraries = (Abi::ours(), Abi::plain("level_zero"));
    let (ours, plain) = (Adder::new(&libraries.0), Adder::new(&libraries.1));
    let [sequence, floor] =
        interleave(201, 500, [&mut || ours.sequence(), &mut || plain.reusing_everything()]);
    report(
        &format!("Launch sequence, {}", env::var("ProductFamilyOverride").unwrap()),
        format!("{sequence}, floor {floor}"),
        "the floor",
        sequence.over(&floor),
        AtMost(1.15),
    );
}

pub fn repeat_for_counting() {
    let library = Abi::ours();
    let adder = Adder::new(&library);
    adder.sequence();
    counted_sequences(&adder);
}

/// callgrind counts only inside this function, which it finds by name.
#[unsafe(no_mangle)]
#[inline(never)]
fn counted_sequences(adder: &Adder) {
    (0..COUNTED_SEQUENCES).for_each(|_| adder.sequence());
}

/// For one sequence: the library's own instructions, with those of the C library that it calls,
/// and the instructions below its calls to the Level Zero loader.
fn instructions(profile: &str) -> (u64, u64) {
    let is = |object: &str, name: &str| {
        let file = Path::new(object).file_name().and_then(OsStr::to_str);
        file.is_some_and(|file| file.starts_with(name))
    };
    let (mut ours, mut drivers) = (0, 0);
    let (mut object, mut callee, mut is_call) = ("", None, false);
    for line in profile.lines() {
        match line.split_once(['=', ' ']) {
            Some(("ob", name)) => object = name,
            Some(("cob", name)) => callee = Some(name),
            Some(("calls", _)) => is_call = true,
            Some((position, cost)) if position.parse::<u64>().is_ok() => {
                // The line after `calls` holds the inclusive cost of that call.
                let (callee, cost) =
                    (callee.take().unwrap_or(object), cost.parse::<u64>().unwrap());
                if is(object, "libmgpu") && is(callee, "libze_") {
                    drivers += cost;
                } else if is(object, "libmgpu") && !(is_call && callee == object) {
                    ours += cost;
                }
                is_call = false;
            }
            _ => {}
        }
    }
    assert!(ours > 0 && drivers > 0, "callgrind saw no launch");
    (ours / COUNTED_SEQUENCES, drivers / COUNTED_SEQUENCES)
}
