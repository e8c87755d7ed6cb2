//! `MGPU_CHECK=1`.

use crate::bad_input::refused;
use crate::case;
use crate::fixtures::{Gate, basic, gated, host_pages, read, shared_words, step, store_slowly};
use crate::launches::a_pointer_is_checked_again_after_its_free;
use crate::support::{Case, Mgpu, NULL};

pub fn cases() -> Vec<Case> {
    let stray = |name, words, offset: i64| {
        refused(name, words, move |mgpu| {
            mgpu.alloc(8, NULL, 0);
            let block = mgpu.alloc(101, NULL, 0);
            mgpu.launch(basic(mgpu, "store_byte"), 1, NULL, &[&block, &offset, &0u8]);
            mgpu.sync(NULL);
            println!("the wait returned");
            std::process::abort();
        })
    };
    let cases = [
        stray(
            "a_byte_past_the_end",
            &[
                "kernel `store_byte`",
                "argument 0",
                "byte 1 past the end",
                "allocation #2 (101 bytes",
            ],
            101,
        ),
        stray(
            "a_byte_before_the_start",
            &["kernel `store_byte`", "1 byte(s) before the start", "allocation #2"],
            -1,
        ),
        stray("further_past_the_end", &["byte 500 past the end"], 600),
        refused(
            "a_stray_write_that_nobody_waits_for",
            &["at exit", "kernel `step`", "past the end"],
            |mgpu| {
                step(mgpu, mgpu.alloc(8, NULL, 0), 3, 1, NULL);
            },
        ),
        refused(
            "a_stray_write_through_a_stored_pointer",
            &["stored pointer", "allocation #1"],
            |mgpu| {
                let target = mgpu.alloc(8, NULL, 0);
                mgpu.launch(
                    basic(mgpu, "store_indirectly"),
                    1,
                    NULL,
                    &[&mgpu.upload(&[target], NULL), &2i64, &9u32],
                );
                mgpu.free(target, NULL);
            },
        ),
        case!(a_pointer_is_checked_again_after_its_free).fails(&[
            "kernel `step`",
            "argument 0",
            "allocation #1",
            "freed",
        ]),
        refused(
            "unregistered_host_memory",
            &["kernel `step`", "argument 0", "unregistered host memory"],
            |mgpu| {
                step(mgpu, host_pages(1), 1, 1, NULL);
            },
        ),
        refused("host_memory_next_to_a_registration", &["argument 1", "unregistered"], |mgpu| {
            let page = host_pages(1);
            mgpu.register(page, 64);
            mgpu.launch(basic(mgpu, "copy_words"), 1, NULL, &[&page, &(page + 128)]);
        }),
        case!(new_and_freed_memory_is_poisoned),
        case!(leaks_are_listed_without_failing).judge(|child| {
            let outcome = child.run();
            outcome.assert_success();
            for expected in
                ["mgpu: 2 leaked block(s)", "#1 (100 bytes of device", "#3 (7 bytes of shared"]
            {
                assert!(outcome.stderr.contains(expected), "{}", outcome.stderr);
            }
        }),
        case!(a_correct_program_gets_no_report),
        gated(case!(launches_and_frees_still_do_not_block))
            .judge(|child| child.run().assert_success()),
    ];
    cases.map(|case| case.env("MGPU_CHECK", "1")).into()
}

fn new_and_freed_memory_is_poisoned(mgpu: &Mgpu) {
    let (device, shared) = (mgpu.alloc(8, NULL, 0), mgpu.alloc(8, NULL, 1));
    assert!(mgpu.download::<f32>(device, 2, NULL).iter().all(|value| value.is_nan()));
    assert_eq!(read(shared, 1), u32::MAX);
    mgpu.free(shared, NULL);
    assert_eq!(read(shared, 1), 0xdddd_dddd);
    mgpu.free(device, NULL);
}

fn leaks_are_listed_without_failing(mgpu: &Mgpu) {
    mgpu.alloc(100, NULL, 0);
    mgpu.free(mgpu.alloc(50, NULL, 0), NULL);
    mgpu.alloc(7, NULL, 1);
    mgpu.alloc(0, NULL, 0);
}

fn a_correct_program_gets_no_report(mgpu: &Mgpu) {
    let (page, stream) = (host_pages(1), mgpu.stream());
    let (block, input) = (mgpu.alloc(101, stream, 0), mgpu.upload(&[42u32], stream));
    assert!(block.is_multiple_of(64));
    mgpu.register(page, 8);
    for offset in [0i64, 100] {
        mgpu.launch(basic(mgpu, "store_byte"), 1, stream, &[&block, &offset, &0u8]);
    }
    mgpu.launch(basic(mgpu, "ignore_first"), 1, stream, &[&0xdead_beef_usize, &block]);
    store_slowly(mgpu, block, 1, stream);
    mgpu.launch(basic(mgpu, "copy_words"), 1, stream, &[&page, &input]);
    // The poison must wait for the kernels, though the free comes on another stream.
    mgpu.free(input, NULL);
    mgpu.free(block, NULL);
    mgpu.unregister(page);
    assert_eq!(read(page, 0), 42);
}

fn launches_and_frees_still_do_not_block(mgpu: &Mgpu) {
    let (stream, cell) = (mgpu.stream(), shared_words(mgpu, 1));
    let gate = Gate::close(mgpu, stream);
    step(mgpu, cell, 1, 1, stream);
    mgpu.free(cell, NULL);
    gate.open();
}
