//! Large counts of everything. The benchmarks show that calls cost no more for them.

use std::collections::BTreeSet;
use std::thread;

use crate::case;
use crate::fixtures::{on_strict_driver, read, shared_words, step};
use crate::modules::{stored_by, storing};
use crate::support::{Case, Child, Mgpu, NULL, Outcome};

pub fn cases() -> Vec<Case> {
    vec![
        case!(sixty_four_threads),
        case!(many_live_allocations),
        case!(many_leaked_streams_with_work),
        case!(a_thousand_modules),
        case!(three_modules)
            .suffixed("sixteen_processes_fill_one_cold_cache")
            .judge(sixteen_processes),
        case!(opening_and_closing_the_library),
    ]
}

/// The strict driver spends a mapping on each block, and a round trip on each launch.
fn scaled(count: usize) -> usize {
    if on_strict_driver() { count / 20 } else { count }
}

fn sixty_four_threads(mgpu: &Mgpu) {
    thread::scope(|scope| {
        for thread in 0..64 {
            scope.spawn(move || {
                for round in 0..scaled(200) as u32 {
                    let (first, second) = (mgpu.stream(), mgpu.stream());
                    let block = mgpu.upload(&[thread], first);
                    step(mgpu, block, 1, round, first);
                    mgpu.wait_event(second, first);
                    assert_eq!(mgpu.download::<u32>(block, 1, second), [3 * thread + round]);
                    mgpu.free(block, first);
                }
            });
        }
    });
}

fn many_live_allocations(mgpu: &Mgpu) {
    let count = scaled(100_000);
    let blocks: Vec<_> = (0..count).map(|index| mgpu.alloc(4 + index % 200, NULL, 0)).collect();
    assert_eq!(blocks.iter().collect::<BTreeSet<_>>().len(), count);
    for (value, &block) in (0..).zip(blocks.iter().step_by(count / 50)) {
        mgpu.fill32(block, value, 1, NULL);
        step(mgpu, block, 1, 1, NULL);
        assert_eq!(mgpu.download::<u32>(block, 1, NULL), [3 * value + 1]);
    }
    blocks.into_iter().for_each(|block| mgpu.free(block, NULL));
}

fn many_leaked_streams_with_work(mgpu: &Mgpu) {
    let count = scaled(100_000);
    let cells = shared_words(mgpu, count);
    let launch = |index| {
        let stream = mgpu.stream();
        step(mgpu, cells + 4 * index, 1, index as u32, stream);
        stream
    };
    let streams: Vec<_> = (0..count).map(launch).collect();
    for (index, stream) in streams.into_iter().enumerate() {
        mgpu.sync(stream);
        assert_eq!(read(cells, index), index as u32);
    }
}

/// Builds every fiftieth module, or all of them with `BUILD_ALL_MODULES` set.
fn a_thousand_modules(mgpu: &Mgpu) {
    let stride = if std::env::var_os("BUILD_ALL_MODULES").is_some() { 1 } else { 50 };
    let modules: Vec<_> = (0..1000).map(|value| mgpu.load(&storing(value))).collect();
    for (value, &module) in (0..).zip(&modules).step_by(stride) {
        assert_eq!(stored_by(mgpu, module), value);
    }
    modules.into_iter().for_each(|module| mgpu.unload(module));
}

fn three_modules(mgpu: &Mgpu) {
    for value in 0..3 {
        assert_eq!(stored_by(mgpu, mgpu.load(&storing(value))), value);
    }
}

fn sixteen_processes(child: &Child) {
    let cache = child.scratch().join("not/yet/made");
    let run = |profile| {
        Outcome::of(child.command().env("MGPU_CACHE_DIR", &cache).env("MGPU_PROFILE", profile))
    };
    thread::scope(|scope| (0..16).for_each(|_| _ = scope.spawn(|| run("0").assert_clean())));
    assert_eq!(std::fs::read_dir(&cache).unwrap().count(), 3);
    assert!(run("1").stderr.contains("3 of them from the disk cache"));
}

/// Goes through a copy of the library, which nothing else keeps open.
fn opening_and_closing_the_library(_: &Mgpu) {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("libmlir_sycl_runtime.so");
    std::fs::copy(Mgpu::path(), &copy).unwrap();
    let open_files = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    let mut after_first = None;
    for value in 0..200 {
        let mgpu = Mgpu::open(&copy);
        let block = mgpu.upload(&[value], NULL);
        assert_eq!(mgpu.download::<u32>(block, 1, NULL), [value]);
        // Still queued when the library is closed.
        mgpu.launch(mgpu.function(mgpu.load(&storing(1)), "store"), 1, NULL, &[&block]);
        mgpu.free(block, NULL);
        drop(mgpu);
        after_first.get_or_insert_with(open_files);
    }
    // The strict driver has a file for each block that is not yet released.
    assert!(open_files() <= after_first.unwrap() + 8);
}
