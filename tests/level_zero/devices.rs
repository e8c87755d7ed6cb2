//! Several devices in one process. The strict driver refuses any access to the other's memory.

use std::thread;

use crate::case;
use crate::fixtures::{Gate, basic, gated, host_pages, read, shared_words, step};
use crate::support::{Case, Handle, Mgpu, NULL};

pub fn cases() -> Vec<Case> {
    vec![
        case!(a_function_found_earlier_runs_on_each_device),
        case!(a_stream_keeps_its_device),
        case!(each_thread_chooses_its_device),
        case!(copies_cross_devices),
        case!(copies_cross_devices).suffixed("peers").env("STRICT_PEER_ACCESS", "1"),
        case!(a_stream_fills_and_reads_the_other_device),
        case!(event_waits_cross_devices),
        case!(event_waits_cross_devices).suffixed("mirror").env("STRICT_WITHOUT", "page-mapping"),
        gated(case!(a_wait_across_devices_does_not_block_the_host)),
        case!(a_free_waits_for_a_peer).env("STRICT_PEER_ACCESS", "1"),
        case!(a_kernel_uses_the_other_device).fails(&[
            "kernel `step`",
            "argument 0",
            "belongs to device 0",
        ]),
        case!(a_kernel_uses_the_other_device).suffixed("peers").env("STRICT_PEER_ACCESS", "1"),
        case!(a_third_device_is_chosen).fails(&["mgpuSetDefaultDevice"]),
    ]
}

fn stream_on(mgpu: &Mgpu, device: i32) -> Handle {
    mgpu.set_default_device(device);
    mgpu.stream()
}

fn a_function_found_earlier_runs_on_each_device(mgpu: &Mgpu) {
    let function = basic(mgpu, "step");
    for device in [1, 0, 1] {
        let stream = stream_on(mgpu, device);
        let block = mgpu.upload(&[1u32, 2], stream);
        mgpu.launch(function, 2, stream, &[&block, &device]);
        assert_eq!(mgpu.download::<i32>(block, 2, stream), [3 + device, 6 + device]);
    }
}

fn a_stream_keeps_its_device(mgpu: &Mgpu) {
    let stream = stream_on(mgpu, 1);
    let block = mgpu.upload(&[1u32], stream);
    mgpu.set_default_device(0);
    step(mgpu, block, 1, 1, stream);
    assert_eq!(mgpu.download::<u32>(block, 1, stream), [4]);
}

fn each_thread_chooses_its_device(mgpu: &Mgpu) {
    let work = |device| {
        mgpu.set_default_device(device);
        // Each fits only if the two threads really are on different devices.
        let block = mgpu.alloc(200 << 20, NULL, 0);
        for round in 0..20 {
            mgpu.fill32(block, round, 1, NULL);
            step(mgpu, block, 1, 1, NULL);
            assert_eq!(mgpu.download::<u32>(block, 1, NULL), [round * 3 + 1]);
        }
    };
    thread::scope(|scope| (0..2).for_each(|device| drop(scope.spawn(move || work(device)))));
}

fn copies_cross_devices(mgpu: &Mgpu) {
    // More than one piece of the staging buffer.
    let values: Vec<u32> = (0..5 << 20).collect();
    let (count, bytes) = (values.len(), size_of_val(&values[..]));
    let first = stream_on(mgpu, 0);
    let source = mgpu.upload(&values, first);
    let second = stream_on(mgpu, 1);
    for (stream, shared) in [(first, 0), (second, 0), (first, 1), (second, 1)] {
        let target = mgpu.alloc(bytes, second, shared);
        mgpu.copy(target, source, bytes, stream);
        assert!(mgpu.download::<u32>(target, count, stream) == values);
    }
    // The copy comes after the stream's earlier work.
    let target = mgpu.alloc(4, second, 0);
    step(mgpu, source, 1, 9, first);
    mgpu.copy(target, source, 4, first);
    assert_eq!(mgpu.download::<u32>(target, 1, first), [9]);
}

fn a_stream_fills_and_reads_the_other_device(mgpu: &Mgpu) {
    let block = mgpu.alloc(8, stream_on(mgpu, 0), 0);
    let other = stream_on(mgpu, 1);
    mgpu.fill16(block, 0x1234, 4, other);
    assert_eq!(mgpu.download::<u32>(block, 2, other), [0x1234_1234; 2]);
}

fn event_waits_cross_devices(mgpu: &Mgpu) {
    let (cell, streams) = (host_pages(1), [stream_on(mgpu, 0), stream_on(mgpu, 1)]);
    mgpu.register(cell, 4);
    let mut expected = 0;
    for round in 0..6 {
        let (stream, event) = (streams[round % 2], mgpu.event());
        step(mgpu, cell, 1, round as u32, stream);
        mgpu.record(event, stream);
        mgpu.wait_event(streams[1 - round % 2], event);
        mgpu.destroy_event(event);
        expected = expected * 3 + round as u32;
    }
    mgpu.sync(streams[0]);
    assert_eq!(read(cell, 0), expected);
}

fn a_wait_across_devices_does_not_block_the_host(mgpu: &Mgpu) {
    let (first, event) = (stream_on(mgpu, 0), mgpu.event());
    let gate = Gate::close(mgpu, first);
    mgpu.record(event, first);
    let (second, cell) = (stream_on(mgpu, 1), shared_words(mgpu, 1));
    mgpu.wait_event(second, event);
    step(mgpu, cell, 1, 5, second);
    gate.open();
    mgpu.sync(second);
    assert_eq!(read(cell, 0), 5);
}

fn a_free_waits_for_a_peer(mgpu: &Mgpu) {
    let owner = stream_on(mgpu, 0);
    // Too large to be kept for reuse, so it goes back to the driver as soon as it may.
    let block = mgpu.alloc(200 << 20, owner, 0);
    mgpu.fill32(block, 7, 1, owner);
    mgpu.sync(owner);
    let (peer, cell) = (stream_on(mgpu, 1), shared_words(mgpu, 1));
    mgpu.launch(basic(mgpu, "copy_words"), 1, peer, &[&cell, &block]);
    mgpu.free(block, owner);
    mgpu.set_default_device(0);
    mgpu.alloc(200 << 20, owner, 0);
    mgpu.sync(peer);
    assert_eq!(read(cell, 0), 7);
}

fn a_kernel_uses_the_other_device(mgpu: &Mgpu) {
    let block = mgpu.upload(&[1u32], stream_on(mgpu, 0));
    let other = stream_on(mgpu, 1);
    step(mgpu, block, 1, 1, other);
    assert_eq!(mgpu.download::<u32>(block, 1, other), [4]);
}

fn a_third_device_is_chosen(mgpu: &Mgpu) {
    mgpu.set_default_device(2);
}
