//! Fails each call of the back end in turn, and carries on.

use std::cell::Cell;

use super::{MECHANISMS, Mechanism, Rig, pages, set_word, words};
use crate::backend::{Address, DeviceIndex};
use crate::config::Settings;
use crate::error::{Error, ErrorKind, Result};

type Step<'a> = &'a mut dyn FnMut() -> Result<()>;

/// Uses every owner. `again` is given each step, and runs it until it succeeds; so each step must
/// do nothing twice when it is repeated after a failure.
fn workload(rig: &Rig, mechanism: Mechanism, again: &dyn Fn(Step)) {
    let (first, second, event) = (rig.stream(), rig.stream(), rig.scheduler.create_event());
    let remote = rig.scheduler.create_stream(DeviceIndex(1));
    let alloc = |stream, bytes| {
        let mut block = Address::NULL;
        again(&mut || rig.allocator.allocate(stream, bytes, false).map(|it| block = it));
        block
    };
    let read = |from, count, stream| {
        let mut values = Vec::new();
        again(&mut || rig.read(from, count, stream).map(|it| values = it));
        values
    };
    // The checker's look at the guards comes after the launch, and may fail alone.
    let step = |values, amount, stream| {
        let before = read(values, 1, stream);
        let mut is_first = true;
        again(&mut || match std::mem::take(&mut is_first) || read(values, 1, stream) == before {
            true => rig.step(values, 1, amount, stream),
            false => Ok(()),
        });
    };

    let many = vec![1; (1 << 18) + 1];
    let (block, far) = (alloc(first, 4 * many.len()), alloc(remote, 8));
    again(&mut || rig.write(block, &many, first));
    // SAFETY: the range lies in the block.
    again(&mut || unsafe { rig.transfers.fill(block + 4, &[5, 0, 0, 0], 17, first) });
    step(block, 1, first);
    again(&mut || rig.scheduler.record(event, first));
    again(&mut || rig.scheduler.stream_wait(second, event));
    // SAFETY: both blocks have two words.
    again(&mut || unsafe { rig.transfers.copy(far, block, 8, second) });
    step(far + 4, 2, remote);
    assert_eq!(read(far, 2, remote), [4, 17]);
    assert_eq!(read(block, many.len(), second)[17..19], [5, 1]);

    let page = pages(1);
    set_word(page, 2);
    again(&mut || rig.register(page, 4));
    step(page, 1, first);
    again(&mut || rig.register(page + 4, 4));
    step(page + 4, 3, second);
    again(&mut || rig.synchronize(second));
    if mechanism == Mechanism::SystemUsm && rig.checker.is_none() {
        again(&mut || rig.chase(page + 8, 0, first));
    }
    step(page + 4, 1, remote);
    // A free holds even if it fails.
    let mut unfreed = Some(block);
    again(&mut || unfreed.take().map_or(Ok(()), |block| rig.allocator.free(block)));
    assert!(rig.allocator.room(block).is_none());
    again(&mut || rig.registry.unregister(page + 4, None));
    again(&mut || rig.registry.unregister(page, None));
    assert_eq!(words(page, 2), [7, 10]);
    again(&mut || rig.synchronize_event(event));
    again(&mut || rig.allocator.reclaim().map(drop));
}

#[test]
fn after_any_failed_call_the_same_call_and_all_later_ones_work() {
    let errors = [Error::driver("planted"), Error::out_of_memory("planted")];
    for (mechanism, check) in MECHANISMS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let rig = || Rig::with(mechanism, Settings { check, ..Settings::unset() }, 8);
        let clean = rig();
        workload(&clean, mechanism, &|step| step().unwrap());
        let (calls, reported) = (clean.fake.calls(), Cell::new(0));
        for (call, planted) in (0..calls).flat_map(|call| errors.iter().map(move |it| (call, it))) {
            let rig = rig();
            rig.fake.fail_call(call, planted.clone());
            workload(&rig, mechanism, &|step| {
                let Err(error) = step() else { return };
                assert!(error.to_string().contains("planted"), "call {call}: {error}");
                assert_eq!(error.kind(), planted.kind());
                reported.set(reported.get() + 1);
                step().unwrap_or_else(|error| panic!("{mechanism:?}, after call {call}: {error}"));
            });
            // And all of it once more, on whatever the failure has left.
            workload(&rig, mechanism, &|step| step().or_else(|_| step()).unwrap());
        }
        assert!(calls > 50 && reported.get() > calls / 2, "{} of {calls}", reported.get());
    }
}

#[test]
fn a_failed_copy_never_writes_to_host_memory_later() {
    for call in 0.. {
        let rig = Rig::new(Mechanism::SystemUsm);
        let (stream, page) = (rig.stream(), pages(1));
        let block = rig.alloc(4, stream);
        rig.write(block, &[9], stream).unwrap();
        rig.fake.fail_call(rig.fake.calls() + call, Error::driver("planted"));
        // SAFETY: both sides have a word.
        if unsafe { rig.transfers.copy(page, block, 4, stream) }.is_ok() {
            return assert!(call >= 2 && words(page, 1) == [9]);
        }
        rig.synchronize(stream).unwrap();
        assert_eq!(words(page, 1), [0]);
    }
}

#[test]
fn refusals_have_their_kinds_and_change_nothing() {
    let rig = Rig::new(Mechanism::Mirror);
    let (stream, page) = (rig.stream(), pages(1));
    let block = rig.alloc(4, stream);
    let refusals = [
        (rig.allocator.free(block + 1), ErrorKind::InvalidArgument),
        (rig.allocator.allocate(stream, 1 << 40, false).map(drop), ErrorKind::OutOfMemory),
        (rig.step(page, 1, 1, stream), ErrorKind::InvalidArgument),
        (rig.step(block, usize::MAX, 1, stream), ErrorKind::InvalidArgument),
        (rig.launch(c"step", 1, stream, &[]), ErrorKind::InvalidArgument),
        (rig.register(Address(8), 8), ErrorKind::InvalidArgument),
        (rig.registry.unregister(page, None), ErrorKind::InvalidArgument),
        (rig.programs.modules.load(b"no module").map(drop), ErrorKind::InvalidModule),
    ];
    refusals.into_iter().for_each(|(outcome, kind)| assert_eq!(outcome.unwrap_err().kind(), kind));
    rig.step(block, 1, 4, stream).unwrap();
    assert_eq!(rig.read(block, 1, stream).unwrap(), [4]);
}
