//! What the warm path asks of the driver.

use std::thread;

use crate::case;
use crate::fixtures::{Gate, gated, read, shared_words, step};
use crate::support::{Case, Mgpu, NULL};
use crate::trace::{Calls, traced};

pub fn cases() -> Vec<Case> {
    vec![
        traced(case!(commands_carry_no_event)),
        traced(case!(a_warm_loop_creates_no_driver_object)),
        case!(threads_append_to_and_wait_on_one_list),
        gated(case!(a_long_wait_leaves_its_list_to_other_threads)),
    ]
}

fn commands_carry_no_event(mgpu: &Mgpu) {
    let (stream, block, copy) = (mgpu.stream(), mgpu.alloc(4, NULL, 0), mgpu.alloc(4, NULL, 0));
    step(mgpu, block, 1, 0, stream);
    let calls = Calls::during(|| {
        for round in 0..200 {
            mgpu.fill32(block, round, 1, stream);
            step(mgpu, block, 1, 1, stream);
            mgpu.copy(copy, block, 4, stream);
        }
    });
    let expected = [
        "zeCommandListAppendLaunchKernel",
        "zeCommandListAppendMemoryCopy",
        "zeCommandListAppendMemoryFill",
        "zeKernelSetArgumentValue",
        "zeKernelSetGroupSize",
    ];
    assert_eq!(calls.functions(), expected);
    assert_eq!(mgpu.download::<u32>(copy, 1, stream), [199 * 3 + 1]);
}

fn a_warm_loop_creates_no_driver_object(mgpu: &Mgpu) {
    let round = |number: u32| {
        let (first, second, event) = (mgpu.stream(), mgpu.stream(), mgpu.event());
        let block = mgpu.upload(&[number], first);
        step(mgpu, block, 1, 1, first);
        mgpu.record(event, first);
        mgpu.wait_event(second, event);
        mgpu.destroy_event(event);
        step(mgpu, block, 1, 0, second);
        assert_eq!(mgpu.download::<u32>(block, 1, second), [number * 9 + 3]);
        mgpu.free(block, second);
        mgpu.destroy_stream(second);
    };
    (0..100).for_each(round);
    let calls = Calls::during(|| (0..200).for_each(round));
    for function in calls.functions() {
        let makes_or_ends = ["Create", "Destroy", "MemAlloc", "MemFree"];
        assert!(!makes_or_ends.iter().any(|verb| function.contains(verb)), "{calls:?}");
    }
}

fn threads_append_to_and_wait_on_one_list(mgpu: &Mgpu) {
    let stream = mgpu.stream();
    let work = || {
        let cell = shared_words(mgpu, 1);
        for round in 0..100 {
            mgpu.fill32(cell, round, 1, stream);
            step(mgpu, cell, 1, 1, stream);
            mgpu.sync(stream);
            assert_eq!(read(cell, 0), round * 3 + 1);
        }
    };
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
}

fn a_long_wait_leaves_its_list_to_other_threads(mgpu: &Mgpu) {
    let (stream, cell) = (mgpu.stream(), shared_words(mgpu, 1));
    let gate = Gate::close(mgpu, stream);
    thread::scope(|scope| {
        scope.spawn(|| mgpu.sync(stream));
        // The strict driver starts the kernel only once the other thread waits.
        gate.wait_until_running();
        step(mgpu, cell, 1, 5, stream);
        gate.open();
    });
    mgpu.sync(stream);
    assert_eq!(read(cell, 0), 5);
}
