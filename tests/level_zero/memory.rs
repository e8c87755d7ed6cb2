//! Blocks over 4 GB, and running out of memory. A strict device has 256 MiB unless told otherwise.

use crate::case;
use crate::fixtures::{basic, host_pages, read, step};
use crate::support::{Case, Mgpu, NULL};
use crate::trace::{Calls, traced};

const LARGE: usize = 5 << 30;

pub fn cases() -> Vec<Case> {
    let roomy = |case: Case| case.env("STRICT_MEMORY_MIB", "16384");
    vec![
        roomy(case!(a_kernel_reaches_the_end_of_a_large_block)),
        roomy(case!(a_kernel_reaches_the_end_of_a_large_block))
            .suffixed("no_relaxed_limits")
            .env("STRICT_WITHOUT", "relaxed-limits")
            .fails(&["mgpuMemAlloc", "5368709120 bytes", "limit"]),
        roomy(case!(a_kernel_reaches_the_end_of_a_large_registration)),
        case!(allocation_waits_for_pending_frees),
        case!(allocation_empties_the_pool),
        traced(case!(allocation_tries_again))
            .env("STRICT_FAIL", "zeMemAllocDevice:1:out-of-device-memory"),
        case!(launch_tries_again)
            .env("STRICT_FAIL", "zeCommandListAppendLaunchKernel:1:out-of-device-memory"),
        case!(launch_tries_again)
            .suffixed("build")
            .env("MGPU_CACHE_DIR", "off")
            .env("STRICT_FAIL", "zeModuleCreate:1:out-of-device-memory"),
        case!(live_blocks_exceed_the_device).fails(&[
            "mgpuMemAlloc",
            "out of device memory",
            "256",
        ]),
    ]
}

fn store_at_the_end(mgpu: &Mgpu, start: usize) {
    let offset = LARGE - 1;
    mgpu.launch(basic(mgpu, "store_byte"), 1, NULL, &[&start, &offset, &7u8]);
}

fn a_kernel_reaches_the_end_of_a_large_block(mgpu: &Mgpu) {
    // The module is first built for small blocks.
    mgpu.launch(basic(mgpu, "store_byte"), 1, NULL, &[&mgpu.alloc(1, NULL, 0), &0i64, &1u8]);
    for shared in [0, 1] {
        let block = mgpu.alloc(LARGE, NULL, shared);
        store_at_the_end(mgpu, block);
        assert_eq!(mgpu.download::<u8>(block + LARGE - 1, 1, NULL), [7]);
    }
}

fn a_kernel_reaches_the_end_of_a_large_registration(mgpu: &Mgpu) {
    let pages = host_pages(LARGE / 4096);
    mgpu.register(pages, LARGE);
    store_at_the_end(mgpu, pages);
    mgpu.unregister(pages);
    assert_eq!(read(pages, LARGE / 4 - 1), 7 << 24);
}

fn allocation_waits_for_pending_frees(mgpu: &Mgpu) {
    let results = mgpu.alloc(40, NULL, 0);
    let streams: Vec<_> = (0..10).map(|_| mgpu.stream()).collect();
    for (round, &stream) in streams.iter().enumerate() {
        let block = mgpu.alloc(200 << 20, stream, 0);
        mgpu.fill32(block, round as u32, 1, stream);
        mgpu.copy(results + round * 4, block, 4, stream);
        mgpu.free(block, stream);
    }
    streams.into_iter().for_each(|stream| mgpu.sync(stream));
    assert_eq!(mgpu.download::<u32>(results, 10, NULL), Vec::from_iter(0..10));
}

fn allocation_empties_the_pool(mgpu: &Mgpu) {
    mgpu.free(mgpu.alloc(60 << 20, NULL, 0), NULL);
    // All of the device, which rounding to a size class must not spoil.
    let bytes = (256 << 20) - 64;
    let last = mgpu.alloc(bytes, NULL, 0) + bytes - 4;
    mgpu.fill32(last, 7, 1, NULL);
    assert_eq!(mgpu.download::<u32>(last, 1, NULL), [7]);
}

fn allocation_tries_again(mgpu: &Mgpu) {
    mgpu.stream();
    let calls = Calls::during(|| assert_ne!(mgpu.alloc(64, NULL, 0), 0));
    assert_eq!(calls.count("zeMemAllocDevice"), 2);
}

fn launch_tries_again(mgpu: &Mgpu) {
    let block = mgpu.upload(&[1u32], NULL);
    step(mgpu, block, 1, 1, NULL);
    assert_eq!(mgpu.download::<u32>(block, 1, NULL), [4]);
}

fn live_blocks_exceed_the_device(mgpu: &Mgpu) {
    mgpu.alloc(200 << 20, NULL, 0);
    mgpu.alloc(200 << 20, NULL, 0);
}
