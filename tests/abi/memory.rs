use crate::case;
use crate::fixtures::{
    Gate, basic, gated, on_strict_driver, read, resident_bytes, shared_words, step, store_slowly,
    write,
};
use crate::support::{Case, Mgpu, NULL, Target};

const MIB: usize = 1 << 20;

pub fn cases() -> Vec<Case> {
    vec![
        case!(blocks_are_aligned),
        case!(a_shared_block_is_open_to_both_sides),
        case!(only_the_low_byte_of_the_flag_counts).only(Target::is_strict).judge(|child| {
            let output = child.command().output().unwrap();
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert!(stderr.contains("strict-driver:") && stderr.contains("device"), "{stderr}");
            child.run_with(&[("MGPU_ALLOC", "shared")]).assert_clean();
        }),
        case!(zero_bytes_are_fine_everywhere),
        gated(case!(a_free_does_not_block_and_the_block_is_not_reused)),
        gated(case!(a_free_that_overflows_the_pool_does_not_block)),
        case!(a_block_outlives_its_free_while_another_stream_uses_it),
        case!(freed_blocks_are_reused),
        case!(the_pool_is_bounded).only(Target::is_cpu),
        case!(running_out_waits_for_frees_and_empties_the_pool).only(Target::is_strict),
        case!(a_command_that_runs_out_is_retried_once_only).only(Target::is_strict).judge(
            |child| {
                for call in ["LaunchKernel:1", "MemoryFill:1", "MemoryCopy:1", "MemoryCopy:2"] {
                    let failure = format!("zeCommandListAppend{call}:out-of-device-memory");
                    child.run_with(&[("STRICT_FAIL", &failure)]).assert_clean();
                }
                // The profiler's 64th event brings a barrier, after its kernel has been submitted.
                let failure = ("STRICT_FAIL", "zeCommandListAppendBarrier:1:out-of-device-memory");
                child
                    .run_with(&[failure, ("MGPU_PROFILE", "1")])
                    .assert_error(&["out of device memory"]);
            },
        ),
        case!(a_copy_from_the_host_is_done_with_its_source),
        case!(a_copy_to_the_host_follows_earlier_work),
        case!(a_copy_from_the_host_follows_earlier_work),
        case!(host_memory_can_be_copied_and_filled),
        gated(case!(transfers_within_the_device_do_not_block)),
        case!(fills_write_exactly_their_elements),
    ]
}

fn blocks_are_aligned(mgpu: &Mgpu) {
    for bytes in [1, 3, 63, 64, 65, 1000, MIB + 1] {
        for shared in [0, 1] {
            let block = mgpu.alloc(bytes, NULL, shared);
            assert!(block != 0 && block.is_multiple_of(64), "{block:#x}");
        }
    }
}

fn a_shared_block_is_open_to_both_sides(mgpu: &Mgpu) {
    let block = mgpu.alloc(4, NULL, 1);
    write(block, 0, 2);
    step(mgpu, block, 1, 1, NULL);
    mgpu.sync(NULL);
    assert_eq!(read(block, 0), 7);
}

/// Touches a device block from the host, which the strict driver must notice.
fn only_the_low_byte_of_the_flag_counts(mgpu: &Mgpu) {
    let block = mgpu.alloc(4, NULL, 0xffff_ff00);
    write(block, 0, 2);
    assert_eq!(read(block, 0), 2);
}

fn zero_bytes_are_fine_everywhere(mgpu: &Mgpu) {
    let (cell, stream) = (shared_words(mgpu, 1), mgpu.stream());
    for shared in [0, 1] {
        let empty = mgpu.alloc(0, stream, shared);
        for address in [empty, cell, 0xdead_beef] {
            mgpu.copy(address, empty, 0, stream);
            mgpu.fill32(address, 1, 0, stream);
            mgpu.fill16(address, 1, 0, stream);
        }
        mgpu.launch(basic(mgpu, "store_if"), 1, stream, &[&empty, &0u32]);
        mgpu.free(empty, stream);
    }
    mgpu.free(0, NULL);
    mgpu.sync(stream);
    assert_eq!(read(cell, 0), 0);
}

fn a_free_does_not_block_and_the_block_is_not_reused(mgpu: &Mgpu) {
    let (block, user) = (mgpu.alloc(256, NULL, 0), mgpu.stream());
    let gate = Gate::close(mgpu, user);
    step(mgpu, block, 64, 1, user);
    mgpu.free(block, mgpu.stream());
    assert!((0..20).all(|_| mgpu.alloc(256, NULL, 0) != block));
    gate.open();
    mgpu.sync(user);
    assert_eq!(mgpu.alloc(256, NULL, 0), block);
}

fn a_free_that_overflows_the_pool_does_not_block(mgpu: &Mgpu) {
    let beyond_the_pool = if on_strict_driver() { 100 } else { 1100 };
    let block = mgpu.alloc(beyond_the_pool * MIB, NULL, 0);
    let (small, earlier) = (mgpu.alloc(64, NULL, 0), mgpu.stream());
    let (first_gate, passed) = (Gate::close(mgpu, earlier), mgpu.event());
    mgpu.free(block, NULL);
    mgpu.record(passed, earlier);
    let gate = Gate::close(mgpu, earlier);
    first_gate.open();
    mgpu.sync_event(passed);
    // The large block goes back to the driver in this call, while a kernel is running.
    mgpu.free(small, NULL);
    gate.open();
}

fn a_block_outlives_its_free_while_another_stream_uses_it(mgpu: &Mgpu) {
    let (result, user) = (shared_words(mgpu, 2), mgpu.stream());
    let input = mgpu.upload(&[42u32], user);
    store_slowly(mgpu, result, 0, user);
    mgpu.launch(basic(mgpu, "copy_words"), 1, user, &[&result, &input]);
    mgpu.free(input, NULL);
    mgpu.upload(&[13u32], NULL);
    mgpu.sync(user);
    assert_eq!(read(result, 0), 42);
}

fn freed_blocks_are_reused(mgpu: &Mgpu) {
    let [device, shared] = [0, 1].map(|shared| mgpu.alloc(MIB, NULL, shared));
    mgpu.free(device, NULL);
    mgpu.free(shared, NULL);
    assert_eq!(mgpu.alloc(MIB - 100, NULL, 0), device);
    assert_eq!(mgpu.alloc(MIB, NULL, 1), shared);
}

fn the_pool_is_bounded(mgpu: &Mgpu) {
    let touched = |bytes| {
        let block = mgpu.alloc(bytes, NULL, 0);
        mgpu.fill32(block, 1, bytes / 4, NULL);
        mgpu.sync(NULL);
        block
    };
    mgpu.free(touched(MIB), NULL);
    let before = resident_bytes();
    let blocks: Vec<_> = (0..6).map(|_| touched(256 * MIB)).collect();
    blocks.into_iter().for_each(|block| mgpu.free(block, NULL));
    let kept = resident_bytes() - before;
    assert!(kept < 1100 * MIB, "{kept}");
}

/// The device has 256 MiB.
fn running_out_waits_for_frees_and_empties_the_pool(mgpu: &Mgpu) {
    let (pooled, pending) = (mgpu.alloc(60 * MIB, NULL, 0), mgpu.alloc(150 * MIB, NULL, 0));
    mgpu.free(pooled, NULL);
    store_slowly(mgpu, pending, 1, mgpu.stream());
    mgpu.free(pending, NULL);
    // Also too large for its size class to fit.
    let block = mgpu.alloc(250 * MIB, NULL, 0);
    mgpu.fill32(block, 6, 1, NULL);
    assert_eq!(mgpu.download::<u32>(block, 1, NULL), [6]);
}

fn a_command_that_runs_out_is_retried_once_only(mgpu: &Mgpu) {
    let block = mgpu.alloc(8, NULL, 0);
    mgpu.fill32(block, 1, 1, NULL);
    (0..70).for_each(|_| step(mgpu, block, 1, 0, NULL));
    mgpu.copy(block + 4, block, 4, NULL);
    assert_eq!(mgpu.download::<u32>(block + 4, 1, NULL), [3u32.wrapping_pow(70)]);
}

fn a_copy_from_the_host_is_done_with_its_source(mgpu: &Mgpu) {
    let (stream, mut source) = (mgpu.stream(), vec![3u32; MIB]);
    store_slowly(mgpu, shared_words(mgpu, 2), 0, stream);
    let block = mgpu.upload(&source, stream);
    std::hint::black_box(&mut source).fill(0);
    assert!(mgpu.download::<u32>(block, MIB, stream) == vec![3; MIB]);
}

fn a_copy_to_the_host_follows_earlier_work(mgpu: &Mgpu) {
    let (stream, block) = (mgpu.stream(), mgpu.alloc(8, NULL, 0));
    store_slowly(mgpu, block, 5, stream);
    assert_eq!(mgpu.download::<u32>(block, 1, stream), [5]);
}

fn a_copy_from_the_host_follows_earlier_work(mgpu: &Mgpu) {
    let (stream, block) = (mgpu.stream(), mgpu.alloc(8, NULL, 0));
    store_slowly(mgpu, block, 5, stream);
    mgpu.copy(block, std::ptr::from_ref(&6u32) as usize, 4, stream);
    assert_eq!(mgpu.download::<u32>(block, 1, stream), [6]);
}

fn host_memory_can_be_copied_and_filled(mgpu: &Mgpu) {
    let mut words = vec![0u32; 10_001];
    let address = words.as_mut_ptr() as usize;
    mgpu.fill32(address, 0x0102_0304, 10_000, NULL);
    mgpu.fill16(address + 2, 0xbeef, 1, NULL);
    let copied = mgpu.download::<u32>(address, 10_001, NULL);
    assert_eq!([copied[0], copied[9_999], copied[10_000]], [0xbeef_0304, 0x0102_0304, 0]);
}

fn transfers_within_the_device_do_not_block(mgpu: &Mgpu) {
    let (stream, cell) = (mgpu.stream(), shared_words(mgpu, 1));
    let block = mgpu.alloc(2 * MIB, stream, 0);
    let gate = Gate::close(mgpu, stream);
    mgpu.fill32(block, 8, MIB / 2, stream);
    mgpu.copy(cell, block + MIB, 4, stream);
    gate.open();
    mgpu.sync(stream);
    assert_eq!(read(cell, 0), 8);
}

fn fills_write_exactly_their_elements(mgpu: &Mgpu) {
    // Large fills take another path on a CPU device, with a head and a tail around whole lines.
    for (skipped, count) in [(0, 1), (2, 6), (0, MIB), (6, MIB + 10), (32, MIB + 32)] {
        let halves = skipped + count + 70;
        let block = mgpu.upload(&vec![0u16; halves], NULL);
        let expect = |pattern: [u16; 2]| {
            let filled = pattern.into_iter().cycle().take(count);
            let expected: Vec<_> =
                vec![0; skipped].into_iter().chain(filled).chain([0; 70]).collect();
            assert!(mgpu.download::<u16>(block, halves, NULL) == expected, "{skipped}, {count}");
        };
        // The compiler leaves the upper half of the register as it finds it.
        mgpu.fill16(block + 2 * skipped, 0xffff_8001, count, NULL);
        expect([0x8001; 2]);
        if count % 2 == 0 {
            mgpu.fill32(block + 2 * skipped, 0x1234_5678, count / 2, NULL);
            expect([0x5678, 0x1234]);
        }
    }
}
