use crate::case;
use crate::fixtures::{Gate, gated, read, shared_words, step, store_slowly};
use crate::support::{Case, Mgpu, NULL};

pub fn cases() -> Vec<Case> {
    vec![
        case!(a_host_wait_covers_the_work_before_the_record),
        case!(a_stream_wait_orders_two_streams),
        case!(a_wait_sees_the_latest_record),
        gated(case!(a_wait_ignores_later_records_and_later_work)),
        case!(a_never_recorded_event_is_complete),
        case!(waiting_twice_is_fine),
        case!(destroying_leaves_pending_waits_intact),
        gated(case!(a_stream_wait_does_not_block_the_host)),
        case!(a_stream_is_accepted_wherever_an_event_is),
        case!(an_event_is_accepted_as_a_stream),
        case!(a_long_chain_of_waits_keeps_its_order),
    ]
}

fn a_host_wait_covers_the_work_before_the_record(mgpu: &Mgpu) {
    let (cell, stream, event) = (shared_words(mgpu, 2), mgpu.stream(), mgpu.event());
    store_slowly(mgpu, cell, 5, stream);
    mgpu.record(event, stream);
    mgpu.sync_event(event);
    assert_eq!(read(cell, 0), 5);
}

fn a_stream_wait_orders_two_streams(mgpu: &Mgpu) {
    let (cell, first, second) = (shared_words(mgpu, 2), mgpu.stream(), mgpu.stream());
    let event = mgpu.event();
    store_slowly(mgpu, cell, 5, first);
    mgpu.record(event, first);
    mgpu.wait_event(second, event);
    step(mgpu, cell, 1, 1, second);
    mgpu.sync(second);
    assert_eq!(read(cell, 0), 16);
}

fn a_wait_sees_the_latest_record(mgpu: &Mgpu) {
    let (cell, idle, busy) = (shared_words(mgpu, 2), mgpu.stream(), mgpu.stream());
    let event = mgpu.event();
    mgpu.record(event, idle);
    store_slowly(mgpu, cell, 5, busy);
    mgpu.record(event, busy);
    mgpu.sync_event(event);
    assert_eq!(read(cell, 0), 5);
}

fn a_wait_ignores_later_records_and_later_work(mgpu: &Mgpu) {
    let (cell, source, waiter) = (shared_words(mgpu, 2), mgpu.stream(), mgpu.stream());
    let (reused, kept) = (mgpu.event(), mgpu.event());
    store_slowly(mgpu, cell, 5, source);
    mgpu.record(reused, source);
    mgpu.record(kept, source);
    mgpu.wait_event(waiter, reused);
    let gate = Gate::close(mgpu, source);
    mgpu.record(reused, source);
    mgpu.sync_event(kept);
    gate.wait_until_running();
    mgpu.sync(waiter);
    assert_eq!(read(cell, 0), 5);
    gate.open();
}

fn a_never_recorded_event_is_complete(mgpu: &Mgpu) {
    let (cell, stream, event) = (shared_words(mgpu, 1), mgpu.stream(), mgpu.event());
    mgpu.sync_event(event);
    mgpu.wait_event(stream, event);
    step(mgpu, cell, 1, 4, stream);
    mgpu.sync(stream);
    assert_eq!(read(cell, 0), 4);
}

fn waiting_twice_is_fine(mgpu: &Mgpu) {
    let (cell, stream, event) = (shared_words(mgpu, 2), mgpu.stream(), mgpu.event());
    store_slowly(mgpu, cell, 5, stream);
    mgpu.record(event, stream);
    for _ in 0..2 {
        mgpu.wait_event(NULL, event);
    }
    for _ in 0..2 {
        mgpu.sync_event(event);
    }
    assert_eq!(mgpu.download::<u32>(cell, 1, NULL), [5]);
}

fn destroying_leaves_pending_waits_intact(mgpu: &Mgpu) {
    let (cell, first, second) = (shared_words(mgpu, 2), mgpu.stream(), mgpu.stream());
    let event = mgpu.event();
    store_slowly(mgpu, cell, 5, first);
    mgpu.record(event, first);
    mgpu.wait_event(second, event);
    mgpu.destroy_event(event);
    // These would reuse the driver's event, had it been released.
    for _ in 0..100 {
        let other = mgpu.event();
        mgpu.record(other, second);
        mgpu.destroy_event(other);
    }
    step(mgpu, cell, 1, 1, second);
    mgpu.sync(second);
    assert_eq!(read(cell, 0), 16);
}

fn a_stream_wait_does_not_block_the_host(mgpu: &Mgpu) {
    let (cell, first, second) = (shared_words(mgpu, 1), mgpu.stream(), mgpu.stream());
    let (gate, event) = (Gate::close(mgpu, first), mgpu.event());
    mgpu.record(event, first);
    mgpu.wait_event(second, event);
    step(mgpu, cell, 1, 4, second);
    assert_eq!(read(cell, 0), 0);
    gate.open();
    mgpu.sync(second);
    assert_eq!(read(cell, 0), 4);
}

fn a_stream_is_accepted_wherever_an_event_is(mgpu: &Mgpu) {
    let cell = shared_words(mgpu, 2);
    let [first, second, third] = [(); 3].map(|()| mgpu.stream());
    store_slowly(mgpu, cell, 5, first);
    mgpu.wait_event(second, first);
    mgpu.destroy_event(first);
    step(mgpu, cell, 1, 1, second);
    mgpu.record(third, second);
    mgpu.sync_event(third);
    mgpu.destroy_event(third);
    assert_eq!(read(cell, 0), 16);
}

fn an_event_is_accepted_as_a_stream(mgpu: &Mgpu) {
    let (cell, stream, event) = (shared_words(mgpu, 2), mgpu.stream(), mgpu.event());
    store_slowly(mgpu, cell, 5, stream);
    mgpu.record(event, stream);
    step(mgpu, cell, 1, 1, event);
    mgpu.sync_event(event);
    assert_eq!(read(cell, 0), 16);
}

fn a_long_chain_of_waits_keeps_its_order(mgpu: &Mgpu) {
    let (cell, mut stream, mut expected) = (shared_words(mgpu, 2), mgpu.stream(), 5u32);
    store_slowly(mgpu, cell, 5, stream);
    // As `gpu.wait async [token]` is lowered: the old stream is never destroyed.
    for amount in 0..1000 {
        let (event, next) = (mgpu.event(), mgpu.stream());
        mgpu.record(event, stream);
        mgpu.wait_event(next, event);
        mgpu.destroy_event(event);
        stream = next;
        step(mgpu, cell, 1, amount, stream);
        expected = expected.wrapping_mul(3).wrapping_add(amount);
    }
    mgpu.sync(stream);
    assert_eq!(read(cell, 0), expected);
}
