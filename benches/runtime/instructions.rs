//! Counts the library's own instructions in a launch sequence, with callgrind.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use crate::kernels;
use crate::library::{Handle, Mgpu, NULL};

const COUNTED_SEQUENCES: u64 = 1000;
const MOST_INSTRUCTIONS: u64 = 1000;
const PATTERNS: [&str; 5] = [
    "identical launches",
    "alternating pointers",
    "alternating grids",
    "a free in between",
    "an unrelated range registered",
];

/// `run` starts [`repeat_for_counting`] under the tool that it is given.
pub fn measure(run: impl FnOnce(&str)) {
    let folder = tempfile::tempdir().unwrap();
    let profile = folder.path().join("profile");
    run(&format!(
        "valgrind --quiet --tool=callgrind --compress-strings=no --compress-pos=no \
         --toggle-collect=counted_sequence --dump-after=end_of_pattern --callgrind-out-file={}",
        profile.display()
    ));
    for (number, pattern) in (1..).zip(PATTERNS) {
        let dump = fs::read_to_string(profile.with_extension(number.to_string())).unwrap();
        let (ours, drivers) = instructions(&dump);
        let verdict = if ours < MOST_INSTRUCTIONS { "met" } else { "MISSED" };
        println!(
            "| Instructions, {pattern} | library {ours}, driver {drivers} | \
             | under {MOST_INSTRUCTIONS}: {verdict} |"
        );
    }
}

pub fn repeat_for_counting() {
    let mgpu = Mgpu::get();
    let module = mgpu.load(&kernels::spirv("bench.cl"));
    let blocks = [(); 6].map(|()| mgpu.alloc(4096, NULL, 0));
    let sets = [[blocks[0], blocks[1], blocks[2]], [blocks[3], blocks[4], blocks[5]]];
    let unrelated = vec![0u8; 4096];
    sequence(mgpu, module, 1, &sets[0]);
    for pattern in 0..PATTERNS.len() {
        if pattern == 4 {
            mgpu.register(unrelated.as_ptr() as usize, unrelated.len());
        }
        for turn in (0..COUNTED_SEQUENCES as usize).map(|turn| turn % 2) {
            if pattern == 3 {
                mgpu.free(mgpu.alloc(64, NULL, 0), NULL);
            }
            let grid = if pattern == 2 { 1 + turn } else { 1 };
            counted_sequence(mgpu, module, grid, &sets[if pattern == 1 { turn } else { 0 }]);
        }
        end_of_pattern();
    }
}

#[inline(always)]
fn sequence(mgpu: &Mgpu, module: Handle, grid: usize, blocks: &[usize; 3]) {
    let (function, stream) = (mgpu.kernel(module, c"add"), mgpu.stream());
    mgpu.launch_on(function, [grid, 1], stream, blocks);
    mgpu.finish(stream);
}

/// callgrind finds this function and the next by name.
#[unsafe(no_mangle)]
#[inline(never)]
fn counted_sequence(mgpu: &Mgpu, module: Handle, grid: usize, blocks: &[usize; 3]) {
    sequence(mgpu, module, grid, blocks);
}

#[unsafe(no_mangle)]
#[inline(never)]
fn end_of_pattern() {
    std::hint::black_box(());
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
