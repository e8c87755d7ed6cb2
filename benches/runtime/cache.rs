//! The first use of a module in a new process.

use std::time::Instant;

use crate::kernels;
use crate::library::Mgpu;
use crate::measure::Target::AtLeast;
use crate::measure::{Times, report};

/// In a process of its own: prints how many seconds the load and the first get-function take.
pub fn first_use() {
    let (mgpu, spirv) = (Mgpu::get(), kernels::spirv("bench.cl"));
    // Starts the device.
    mgpu.stream();
    let began = Instant::now();
    mgpu.kernel(mgpu.load(&spirv), c"add");
    println!("{}", began.elapsed().as_secs_f64());
}

pub fn warm_against_cold() {
    let (mut cold, mut warm) = (Times(Vec::new()), Times(Vec::new()));
    for _ in 0..9 {
        let cache = tempfile::tempdir().unwrap();
        for times in [&mut cold, &mut warm] {
            let mut child = crate::child("first-use");
            let output = child.env("MGPU_CACHE_DIR", cache.path()).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            times.0.push(String::from_utf8(output.stdout).unwrap().trim().parse().unwrap());
        }
    }
    let times = format!("{warm}, cold {cold}");
    report(
        "First use, warm disk cache",
        times,
        "faster than cold",
        cold.over(&warm),
        AtLeast(20.0),
    );
}
