//! Long runs, and programs that forget things: the results stay right, and the memory bounded.

use crate::case;
use crate::fixtures::{
    Gate, basic, gated, host_pages, protect, read, resident_bytes, step, store_slowly, write,
};
use crate::modules::{stored_by, storing};
use crate::support::{Case, Mgpu, NULL, Target};

const MIB: usize = 1 << 20;
const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

pub fn cases() -> Vec<Case> {
    let of_registration = [
        case!(a_kernel_runs_across_ranges_that_touch),
        case!(forgotten_ranges_do_not_pile_up),
        case!(a_copy_may_use_a_forgotten_range_s_addresses),
        case!(a_forgotten_range_leaves_its_neighbour_whole),
        gated(case!(unregistering_waits_for_no_other_work)),
    ];
    let mirrored =
        |case: &Case| case.clone().suffixed("mirror").env("MGPU_HOST_REGISTER", "mirror");
    let mut cases: Vec<_> = of_registration.iter().map(mirrored).collect();
    cases.extend(of_registration);
    cases.extend([
        gated(case!(a_stream_that_runs_ahead_reuses_its_blocks)),
        case!(shared_blocks_brake_a_stream_that_runs_ahead).only(Target::is_cpu),
        case!(unloaded_modules_are_bounded)
            .only(Target::is_opencl_cpu)
            .env("MGPU_CACHE_DIR", "off"),
        Case::new("asking_for_the_default_device_leaks_nothing", |_| ask_for_the_default_device()),
    ]);
    cases
}

/// Puts new pages in the place of `count` old ones.
fn replace_pages(pages: usize, count: usize, access: i32) {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the range is the case's own.
    let new = unsafe { libc::mmap(pages as _, count * 4096, access, flags, -1, 0) };
    assert_eq!(new as usize, pages);
}

fn a_kernel_runs_across_ranges_that_touch(mgpu: &Mgpu) {
    let pages = host_pages(3);
    // The middle one comes last, once both of its neighbours have been used.
    for (start, bytes) in [(0, 256), (4096, 8192), (256, 3840)] {
        mgpu.register(pages + start, bytes);
        step(mgpu, pages + start, bytes / 4, 1, NULL);
    }
    step(mgpu, pages, 3 * 1024, 2, NULL);
    mgpu.sync(NULL);
    assert!((0..3 * 1024).all(|index| read(pages, index) == 5));
}

fn forgotten_ranges_do_not_pile_up(mgpu: &Mgpu) {
    const PAGES: usize = 2048;
    let room = host_pages(40 * PAGES);
    step(mgpu, mgpu.alloc(4, NULL, 0), 1, 0, NULL);
    let before = resident_bytes();
    for buffer in (0..40).map(|index| room + index * PAGES * 4096) {
        (0..PAGES).for_each(|page| write(buffer, 1024 * page, 1));
        mgpu.register(buffer, PAGES * 4096);
        step(mgpu, buffer, 1, 1, NULL);
        mgpu.sync(NULL);
        assert_eq!(read(buffer, 0), 4);
        replace_pages(buffer, PAGES, libc::PROT_NONE);
    }
    assert!(resident_bytes() < before + 100 * MIB);
}

fn a_copy_may_use_a_forgotten_range_s_addresses(mgpu: &Mgpu) {
    let (pages, block) = (host_pages(2), mgpu.upload(&[9u32; 2048], NULL));
    protect(pages, 2, libc::PROT_READ);
    mgpu.register(pages, 8192);
    mgpu.launch(basic(mgpu, "copy_words"), 1, NULL, &[&block, &pages]);
    mgpu.sync(NULL);
    replace_pages(pages, 2, READ_WRITE);
    mgpu.copy(pages, block, 8192, NULL);
    assert_eq!([read(pages, 0), read(pages, 2047)], [0, 9]);
}

fn a_forgotten_range_leaves_its_neighbour_whole(mgpu: &Mgpu) {
    let pages = host_pages(4);
    mgpu.register(pages, 64);
    mgpu.register(pages + 80, 4 * 4096 - 80);
    step(mgpu, pages + 80, 1, 1, NULL);
    step(mgpu, pages, 16, 1, NULL);
    mgpu.sync(NULL);
    replace_pages(pages + 4096, 3, libc::PROT_NONE);
    step(mgpu, pages, 16, 1, NULL);
    mgpu.unregister(pages);
    assert_eq!(read(pages, 15), 4);
}

fn unregistering_waits_for_no_other_work(mgpu: &Mgpu) {
    let (page, stream) = (host_pages(1), mgpu.stream());
    mgpu.register(page, 8);
    store_slowly(mgpu, page, 5, stream);
    let gate = Gate::close(mgpu, stream);
    mgpu.unregister(page);
    assert_eq!(read(page, 0), 5);
    gate.open();
}

/// Returns how many different blocks served.
fn run_ahead(mgpu: &Mgpu, shared: u32, stream: usize) -> usize {
    let (results, mut blocks) = (mgpu.alloc(400, stream, 0), std::collections::BTreeSet::new());
    for round in 0..100 {
        let block = mgpu.alloc(16 * MIB, stream, shared);
        mgpu.fill32(block, round as u32, 1, stream);
        mgpu.copy(results + 4 * round, block, 4, stream);
        mgpu.free(block, stream);
        blocks.insert(block);
    }
    blocks.len()
}

fn a_stream_that_runs_ahead_reuses_its_blocks(mgpu: &Mgpu) {
    let stream = mgpu.stream();
    let gate = Gate::close(mgpu, stream);
    assert!(run_ahead(mgpu, 0, stream) <= 6);
    gate.open();
}

fn shared_blocks_brake_a_stream_that_runs_ahead(mgpu: &Mgpu) {
    let (stream, cell) = (mgpu.stream(), mgpu.alloc(8, NULL, 0));
    (0..5).for_each(|value| store_slowly(mgpu, cell, value, stream));
    assert!(run_ahead(mgpu, 1, stream) < 16);
}

fn unloaded_modules_are_bounded(mgpu: &Mgpu) {
    let cycle = |value| {
        let module = mgpu.load(&storing(value));
        assert_eq!(stored_by(mgpu, module), value);
        mgpu.unload(module);
    };
    cycle(0);
    let before = resident_bytes();
    (1..180).for_each(cycle);
    assert!(resident_bytes() < before + 200 * MIB, "{}", resident_bytes() - before);
}

fn ask_for_the_default_device() {
    let first = mgpu_oneapi::default_device().unwrap();
    let before = resident_bytes();
    (0..2000).for_each(|_| assert_eq!(mgpu_oneapi::default_device().unwrap().name, first.name));
    assert!(resident_bytes() < before + MIB);
}
