use std::thread;
use std::time::Duration;

use crate::case;
use crate::fixtures::{
    Gate, SPINS, basic, gated, queues_of, read, resident_bytes, shared_words, step, store_slowly,
    traced,
};
use crate::support::{Case, Handle, Mgpu, NULL, Target};

pub fn cases() -> Vec<Case> {
    let meeting = |name: &str, wait: fn(&Mgpu, [Handle; 2])| {
        let case = Case::new("two_kernels_wait_for_each_other", move |mgpu| meet(mgpu, wait));
        case.suffixed(name).only(Target::is_cpu)
    };
    vec![
        case!(work_runs_in_order),
        case!(null_is_one_ordinary_stream),
        gated(case!(null_waits_for_no_other_stream)),
        gated(case!(busy_streams_have_queues_of_their_own))
            .judge(|child| assert_eq!(queues_of(&traced(child), "step"), 40)),
        gated(case!(past_the_cap_streams_share_and_stay_in_order)),
        case!(finished_work_is_not_busy)
            .env("STRICT_POLLS", "0")
            .judge(|child| assert!(queues_of(&traced(child), "step") <= 16)),
        case!(a_destroyed_stream_still_works),
        case!(leaked_streams_cost_nothing),
        case!(handles_cross_threads),
        gated(case!(a_blocked_thread_holds_no_lock)).only(Target::is_cpu),
        case!(a_stream_keeps_its_device).only(Target::is_strict),
        meeting("streams", |mgpu, streams| streams.into_iter().for_each(|it| mgpu.sync(it))),
        meeting("events", |mgpu, streams| {
            let events = streams.map(|stream| {
                let event = mgpu.event();
                mgpu.record(event, stream);
                // Work behind the event takes away the option of waiting for the whole queue.
                mgpu.launch(basic(mgpu, "nothing"), 1, stream, &[]);
                event
            });
            events.into_iter().for_each(|event| mgpu.sync_event(event));
        }),
        meeting("join", |mgpu, streams| {
            let joined = mgpu.stream();
            streams.into_iter().for_each(|stream| mgpu.wait_event(joined, stream));
            mgpu.sync(joined);
        }),
    ]
}

fn in_order(mgpu: &Mgpu, stream: Handle) {
    let (cell, copy) = (mgpu.alloc(8, stream, 0), mgpu.alloc(4, stream, 0));
    store_slowly(mgpu, cell, 5, stream);
    step(mgpu, cell, 1, 1, stream);
    mgpu.copy(copy, cell, 4, stream);
    mgpu.fill32(cell, 2, 1, stream);
    step(mgpu, copy, 1, 2, stream);
    assert_eq!(mgpu.download::<u32>(copy, 1, stream), [50]);
    assert_eq!(mgpu.download::<u32>(cell, 1, stream), [2]);
}

fn work_runs_in_order(mgpu: &Mgpu) {
    in_order(mgpu, mgpu.stream());
}

fn null_is_one_ordinary_stream(mgpu: &Mgpu) {
    in_order(mgpu, NULL);
    let cell = shared_words(mgpu, 2);
    thread::scope(|scope| drop(scope.spawn(|| store_slowly(mgpu, cell, 9, NULL))));
    mgpu.destroy_stream(NULL);
    mgpu.sync(NULL);
    assert_eq!(read(cell, 0), 9);
}

fn null_waits_for_no_other_stream(mgpu: &Mgpu) {
    let (cell, gate) = (shared_words(mgpu, 1), Gate::close(mgpu, mgpu.stream()));
    gate.wait_until_running();
    step(mgpu, cell, 1, 4, NULL);
    mgpu.sync(NULL);
    assert_eq!(read(cell, 0), 4);
    gate.open();
}

/// Keeps `count` streams busy behind one gate, each with `rounds` steps on a word of its own.
fn many_busy_streams(mgpu: &Mgpu, count: usize, rounds: u32) {
    let (cells, source) = (shared_words(mgpu, count), mgpu.stream());
    let gate = Gate::close(mgpu, source);
    let streams: Vec<_> = (0..count).map(|_| mgpu.stream()).collect();
    streams.iter().for_each(|&stream| mgpu.wait_event(stream, source));
    for amount in 1..=rounds {
        for (index, &stream) in streams.iter().enumerate() {
            step(mgpu, cells + 4 * index, 1, amount, stream);
        }
    }
    gate.open();
    let expected = (1..=rounds).fold(0, |value, amount| value * 3 + amount);
    for (index, &stream) in streams.iter().enumerate().rev() {
        mgpu.sync(stream);
        assert_eq!(read(cells, index), expected);
    }
}

fn busy_streams_have_queues_of_their_own(mgpu: &Mgpu) {
    many_busy_streams(mgpu, 40, 1);
}

fn past_the_cap_streams_share_and_stay_in_order(mgpu: &Mgpu) {
    many_busy_streams(mgpu, 400, 3);
}

fn finished_work_is_not_busy(mgpu: &Mgpu) {
    let cells = shared_words(mgpu, 64);
    for index in 0..64 {
        step(mgpu, cells + 4 * index, 1, 1, mgpu.stream());
        // Nobody waits through the library.
        for _ in 0..20 {
            thread::sleep(Duration::from_millis(1));
            if read(cells, index) == 1 {
                break;
            }
        }
    }
}

fn a_destroyed_stream_still_works(mgpu: &Mgpu) {
    let (cell, stream) = (shared_words(mgpu, 2), mgpu.stream());
    store_slowly(mgpu, cell, 5, stream);
    mgpu.destroy_stream(stream);
    step(mgpu, cell, 1, 1, stream);
    mgpu.sync(stream);
    mgpu.destroy_stream(stream);
    assert_eq!(read(cell, 0), 16);
}

fn leaked_streams_cost_nothing(mgpu: &Mgpu) {
    let first = mgpu.stream();
    let before = resident_bytes();
    let last = (0..1_000_000).fold(first, |_, _| mgpu.stream());
    assert!(resident_bytes().saturating_sub(before) < 1 << 20);
    in_order(mgpu, first);
    in_order(mgpu, last);
}

fn handles_cross_threads(mgpu: &Mgpu) {
    let cells = shared_words(mgpu, 8);
    let events = thread::scope(|scope| {
        let workers = [0, 1, 2, 3, 4, 5, 6, 7].map(|index| {
            scope.spawn(move || {
                let (stream, event) = (mgpu.stream(), mgpu.event());
                (0..3).for_each(|_| step(mgpu, cells + 4 * index, 1, index as u32, stream));
                mgpu.record(event, stream);
                mgpu.destroy_stream(stream);
                event
            })
        });
        workers.map(|worker| worker.join().unwrap())
    });
    for (index, event) in events.into_iter().enumerate() {
        mgpu.sync_event(event);
        assert_eq!(read(cells, index), 13 * index as u32);
    }
}

fn a_blocked_thread_holds_no_lock(mgpu: &Mgpu) {
    let (blocked, event) = (mgpu.stream(), mgpu.event());
    let (cell, gate) = (shared_words(mgpu, 1), Gate::close(mgpu, blocked));
    mgpu.record(event, blocked);
    gate.wait_until_running();
    thread::scope(|scope| {
        scope.spawn(|| mgpu.sync(blocked));
        thread::sleep(Duration::from_millis(100));
        step(mgpu, cell, 1, 4, blocked);
        mgpu.record(event, blocked);
        mgpu.free(mgpu.alloc(64, blocked, 0), blocked);
        mgpu.wait_event(mgpu.stream(), event);
        gate.open();
    });
    mgpu.sync_event(event);
    assert_eq!(read(cell, 0), 4);
}

/// The strict driver's devices cannot reach each other's memory.
fn a_stream_keeps_its_device(mgpu: &Mgpu) {
    mgpu.set_default_device(1);
    let (stream, block) = (mgpu.stream(), mgpu.upload(&[2u32], NULL));
    mgpu.set_default_device(0);
    step(mgpu, block, 1, 1, stream);
    assert_eq!(mgpu.download::<u32>(block, 1, stream), [7]);
}

fn meet(mgpu: &Mgpu, wait: fn(&Mgpu, [Handle; 2])) {
    let (flags, streams) = (shared_words(mgpu, 4), [mgpu.stream(), mgpu.stream()]);
    for (mine, stream) in (0i32..).zip(streams) {
        mgpu.launch(basic(mgpu, "meet"), 1, stream, &[&flags, &mine, &(1 - mine), &SPINS]);
    }
    wait(mgpu, streams);
    assert_eq!([read(flags, 2), read(flags, 3)], [1, 1]);
}
