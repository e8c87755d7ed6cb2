use super::{MECHANISMS, Mechanism, Rig, pages, set_word, words};
use crate::backend::{Address, DeviceIndex};
use crate::error::ErrorKind;

fn protect(address: Address, count: usize, access: i32) {
    // SAFETY: the pages are the test's own.
    let status = unsafe { libc::mprotect(address.pointer(), count * 4096, access) };
    assert_eq!(status, 0);
}

/// Unlike unmapped pages, these cannot be given to another test.
fn give_up(address: Address, count: usize) {
    protect(address, count, libc::PROT_NONE);
}

#[test]
fn random_ranges_and_kernels_agree_with_the_host() {
    const WORDS: usize = 4096;
    for (seed, mechanism) in (0..60).zip(MECHANISMS.into_iter().cycle()) {
        let (rig, mut random) = (Rig::new(mechanism), fastrand::Rng::with_seed(seed));
        let (memory, mut expected) = (pages(WORDS / 1024), vec![0u32; WORDS]);
        let (mut ranges, mut stream) = (Vec::<std::ops::Range<usize>>::new(), rig.stream());
        for amount in 0..300 {
            let is_covered = |word: usize| ranges.iter().any(|range| range.contains(&word));
            match random.u8(..10) {
                0..3 => {
                    // Coarse bounds, so that ranges often touch.
                    let start = 64 * random.usize(..WORDS / 64);
                    let range = start..WORDS.min(start + 64 * random.usize(1..8));
                    rig.register(memory + 4 * start, 4 * range.len()).unwrap();
                    ranges.push(range);
                }
                3..5 if !ranges.is_empty() => {
                    let range = ranges.swap_remove(random.usize(..ranges.len()));
                    let start = memory + 4 * range.start;
                    rig.registry.unregister(start, Some(4 * range.len())).unwrap();
                    assert_eq!(words(start, range.len()), expected[range], "{seed}");
                }
                5 => {
                    rig.synchronize(stream).unwrap();
                    assert_eq!(words(memory, WORDS), expected, "{seed}");
                    let word = random.usize(..WORDS);
                    expected[word] = amount;
                    set_word(memory + 4 * word, amount);
                    stream =
                        rig.scheduler.create_stream(DeviceIndex(usize::from(random.u8(..4) == 0)));
                }
                _ if !ranges.is_empty() => {
                    let range = ranges[random.usize(..ranges.len())].clone();
                    let first = random.usize(range);
                    let count = (first..WORDS).take_while(|&word| is_covered(word)).count();
                    rig.step(memory + 4 * first, count, amount, stream).unwrap();
                    for word in &mut expected[first..][..count] {
                        *word = word.wrapping_mul(3).wrapping_add(amount);
                    }
                }
                _ => {}
            }
        }
        for range in ranges {
            rig.registry.unregister(memory + 4 * range.start, Some(4 * range.len())).unwrap();
        }
        assert_eq!(words(memory, WORDS), expected, "{seed}");
        assert_eq!(rig.fake.machine().held_bytes(), 0);
    }
}

#[test]
fn rows_that_share_pages_cost_the_driver_what_they_use() {
    const ROWS: usize = 3000;
    let (rig, memory) = (Rig::new(Mechanism::Mapping), pages(ROWS / 4 + 1));
    let rows = || (0..ROWS).map(|row| memory + 1024 * row + 16);
    for row in rows() {
        rig.register(row, 1008).unwrap();
        let stream = rig.stream();
        rig.step(row, 252, 1, stream).unwrap();
        rig.synchronize(stream).unwrap();
    }
    rows().for_each(|row| rig.registry.unregister(row, None).unwrap());
    assert!(rows().all(|row| words(row, 252) == [1; 252]));
    assert!(rig.fake.machine().bytes_ever_mapped < ROWS * (64 << 10));
}

#[test]
fn unregistering_waits_for_the_range_s_work_and_no_other() {
    for mechanism in MECHANISMS {
        let (rig, [ours, theirs]) = (Rig::new(mechanism), [pages(1), pages(1)]);
        let (stream, other) = (rig.stream(), rig.stream());
        [ours, theirs].into_iter().for_each(|page| rig.register(page, 64).unwrap());
        rig.close_gate(other);
        rig.step(theirs, 1, 1, other).unwrap();
        rig.step(ours, 1, 5, stream).unwrap();
        rig.close_gate(stream);
        rig.registry.unregister(ours, None).unwrap();
        assert_eq!(words(ours, 1), [5]);
    }
}

#[test]
fn a_stored_pointer_reaches_any_range_and_is_waited_for() {
    for mechanism in [Mechanism::SystemUsm, Mechanism::Mapping] {
        let (rig, memory) = (Rig::new(mechanism), pages(3));
        let cells: Vec<_> = (0..100).map(|index| memory + 100 * index).collect();
        cells.iter().for_each(|&cell| rig.register(cell, 4).unwrap());
        for (amount, &cell) in (1..).zip(&cells) {
            rig.chase(cell, amount, rig.stream()).unwrap();
            rig.registry.unregister(cell, None).unwrap();
            assert_eq!(words(cell, 1), [amount]);
        }
    }
}

#[test]
fn an_upload_sees_what_an_earlier_kernel_wrote_to_its_source() {
    for mechanism in MECHANISMS {
        let (rig, page) = (Rig::new(mechanism), pages(1));
        let (writer, copier, event) = (rig.stream(), rig.stream(), rig.scheduler.create_event());
        let block = rig.alloc(4, copier);
        rig.register(page, 4).unwrap();
        rig.step(page, 1, 5, writer).unwrap();
        rig.scheduler.record(event, writer).unwrap();
        rig.scheduler.stream_wait(copier, event).unwrap();
        // SAFETY: both sides have a word.
        unsafe { rig.transfers.copy(block, page, 4, copier) }.unwrap();
        assert_eq!(rig.read(block, 1, copier).unwrap(), [5]);
    }
}

#[test]
fn a_freed_neighbour_does_no_harm() {
    for (mechanism, was_used) in MECHANISMS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (rig, memory) = (Rig::new(mechanism), pages(512));
        let stream = rig.stream();
        rig.register(memory, 64).unwrap();
        rig.register(memory + 64, 512 * 4096 - 64).unwrap();
        if was_used {
            rig.step(memory, 1, 0, stream).unwrap();
            rig.synchronize(stream).unwrap();
        }
        give_up(memory + 4096, 511);
        rig.step(memory, 16, 2, stream).unwrap();
        rig.synchronize(stream).unwrap();
        assert_eq!(words(memory, 16), [2; 16]);
        assert!(rig.fake.machine().held_bytes() < 2 * 4096, "{mechanism:?}");
        rig.registry.unregister(memory + 64, None).unwrap();
    }
}

#[test]
fn backings_of_forgotten_ranges_are_bounded_and_those_of_live_ones_stay() {
    const BYTES: usize = 8 << 20;
    for mechanism in [Mechanism::Mapping, Mechanism::Mirror] {
        let rig = Rig::new(mechanism);
        let buffers: Vec<_> = (0..12).map(|_| pages(BYTES / 4096 + 1)).collect();
        let use_each = || {
            for &buffer in &buffers {
                let stream = rig.stream();
                rig.step(buffer, 1, 1, stream).unwrap();
                rig.synchronize(stream).unwrap();
            }
        };
        buffers.iter().for_each(|&buffer| rig.register(buffer, BYTES).unwrap());
        use_each();
        assert!(rig.fake.machine().held_bytes() <= 5 * BYTES);
        (0..3).for_each(|_| use_each());
        assert!(rig.fake.machine().held_bytes() >= 12 * BYTES, "live ranges are still evicted");
        assert!(buffers.iter().all(|&buffer| words(buffer, 1) == [40]));
    }
}

#[test]
fn read_only_pages_are_mirrored_where_system_usm_faults_on_them() {
    let (rig, page) = (Rig::new(Mechanism::SystemUsm), pages(1));
    let stream = rig.stream();
    protect(page, 1, libc::PROT_READ);
    let refused = rig.step(page, 1, 0, stream).unwrap_err();
    assert!(refused.to_string().contains("unregistered read-only"), "{refused}");
    rig.register(page, 64).unwrap();
    rig.step(page, 1, 0, stream).unwrap();
    rig.synchronize(stream).unwrap();

    // A write is reported once, and undone.
    rig.step(page, 1, 7, stream).unwrap();
    assert_eq!(rig.synchronize(stream).unwrap_err().kind(), ErrorKind::MemoryFault);
    rig.step(page, 1, 0, stream).unwrap();
    rig.synchronize(stream).unwrap();
}

#[test]
fn the_second_device_gets_a_mirror_in_place_of_the_first_one_s_mapping() {
    let (rig, page) = (Rig::new(Mechanism::Mapping), pages(1));
    rig.register(page, 4).unwrap();
    for (device, mappings) in [(0, 1), (1, 0), (0, 0)] {
        let stream = rig.scheduler.create_stream(DeviceIndex(device));
        rig.step(page, 1, 1, stream).unwrap();
        rig.synchronize(stream).unwrap();
        assert_eq!(rig.fake.machine().mapping_count(), mappings);
    }
    assert_eq!(words(page, 1), [13]);
}

#[test]
fn a_first_launch_does_not_wait_for_a_kernel_on_a_range_in_its_page() {
    let (rig, page) = (Rig::new(Mechanism::Mapping), pages(1));
    let (busy, other) = (rig.stream(), rig.stream());
    [0, 64, 128].into_iter().for_each(|offset| rig.register(page + offset, 4).unwrap());
    rig.close_gate(busy);
    rig.step(page + 64, 1, 1, busy).unwrap();
    [0, 128].into_iter().for_each(|offset| rig.step(page + offset, 1, 2, other).unwrap());
    rig.synchronize(other).unwrap();
    assert_eq!([words(page, 1), words(page + 128, 1)], [[2], [2]]);
}

#[test]
fn a_mirrored_range_between_two_others_in_a_page_leaves_both_usable() {
    let (rig, page) = (Rig::new(Mechanism::Mapping), pages(1));
    [0, 64, 128].into_iter().for_each(|offset| rig.register(page + offset, 4).unwrap());
    rig.step(page + 64, 1, 1, rig.scheduler.create_stream(DeviceIndex(1))).unwrap();
    // It needs a backing for all three at once.
    let stream = rig.stream();
    rig.chase(page, 2, stream).unwrap();
    rig.step(page + 128, 1, 3, stream).unwrap();
    rig.synchronize(stream).unwrap();
    assert_eq!([words(page, 1), words(page + 128, 1)], [[2], [3]]);
}
