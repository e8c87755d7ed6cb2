use super::{Mechanism, Rig, SPIRV};
use crate::backend::DeviceIndex;

const MIB: usize = 1 << 20;

#[test]
fn a_block_is_not_reused_under_another_stream_s_work() {
    let rig = Rig::new(Mechanism::Mirror);
    let (user, other) = (rig.stream(), rig.stream());
    let block = rig.alloc(256, user);
    rig.step(block, 1, 1, user).unwrap();
    rig.allocator.free(block).unwrap();
    assert!((0..20).all(|_| rig.alloc(256, other) != block));
    rig.synchronize(user).unwrap();
    assert_eq!(rig.alloc(256, other), block);
}

#[test]
fn a_stream_that_runs_ahead_reuses_its_own_blocks_without_a_wait() {
    for (bytes, rounds, most) in [(16 * MIB, 100, 80 * MIB), (64, 5000, 2048 * 64)] {
        let rig = Rig::new(Mechanism::Mirror);
        let stream = rig.stream();
        rig.close_gate(stream);
        for _ in 0..rounds {
            let block = rig.alloc(bytes, stream);
            rig.step(block, 1, 1, stream).unwrap();
            rig.allocator.free(block).unwrap();
        }
        assert!(rig.fake.machine().peak_bytes <= most, "{}", rig.fake.machine().peak_bytes);
    }
}

#[test]
fn a_block_that_is_reused_early_is_still_fit_for_any_stream() {
    for use_it in [
        (|rig, block, stream| rig.write(block, &[2], stream)) as fn(&Rig, _, _) -> _,
        // SAFETY: the block is ours.
        |rig, block, stream| unsafe { rig.transfers.fill(block, &[2, 0, 0, 0], 1, stream) },
        |rig, block, stream| rig.step(block, 1, u32::MAX - 300, stream),
        |rig, block, stream| rig.chase(block, u32::MAX - 300, stream),
    ] {
        let rig = Rig::new(Mechanism::Mirror);
        let (first, second) = (rig.stream(), rig.stream());
        let old = rig.alloc(64 * MIB, first);
        rig.step(old, 1, 101, first).unwrap();
        rig.allocator.free(old).unwrap();
        let new = rig.alloc(64 * MIB, first);
        assert_eq!(new, old);
        use_it(&rig, new, second).unwrap();
        rig.synchronize(second).unwrap();
        assert_eq!(rig.read(new, 1, first).unwrap(), [2]);
    }
}

#[test]
fn blocks_that_cannot_be_reused_early_brake_the_program() {
    for shared in [false, true] {
        let rig = Rig::new(Mechanism::Mirror);
        rig.fake.machine().polls_run_work = true;
        let streams = [rig.stream(), rig.stream()];
        streams.into_iter().for_each(|stream| rig.close_gate(stream));
        let fake = rig.fake.clone();
        let opener = std::thread::spawn(move || {
            // The program has run as far ahead as it may, and then keeps asking.
            while fake.machine().peak_bytes < 96 * MIB {}
            let calls = fake.calls();
            while fake.calls() < calls + 200 {}
            fake.machine().gates_are_open = true;
        });
        for round in 0..100 {
            let block = rig.allocator.allocate(streams[round % 2], 16 * MIB, shared).unwrap();
            rig.step(block, 1, 1, streams[round % 2]).unwrap();
            rig.allocator.free(block).unwrap();
        }
        opener.join().unwrap();
        assert!(rig.fake.machine().peak_bytes < 200 * MIB, "{}", rig.fake.machine().peak_bytes);
    }
}

#[test]
fn the_brake_lets_go_of_a_program_whose_kernel_waits_for_it() {
    let rig = Rig::new(Mechanism::Mirror);
    let stream = rig.stream();
    rig.close_gate(stream);
    rig.allocator.free(rig.alloc(64 * MIB, stream)).unwrap();
    let blocks: Vec<_> = (0..36).map(|_| rig.alloc(MIB, rig.stream())).collect();
    assert_eq!(rig.fake.machine().peak_bytes, (64 + blocks.len()) * MIB);
}

#[test]
fn a_pointer_is_no_longer_known_once_its_block_is_freed() {
    let rig = Rig::new(Mechanism::Mirror);
    let stream = rig.stream();
    let block = rig.alloc(256, stream);
    let pointers = [block, block + 128];
    pointers.iter().for_each(|&pointer| rig.step(pointer, 1, 1, stream).unwrap());
    let elsewhere = rig.scheduler.create_stream(DeviceIndex(1));
    assert!(rig.step(block, 1, 1, elsewhere).unwrap_err().to_string().contains("cannot reach"));
    rig.allocator.free(block).unwrap();
    for pointer in pointers {
        assert!(
            rig.step(pointer, 1, 1, stream).unwrap_err().to_string().contains("has been freed")
        );
    }
}

#[test]
fn unloaded_modules_are_bounded_in_bytes_and_the_newest_stay_built() {
    let rig = Rig::new(Mechanism::Mirror);
    let cycle = |number: u32| {
        // The generator's number in the header, which changes nothing else.
        let content = [&SPIRV[..8], &number.to_le_bytes(), &SPIRV[12..]].concat();
        let module = rig.programs.modules.load(&content).unwrap();
        rig.programs.get_function(module, c"step", DeviceIndex::FIRST).unwrap();
        rig.programs.retire(rig.programs.modules.unload(module).unwrap()).unwrap();
    };
    (1..900).for_each(cycle);
    let each = rig.devices.info(DeviceIndex::FIRST).quirks.bytes_per_program;
    assert!(rig.fake.machine().live_programs * each <= 128 * MIB);
    let calls = rig.fake.calls();
    (600..900).for_each(cycle);
    assert_eq!(rig.fake.calls(), calls);
}
