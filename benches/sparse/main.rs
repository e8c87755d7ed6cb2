//! The sparse calls against oneMKL, on the same cores. docs/benchmarks.md gives the method.

// The tests use the rest of these two.
#[allow(dead_code)]
#[path = "../../tests/sparse/calls.rs"]
mod calls;
mod matrices;
mod mkl;
mod ours;
#[allow(dead_code)]
#[path = "../../tests/support/library.rs"]
mod support;

use std::time::{Duration, Instant};

use matrices::{Pattern, Real, Structure, values};
use mkl::Mkl;
use ours::{Device, Route};

const ROWS: usize = 1 << 20;
const ROW_ENTRIES: usize = 16;
const SPMM_COLUMNS: usize = 32;
/// The squares of these matrices have 8 to 17 million entries.
const SPGEMM_ROWS: usize = 1 << 18;
const PARTS: [&str; 4] = ["spmv", "spmm", "spgemm", "formats"];

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    if words.first().is_some_and(|name| name != "sparse") {
        return;
    }
    let parts = words.get(1..).unwrap_or_default();
    assert!(parts.iter().all(|it| PARTS.contains(&&**it)), "the parts are {PARTS:?}");
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|it| it == part);
    // SAFETY: there is no other thread yet.
    unsafe {
        // oneMKL's threads stop spinning after a millisecond, well within the pause between runs.
        std::env::set_var("KMP_BLOCKTIME", "1");
        if std::env::var_os("MGPU_DEVICE").is_none() {
            std::env::set_var("MGPU_DEVICE", "cpu");
        }
    }
    let mkl = Mkl::load();
    println!("\n## Sparse calls, in milliseconds\n\nAgainst {}", mkl.describe());

    for (part, title, columns, rounds) in
        [("spmv", "SpMV", 1, 21), ("spmm", "SpMM", SPMM_COLUMNS, 3)]
    {
        if wanted(part) {
            heading(title, &["oneMKL", "speed", "oneMKL optimized", "speed"]);
            for pattern in Pattern::ALL {
                let matrix = pattern.generate(ROWS, ROW_ENTRIES);
                times_dense::<f32>(&mkl, pattern, &matrix, columns, rounds);
                times_dense::<f64>(&mkl, pattern, &matrix, columns, rounds);
            }
        }
    }
    if wanted("spgemm") {
        heading("SpGEMM", &["oneMKL sorted", "speed", "oneMKL unsorted", "speed"]);
        for (pattern, average) in Pattern::ALL.into_iter().zip([16, 8, 8]) {
            let matrix = pattern.generate(SPGEMM_ROWS, average);
            square::<f32>(&mkl, pattern, &matrix);
            square::<f64>(&mkl, pattern, &matrix);
        }
    }
    if wanted("formats") {
        let names = Route::ALL.map(Route::name).join(" | ");
        println!("\n| SpMV, f32 | {names} |\n|{}", "---|".repeat(Route::ALL.len() + 1));
        Pattern::ALL.into_iter().for_each(formats);
    }
}

fn heading(title: &str, rivals: &[&str; 4]) {
    let rivals = rivals.join(" | ");
    println!("\n| {title} | entries | ours | {rivals} | ours / a tenth |\n|{}", "---|".repeat(8));
}

fn row<T: Real>(pattern: Pattern, matrix: &Structure, [ours, first, second, tenth]: [f64; 4]) {
    println!(
        "| {}, {} | {:.1} M | {ours:.1} | {first:.1} | {:.2}× | {second:.1} | {:.2}× | {:.1}× |",
        pattern.name(),
        T::NAME,
        matrix.entries() as f64 / 1e6,
        first / ours,
        second / ours,
        ours / tenth,
    );
}

/// The median time of each contender. They take turns, so that noise hits them alike, and the first
/// round is not counted.
fn race<const N: usize>(rounds: usize, mut contenders: [&mut dyn FnMut(); N]) -> [f64; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..=rounds {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            std::thread::sleep(Duration::from_millis(5));
            let began = Instant::now();
            contender();
            times.push(began.elapsed().as_secs_f64() * 1e3);
        }
    }
    times.map(|mut times| {
        times[1..].sort_by(f64::total_cmp);
        times[1 + rounds / 2]
    })
}

fn times_dense<T: Real>(
    mkl: &Mkl,
    pattern: Pattern,
    matrix: &Structure,
    columns: usize,
    rounds: usize,
) {
    let (rows, entries) = (matrix.rows(), values::<T>(matrix.entries(), 1));
    let b = values::<T>(rows * columns, 2);
    let [mut plain_c, mut optimized_c] = [(); 2].map(|()| values::<T>(rows * columns, 3));
    let [plain, optimized] = [(); 2].map(|()| mkl::Matrix::new(mkl, matrix, &entries));
    optimized.optimize(columns);

    let mut device = Device::new();
    let a = device.sparse(matrix, &entries, Route::Csr);
    let (our_b, our_c) = (device.dense(&b, columns), device.dense(&plain_c, columns));
    let tenth = device.first_rows(matrix, &entries, matrix.tenth());
    let tenth_c = device.dense(&plain_c[..matrix.tenth() * columns], columns);
    let times = race(
        rounds,
        [
            &mut || device.multiply::<T>(a, our_b, our_c),
            &mut || plain.multiply(&b, &mut plain_c),
            &mut || optimized.multiply(&b, &mut optimized_c),
            &mut || device.multiply::<T>(tenth, our_b, tenth_c),
        ],
    );
    let result = device.values::<T>(our_c);
    assert!(result == plain_c && result == optimized_c, "the results differ from oneMKL's");
    row::<T>(pattern, matrix, times);
}

fn square<T: Real>(mkl: &Mkl, pattern: Pattern, matrix: &Structure) {
    let (rows, entries) = (matrix.rows(), values::<T>(matrix.entries(), 1));
    let theirs = mkl::Matrix::new(mkl, matrix, &entries);
    let mut device = Device::new();
    let a = device.sparse(matrix, &entries, Route::Csr);
    let tenth = device.first_rows(matrix, &entries, matrix.tenth());
    let times = race(
        3,
        [
            &mut || drop(device.spgemm::<T>(a, a, rows, rows)),
            &mut || theirs.square().sort(),
            &mut || drop(theirs.square()),
            &mut || drop(device.spgemm::<T>(tenth, a, matrix.tenth(), rows)),
        ],
    );
    let mut expected = theirs.square();
    expected.sort();
    let (positions, coordinates, sums) = device.spgemm::<T>(a, a, rows, rows).arrays::<T>();
    let result = (&positions[1..], &coordinates[..], &sums[..]);
    assert!(result == expected.arrays(), "the result differs from oneMKL's");
    row::<T>(pattern, matrix, times);
}

/// What the same product costs with MLIR's default index width, and in the other formats.
fn formats(pattern: Pattern) {
    let matrix = pattern.generate(ROWS, ROW_ENTRIES);
    let (entries, x) = (values::<f32>(matrix.entries(), 1), values::<f32>(ROWS, 2));
    let mut device = Device::new();
    let our_x = device.dense(&x, 1);
    let operands =
        Route::ALL.map(|route| (device.sparse(&matrix, &entries, route), device.dense(&x, 1)));
    let device = &device;
    let mut contenders = operands.map(|(a, y)| move || device.multiply::<f32>(a, our_x, y));
    let times = race(11, contenders.each_mut().map(|it| it as &mut dyn FnMut()));
    let results = operands.map(|(_, y)| device.values::<f32>(y));
    assert!(results.iter().all(|it| *it == results[0]), "the formats' results differ");
    let times = times.map(|time| format!("{time:.1}"));
    println!("| {} | {} |", pattern.name(), times.join(" | "));
}
