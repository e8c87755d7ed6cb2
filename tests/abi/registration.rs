//! Registered host memory. Each case runs with each of the three mechanisms.

use crate::bad_input::refused;
use crate::case;
use crate::fixtures::{
    SLOW_ROUNDS, basic, host_pages, protect, read, shared_words, step, store_slowly, write,
};
use crate::support::{Case, Child, Mgpu, NULL, Target};

pub fn cases() -> Vec<Case> {
    let cases = [
        case!(writes_are_seen_in_both_directions),
        case!(every_kind_of_wait_shows_a_kernel_s_writes),
        case!(registering_again_and_again),
        case!(freed_and_registered_anew),
        case!(memrefs_of_every_rank),
        case!(a_subview_is_reached_from_below),
        case!(interior_and_unaligned_pointers),
        case!(empty_memrefs),
        case!(two_buffers_share_a_page),
        case!(overlapping_ranges_are_one_memory),
        case!(a_read_only_constant),
        case!(unregistering_waits),
        case!(two_streams_and_the_host_write_different_parts),
        case!(copies_and_fills),
        case!(our_own_blocks_can_be_registered),
        case!(the_device_memref_is_the_host_s),
        case!(threads_register_within_one_page),
        refused(
            "not_contiguous",
            &["mgpuMemHostRegisterMemRef", "not contiguous", "[8, 1]"],
            |mgpu| {
                mgpu.register_memref(2, memref(host_pages(1), 0, &[2, 4], &[8, 1]).as_ptr(), 4);
            },
        ),
        refused("never_registered", &["mgpuMemHostUnregister", "not registered"], |mgpu| {
            let page = host_pages(1);
            mgpu.register(page, 64);
            mgpu.unregister(page + 4);
        }),
        refused("unregistered_twice", &["not registered"], |mgpu| {
            let page = host_pages(1);
            mgpu.register(page, 64);
            mgpu.unregister(page);
            mgpu.unregister(page);
        }),
        refused("not_memory", &["not readable"], |mgpu| mgpu.register(0xdead_beef, 64)),
        refused("overflowing_size", &["not readable"], |mgpu| {
            mgpu.register(host_pages(1), usize::MAX)
        }),
    ];
    let mechanisms = cases.into_iter().flat_map(|case| {
        [
            case.clone().suffixed("best"),
            case.clone()
                .suffixed("mirror")
                .only(|it| !it.is_strict())
                .env("MGPU_HOST_REGISTER", "mirror"),
            case.suffixed("no_mapping")
                .only(Target::is_strict)
                .env("STRICT_WITHOUT", "page-mapping"),
        ]
    });
    let singles = [
        case!(report_the_mechanism).judge(the_first_mechanism_on_offer_is_used),
        case!(one_mirror_serves_all_devices)
            .only(Target::is_strict)
            .env("STRICT_WITHOUT", "page-mapping"),
        case!(one_mirror_serves_all_devices).suffixed("and_one_mapping").only(Target::is_strict),
        refused("a_write_to_a_mirrored_constant", &["read-only"], |mgpu| {
            step(mgpu, constant(mgpu), 1, 1, NULL);
            mgpu.sync(NULL);
        })
        .env("MGPU_HOST_REGISTER", "mirror"),
    ];
    mechanisms.chain(singles).collect()
}

/// A ranked descriptor, with the base pointer of a `memref.global`.
fn memref(aligned: usize, offset: isize, sizes: &[isize], strides: &[isize]) -> Vec<isize> {
    [&[0xdead_beef, aligned as isize, offset], sizes, strides].concat()
}

fn registered_page(mgpu: &Mgpu) -> usize {
    let page = host_pages(1);
    mgpu.register(page, 4096);
    page
}

fn step_at(mgpu: &Mgpu, base: usize, offset: i64, count: usize, amount: u32) {
    mgpu.launch(basic(mgpu, "step_at"), count, NULL, &[&base, &offset, &amount]);
}

fn words(address: usize, count: usize) -> Vec<u32> {
    (0..count).map(|index| read(address, index)).collect()
}

/// Prints whether a kernel is given the host's own address.
fn report_the_mechanism(mgpu: &Mgpu) {
    let (page, seen) = (registered_page(mgpu), mgpu.alloc(8, NULL, 0));
    mgpu.launch(basic(mgpu, "address_of"), 1, NULL, &[&page, &seen]);
    let redirected = mgpu.download::<usize>(seen, 1, NULL) != [page];
    eprint!("{}", if redirected { "mirror" } else { "in place" });
}

fn the_first_mechanism_on_offer_is_used(child: &Child) {
    assert_eq!(child.run_with(&[("MGPU_HOST_REGISTER", "mirror")]).stderr, "mirror");
    if child.target.is_cpu() || child.target.is_strict() {
        assert_eq!(child.run().stderr, "in place");
    }
    if child.target.is_strict() {
        assert_eq!(child.run_with(&[("STRICT_WITHOUT", "page-mapping")]).stderr, "mirror");
        assert_eq!(child.run_with(&[("STRICT_FAIL", "zeMemAllocHost:1")]).stderr, "mirror");
    }
}

fn writes_are_seen_in_both_directions(mgpu: &Mgpu) {
    let page = registered_page(mgpu);
    // The second round puts back the value that the first began with.
    for _ in 0..2 {
        write(page, 1023, 2);
        (1..=3).for_each(|amount| step(mgpu, page + 4092, 1, amount, NULL));
        mgpu.sync(NULL);
        assert_eq!(read(page, 1023), 72);
    }
}

fn every_kind_of_wait_shows_a_kernel_s_writes(mgpu: &Mgpu) {
    let (page, stream, other) = (registered_page(mgpu), mgpu.stream(), mgpu.stream());
    let (event, cell) = (mgpu.event(), shared_words(mgpu, 2));
    let waits: [&dyn Fn(); 5] = [
        &|| mgpu.sync(stream),
        &|| mgpu.sync_event(stream),
        &|| {
            mgpu.record(event, stream);
            store_slowly(mgpu, page + 64, 0, stream);
            mgpu.sync_event(event);
        },
        &|| {
            mgpu.wait_event(other, stream);
            mgpu.sync(other);
        },
        &|| _ = mgpu.download::<u32>(cell, 1, stream),
    ];
    for (value, wait) in (1..).zip(waits) {
        store_slowly(mgpu, page, value, stream);
        wait();
        assert_eq!(read(page, 0), value);
    }
}

fn registering_again_and_again(mgpu: &Mgpu) {
    let (page, mut expected) = (host_pages(1), 0u32);
    for round in 0..100 {
        mgpu.register(page, 64);
        step(mgpu, page, 1, round, NULL);
        expected = expected.wrapping_mul(3).wrapping_add(round);
        if round < 50 {
            mgpu.unregister(page);
            assert_eq!(read(page, 0), expected);
        }
    }
    mgpu.sync(NULL);
    assert_eq!(read(page, 0), expected);
}

fn freed_and_registered_anew(mgpu: &Mgpu) {
    let pages = host_pages(4);
    for (round, count) in (1..).zip([4, 1, 3, 2]) {
        // New pages at the same address, with nothing behind them.
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the range is this case's own.
        let new = unsafe { libc::mmap(pages as _, 4 * 4096, libc::PROT_NONE, flags, -1, 0) };
        assert_eq!(new as usize, pages);
        protect(pages, count, libc::PROT_READ | libc::PROT_WRITE);
        write(pages, 0, round);
        mgpu.register(pages, count * 4096);
        step(mgpu, pages, count * 1024, 1, NULL);
        mgpu.sync(NULL);
        assert_eq!([read(pages, 0), read(pages, count * 1024 - 1)], [round * 3 + 1, 1]);
    }
}

fn memrefs_of_every_rank(mgpu: &Mgpu) {
    let shapes: [(&[isize], &[isize]); 4] =
        [(&[], &[]), (&[5], &[1]), (&[2, 3, 4], &[12, 4, 1]), (&[1, 6, 1], &[99, 1, 7])];
    for (sizes, strides) in shapes {
        let (page, count) = (host_pages(1), sizes.iter().product::<isize>() as usize);
        let descriptor = memref(page, 0, sizes, strides);
        mgpu.register_memref(sizes.len() as i64, descriptor.as_ptr(), 4);
        step(mgpu, page, count, 4, NULL);
        mgpu.unregister_memref(sizes.len() as i64, descriptor.as_ptr(), 4);
        assert_eq!(words(page, count + 1), [vec![4; count], vec![0]].concat());
    }
}

fn a_subview_is_reached_from_below(mgpu: &Mgpu) {
    let pages = host_pages(4);
    let [low, high] = [10, 3000].map(|offset| memref(pages, offset, &[2], &[1]));
    mgpu.register_memref(1, high.as_ptr(), 4);
    step_at(mgpu, pages, 3000, 2, 4);
    mgpu.register_memref(1, low.as_ptr(), 4);
    step_at(mgpu, pages, 10, 2, 5);
    mgpu.unregister_memref(1, low.as_ptr(), 4);
    step_at(mgpu, pages, 3000, 2, 1);
    mgpu.unregister_memref(1, high.as_ptr(), 4);
    assert_eq!([words(pages + 36, 4), words(pages + 11996, 4)], [[0, 5, 5, 0], [0, 13, 13, 0]]);
}

fn interior_and_unaligned_pointers(mgpu: &Mgpu) {
    let pages = host_pages(2);
    mgpu.register(pages + 4001, 203);
    step(mgpu, pages + 4092, 2, 4, NULL);
    mgpu.launch(basic(mgpu, "store_byte"), 1, NULL, &[&(pages + 4001), &0i64, &9u8]);
    step_at(mgpu, pages + 4204, -1, 1, 6);
    mgpu.sync(NULL);
    assert_eq!([1000, 1023, 1024, 1050].map(|index| read(pages, index)), [9 << 8, 4, 4, 6]);
}

fn empty_memrefs(mgpu: &Mgpu) {
    let page = host_pages(1);
    for aligned in [page + 8, 0, 0xdead_bee0] {
        let descriptor = memref(aligned, 0, &[3, 0], &[0, 1]);
        mgpu.register_memref(2, descriptor.as_ptr(), 4);
        mgpu.launch(basic(mgpu, "store_if"), 1, NULL, &[&aligned, &0u32]);
        mgpu.unregister_memref(2, descriptor.as_ptr(), 4);
    }
    assert_eq!(read(page, 2), 0);
}

fn two_buffers_share_a_page(mgpu: &Mgpu) {
    let pages = host_pages(2);
    let (first, second) = (pages + 16, pages + 24);
    mgpu.register(first, 8);
    store_slowly(mgpu, first, 5, NULL);
    mgpu.register(second, 5000);
    mgpu.launch(basic(mgpu, "copy_words"), 1, NULL, &[&(second + 4996), &first]);
    write(pages, 0, 77);
    mgpu.unregister(first);
    step(mgpu, second + 4996, 1, 1, NULL);
    mgpu.sync(NULL);
    assert_eq!([read(pages, 0), read(first, 0), read(second, 1249)], [77, 5, 16]);
}

fn overlapping_ranges_are_one_memory(mgpu: &Mgpu) {
    let page = host_pages(1);
    mgpu.register(page, 16);
    step(mgpu, page, 4, 1, NULL);
    mgpu.register(page + 8, 16);
    mgpu.register(page, 4);
    step(mgpu, page + 8, 4, 2, NULL);
    step(mgpu, page, 4, 0, NULL);
    // The newest registration from this address goes, and the older one stays.
    mgpu.unregister(page);
    step(mgpu, page, 2, 1, NULL);
    mgpu.sync(NULL);
    assert_eq!(words(page, 6), [10, 10, 15, 15, 2, 2]);
}

fn constant(mgpu: &Mgpu) -> usize {
    let page = host_pages(1);
    write(page, 0, 42);
    protect(page, 1, libc::PROT_READ);
    mgpu.register(page, 64);
    page
}

fn a_read_only_constant(mgpu: &Mgpu) {
    let (constant, result) = (constant(mgpu), registered_page(mgpu));
    mgpu.launch(basic(mgpu, "copy_words"), 1, NULL, &[&result, &constant]);
    let copy = mgpu.alloc(4, NULL, 0);
    mgpu.copy(copy, constant, 4, NULL);
    mgpu.unregister(constant);
    assert_eq!([read(result, 0), mgpu.download(copy, 1, NULL)[0]], [42, 42]);
}

fn unregistering_waits(mgpu: &Mgpu) {
    let page = registered_page(mgpu);
    store_slowly(mgpu, page, 5, mgpu.stream());
    mgpu.unregister(page);
    assert_eq!(read(page, 0), 5);
}

fn two_streams_and_the_host_write_different_parts(mgpu: &Mgpu) {
    let (page, streams) = (registered_page(mgpu), [mgpu.stream(), mgpu.stream()]);
    let scratch = shared_words(mgpu, 4);
    // The three parts are bytes of one word.
    for (offset, stream) in (0i64..).zip(streams) {
        let own = scratch + 8 * offset as usize;
        mgpu.launch(
            basic(mgpu, "store_slowly"),
            1,
            stream,
            &[&own, &0u32, &(SLOW_ROUNDS << offset)],
        );
        mgpu.launch(basic(mgpu, "store_byte"), 1, stream, &[&page, &offset, &(offset as u8 + 1)]);
    }
    for (value, stream) in (3..).zip(streams) {
        // SAFETY: the byte lies in the page, and no kernel writes it.
        unsafe { ((page + 2) as *mut u8).write_volatile(value) };
        mgpu.sync(stream);
    }
    assert_eq!(read(page, 0), 0x04_02_01);
}

fn copies_and_fills(mgpu: &Mgpu) {
    let (pages, block) = (host_pages(3), mgpu.alloc(3 * 4096, NULL, 0));
    let middle = pages + 4096;
    mgpu.register(middle, 4096);
    store_slowly(mgpu, middle, 5, NULL);
    // Runs into and out of the registered range.
    mgpu.copy(block, pages, 3 * 4096, NULL);
    step(mgpu, block, 3 * 1024, 1, NULL);
    store_slowly(mgpu, middle + 8, 99, NULL);
    mgpu.copy(pages, block, 3 * 4096, NULL);
    assert_eq!([0, 1024, 1026, 3071].map(|index| read(pages, index)), [1, 16, 1, 1]);

    store_slowly(mgpu, middle, 99, NULL);
    mgpu.fill32(middle, 2, 2, NULL);
    mgpu.fill16(middle + 8, 3, 1, NULL);
    mgpu.copy(middle + 12, middle, 4, NULL);
    step(mgpu, middle, 4, 1, NULL);
    mgpu.sync(NULL);
    assert_eq!(words(middle, 4), [7, 7, 10, 7]);
}

fn our_own_blocks_can_be_registered(mgpu: &Mgpu) {
    let block = shared_words(mgpu, 2);
    mgpu.register(block, 8);
    store_slowly(mgpu, block, 5, NULL);
    mgpu.unregister(block);
    assert_eq!(read(block, 0), 5);
}

fn the_device_memref_is_the_host_s(mgpu: &Mgpu) {
    let page = registered_page(mgpu);
    for get in [Mgpu::device_floats, Mgpu::device_integers] {
        let fields = get(mgpu, page - 16, page, 2, 8, 1).0;
        assert_eq!(fields, [page, page, 2, 8, 1]);
        step(mgpu, fields[1], 1, 1, NULL);
    }
    mgpu.sync(NULL);
    assert_eq!(read(page, 0), 4);
}

fn threads_register_within_one_page(mgpu: &Mgpu) {
    let page = host_pages(1);
    std::thread::scope(|scope| {
        for cell in (0..4).map(|index| page + 4 * index) {
            scope.spawn(move || {
                for round in 0..25 {
                    write(cell, 0, round);
                    mgpu.register(cell, 4);
                    step(mgpu, cell, 1, 1, mgpu.stream());
                    mgpu.unregister(cell);
                    assert_eq!(read(cell, 0), round * 3 + 1);
                }
            });
        }
    });
}

fn one_mirror_serves_all_devices(mgpu: &Mgpu) {
    let (page, first) = (registered_page(mgpu), mgpu.stream());
    store_slowly(mgpu, page, 5, first);
    mgpu.set_default_device(1);
    mgpu.wait_event(NULL, first);
    step(mgpu, page, 1, 1, NULL);
    mgpu.sync(NULL);
    assert_eq!(read(page, 0), 16);
}
