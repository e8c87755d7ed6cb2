//! Rules of Intel's GPU driver that break a program, or slow it, with no error from the driver.

use crate::case;
use crate::fixtures::{Gate, basic, gated, host_pages, protect, read, shared_words, step, write};
use crate::support::{Case, Mgpu, NULL, kernels};
use crate::trace::{Calls, traced};

pub fn cases() -> Vec<Case> {
    let with_system_usm = |case: Case| case.env("STRICT_SYSTEM_USM", "1");
    vec![
        with_system_usm(case!(read_only_pages_serve_kernels_and_copies)),
        with_system_usm(case!(writable_pages_are_used_in_place)),
        with_system_usm(case!(an_unregistered_constant)).fails(&["unregistered read-only"]),
        case!(registered_memory_serves_the_second_device_first),
        case!(fills_of_awkward_sizes),
        case!(a_fill_of_over_16_gib_is_cut_up)
            .env("STRICT_MEMORY_MIB", "17000")
            .env("STRICT_POLLS", "4000000000"),
        traced(case!(only_stored_pointers_move_unrelated_shared_memory)),
        gated(case!(small_uploads_return_at_once)),
        traced(case!(small_copies_are_batched_and_whole)),
        case!(large_copies_are_whole),
        traced(case!(only_a_cooperative_launch_is_one)),
    ]
}

fn constant() -> usize {
    let page = host_pages(1);
    write(page, 0, 42);
    protect(page, 1, libc::PROT_READ);
    page
}

fn read_only_pages_serve_kernels_and_copies(mgpu: &Mgpu) {
    let (constant, block) = (constant(), mgpu.alloc(8, NULL, 0));
    mgpu.copy(block, constant, 4, NULL);
    mgpu.register(constant, 64);
    mgpu.launch(basic(mgpu, "copy_words"), 1, NULL, &[&(block + 4), &constant]);
    assert_eq!(mgpu.download::<u32>(block, 2, NULL), [42, 42]);
}

fn writable_pages_are_used_in_place(mgpu: &Mgpu) {
    let (page, seen) = (host_pages(1), mgpu.alloc(8, NULL, 0));
    step(mgpu, page, 1, 1, NULL);
    mgpu.register(page, 64);
    step(mgpu, page, 1, 1, NULL);
    mgpu.launch(basic(mgpu, "address_of"), 1, NULL, &[&page, &seen]);
    assert_eq!((mgpu.download::<usize>(seen, 1, NULL), read(page, 0)), (vec![page], 4));
}

fn an_unregistered_constant(mgpu: &Mgpu) {
    mgpu.launch(basic(mgpu, "copy_words"), 1, NULL, &[&mgpu.alloc(4, NULL, 0), &constant()]);
}

fn registered_memory_serves_the_second_device_first(mgpu: &Mgpu) {
    let page = host_pages(1);
    mgpu.register(page, 64);
    for device in [1, 0, 1] {
        mgpu.set_default_device(device);
        step(mgpu, page, 16, 1, NULL);
        mgpu.sync(NULL);
    }
    assert_eq!(read(page, 15), 13);
}

fn fills_of_awkward_sizes(mgpu: &Mgpu) {
    for (skipped, count) in [(0, 17), (1, 251), (0, 4093), (3, 8209), (2, 1_000_003)] {
        let block = mgpu.upload(&vec![0u16; skipped + count + 1], NULL);
        mgpu.fill16(block + 2 * skipped, 0x3c01, count, NULL);
        let expected = [vec![0u16; skipped], vec![0x3c01; count], vec![0]].concat();
        assert!(mgpu.download::<u16>(block, expected.len(), NULL) == expected, "{count}");
    }
}

/// The driver judges each command as it is appended. None is run, which would take the memory.
fn a_fill_of_over_16_gib_is_cut_up(mgpu: &Mgpu) {
    let bytes = (16 << 30) + 4096;
    mgpu.fill16(mgpu.alloc(bytes, NULL, 0), 0x3c00, bytes / 2, NULL);
    // SAFETY: a null stream flushes them all.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(0)
    }
}

fn only_stored_pointers_move_unrelated_shared_memory(mgpu: &Mgpu) {
    let source = "kernel void gather(global uint *to, global uint *at) { *to = to[*at]; }
                  kernel void chase(global uint *to, global uint *global *at) { *to = **at; }";
    let (module, unrelated) = (mgpu.load(&kernels::compile(source)), shared_words(mgpu, 1));
    write(unrelated, 0, 7);
    let (values, index) = (mgpu.upload(&[0u32, 5], NULL), mgpu.upload(&[1u32], NULL));
    let (positions, ones) = (mgpu.upload(&[0u32, 1], NULL), mgpu.upload(&[1f32, 1.0], NULL));
    let calls = Calls::during(|| {
        mgpu.launch(mgpu.function(module, "gather"), 1, NULL, &[&values, &index]);
        let (sum, float, index_32) = (mgpu.upload(&[1f32], NULL), 0, 2);
        let a = mgpu.csr(1, 2, 1, positions, index, ones, index_32, index_32, float, NULL);
        let (x, y) = (mgpu.vector(2, ones, float, NULL), mgpu.vector(1, sum, float, NULL));
        mgpu.spmv(0, a, x, y, float, 0, NULL);
        assert_eq!(mgpu.download::<f32>(sum, 1, NULL), [2.0]);
    });
    assert_eq!((calls.count("migration"), mgpu.download::<u32>(values, 1, NULL)), (0, vec![5]));
    let table = mgpu.upload(&[unrelated], NULL);
    let calls =
        Calls::during(|| mgpu.launch(mgpu.function(module, "chase"), 1, NULL, &[&values, &table]));
    assert_eq!((calls.count("migration"), mgpu.download::<u32>(values, 1, NULL)), (1, vec![7]));
}

fn small_uploads_return_at_once(mgpu: &Mgpu) {
    let (stream, block) = (mgpu.stream(), mgpu.alloc(300 * 4096, NULL, 0));
    let gate = Gate::close(mgpu, stream);
    for round in 0..300 {
        mgpu.copy(block + 4096 * round, [round as u32; 1024].as_ptr() as usize, 4096, stream);
    }
    gate.open();
    // On a stream that was never told to wait.
    let words = mgpu.download::<u32>(block, 300 * 1024, mgpu.stream());
    assert!((0..).zip(words.chunks(1024)).all(|(round, page)| page == [round; 1024]));
}

fn small_copies_are_batched_and_whole(mgpu: &Mgpu) {
    let (mut random, mut expected) = (fastrand::Rng::with_seed(4), vec![0u8; 20_000]);
    let block = mgpu.upload(&expected, NULL);
    let mut copy_some = |count| {
        for round in 0..count {
            let grain = 1 << (4 * random.usize(..2));
            let (start, bytes) = (grain * random.usize(..10_000 / grain), random.usize(1..=8192));
            let part = &mut expected[start..][..bytes];
            if round % 5 == 4 {
                assert!(mgpu.download::<u8>(block + start, bytes, NULL) == part);
            } else {
                random.fill(part);
                mgpu.copy(block + start, part.as_ptr() as usize, bytes, NULL);
            }
        }
    };
    copy_some(150);
    let calls = Calls::during(|| copy_some(100));
    assert_eq!(calls.count("zeCommandListAppendMemoryCopy"), 0);
    assert!(calls.count("zeCommandListAppendLaunchKernel") <= 45, "{calls:?}");
    assert!(mgpu.download::<u8>(block, expected.len(), NULL) == expected);
}

fn large_copies_are_whole(mgpu: &Mgpu) {
    let values: Vec<u32> = (0..5_000_003).collect();
    let block = mgpu.alloc(4 * values.len(), NULL, 0);
    step(mgpu, block, 1, 1, NULL);
    mgpu.copy(block, values.as_ptr() as usize, 4 * values.len(), NULL);
    step(mgpu, block + 4 * 5_000_002, 1, 1, NULL);
    let copied = mgpu.download::<u32>(block, values.len(), NULL);
    assert!(copied[..5_000_002] == values[..5_000_002] && copied[5_000_002] == 15_000_007);
}

fn only_a_cooperative_launch_is_one(mgpu: &Mgpu) {
    let source = "kernel void count(global uint *sum) { atomic_add(sum, get_group_id(1) + 1); }";
    let function = mgpu.function(mgpu.load(&kernels::compile(source)), "count");
    let sum = shared_words(mgpu, 1);
    write(sum, 0, 0);
    let calls = Calls::during(|| {
        let params = [&raw const sum as usize];
        mgpu.launch_cooperative(function, 4, 2, 1, 0, 0, 0, 512, 1, 1, 0, NULL, params.as_ptr(), 0);
        mgpu.launch_shaped(function, [9, 1, 1], [512, 1, 1], 0, NULL, &[&sum]);
        mgpu.sync(NULL);
    });
    assert_eq!(read(sum, 0), 512 * (4 * 3 + 9));
    for kind in ["LaunchCooperativeKernel", "LaunchKernel"] {
        assert_eq!(calls.count(&format!("zeCommandListAppend{kind}")), 1);
    }
}
