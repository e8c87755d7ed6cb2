//! An emulated 1024³ f16 GEMM, beside plain tiled kernels on the same device.

#[path = "../../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use half::f16;
use support::{Mgpu, NULL, kernels};

const N: usize = 1024;
const ROUNDS: usize = 5;

/// Each variant of `gemm.cl`: its macro, the columns and rows of a work-group's tile, and its rows
/// of threads.
const VARIANTS: [(&str, usize, usize, isize); 4] = [
    ("local_tiles", 16, 16, 16),
    ("register_tiles", 16, 8, 1),
    ("xe_8x16", 16, 8, 1),
    ("xe_32x32", 32, 32, 1),
];

fn main() {
    let group = std::env::args().skip(1).find(|it| !it.starts_with('-'));
    if group.is_some_and(|it| it != "xe") {
        return;
    }
    let (mgpu, mut random) = (Mgpu::get(), fastrand::Rng::with_seed(1));
    // Small integers, so that every order of summing gives the same result.
    let [a, b] =
        [(); 2].map(|()| (0..N * N).map(|_| f16::from(random.i8(-3..4))).collect::<Vec<_>>());
    let last_row: Vec<f32> = (0..N)
        .map(|column| {
            (0..N).map(|k| a[(N - 1) * N + k].to_f32() * b[k * N + column].to_f32()).sum()
        })
        .collect();
    let (a, b, c) = (mgpu.upload(&a, NULL), mgpu.upload(&b, NULL), mgpu.alloc(4 * N * N, NULL, 0));
    let functions = VARIANTS.map(|(name, ..)| {
        let source = format!("#define {name}\n{}", include_str!("gemm.cl"));
        mgpu.function(mgpu.load(&kernels::compile(&source)), "gemm")
    });

    let mut best = [Duration::MAX; VARIANTS.len()];
    for _ in 0..ROUNDS {
        for (index, (name, columns, rows, threads)) in VARIANTS.into_iter().enumerate() {
            mgpu.fill32(c, 0, N * N, NULL);
            mgpu.sync(NULL);
            let (grid, began) = ([N / columns, N / rows, 1].map(|it| it as isize), Instant::now());
            mgpu.launch_shaped(
                functions[index],
                grid,
                [16, threads, 1],
                0,
                NULL,
                &[&a, &b, &c, &(N as i32)],
            );
            mgpu.sync(NULL);
            best[index] = best[index].min(began.elapsed());
            assert_eq!(mgpu.download::<f32>(c + 4 * (N - 1) * N, N, NULL), last_row, "{name}");
        }
    }
    println!(
        "{:16}{:>10}{:>16}{:>19}",
        "1024^3 f16 GEMM", "ms", "/ local_tiles", "/ register_tiles"
    );
    for ((name, ..), time) in VARIANTS.into_iter().zip(best) {
        let [local, registers] = [best[0], best[1]].map(|plain| time.div_duration_f64(plain));
        println!("{name:16}{:10.1}{local:16.2}{registers:19.2}", time.as_secs_f64() * 1e3);
    }
    println!("The target for the emulated kernels is under 5.");
}
