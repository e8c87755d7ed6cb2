//! A launch through the Rust API, beside the same one through the C ABI of the same runtime.

use mgpu_oneapi::{Device, Module, Shape};

use crate::kernels;
use crate::library::Mgpu;
use crate::measure::Target::AtMost;
use crate::measure::{interleave, report};

pub fn against_the_c_abi() {
    let (mgpu, spirv) = (Mgpu::linked(), kernels::spirv("bench.cl"));
    let stream = Device::preferred().unwrap().stream();
    let kernel = Module::load(&spirv).unwrap().kernel("add").unwrap();
    let [mut sum, a, b] = [0.0f32, 1.5, 2.0].map(|value| stream.upload(&[value]).unwrap());
    let blocks = [&sum, &a, &b].map(|buffer| buffer.as_ptr() as usize);
    let (function, raw) = (mgpu.kernel(mgpu.load(&spirv), c"add"), stream.as_raw() as usize);
    let [rust, c] = interleave(
        201,
        200,
        [
            &mut || {
                // SAFETY: one work-item, and one element in each buffer.
                unsafe { stream.launch(&kernel, Shape::linear(1, 1), (&mut sum, &a, &b)) }.unwrap();
                stream.synchronize().unwrap();
            },
            &mut || {
                mgpu.launch_on(function, [1, 1], raw, &blocks);
                mgpu.sync(raw);
            },
        ],
    );
    report(
        "Launch and wait from Rust",
        format!("{rust}, C {c}"),
        "the C ABI",
        rust.over(&c),
        AtMost(1.02),
    );
}
