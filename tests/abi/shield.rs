//! `MGPU_CHECK=1` on a CPU device, against a host that touches device memory.

use std::os::unix::process::ExitStatusExt;

use crate::case;
use crate::fixtures::{Gate, gated, read, shared_words, step, write};
use crate::support::{Case, Mgpu, NULL, Target, kernels};

pub fn cases() -> Vec<Case> {
    let touches = |name, touch: fn(&Mgpu, usize)| {
        let case = Case::new(name, move |mgpu| touch(mgpu, mgpu.alloc(10_000, NULL, 0)));
        case.fails(&["the host", "touched", "allocation #1 (10000 bytes of device", "host_shared"])
    };
    let cases = [
        touches("a_write_to_a_new_block", |_, block| write(block, 0, 1)),
        touches("a_read_after_a_kernel", |mgpu, block| {
            step(mgpu, block, 1, 1, NULL);
            mgpu.sync(NULL);
            read(block, 2499);
        }),
        touches("a_read_after_an_upload", |mgpu, block| {
            mgpu.copy(block, [1u32].as_ptr() as usize, 4, NULL);
            read(block, 0);
        }),
        gated(touches("a_read_while_an_unrelated_kernel_runs", |mgpu, block| {
            Gate::close(mgpu, NULL);
            read(block, 0);
        })),
        case!(a_right_program_is_left_alone),
        case!(any_other_fault_is_still_a_crash).judge(|child| {
            assert_eq!(child.run().status.signal(), Some(libc::SIGSEGV));
        }),
    ];
    cases.map(|case| case.only(Target::is_cpu).env("MGPU_CHECK", "1")).into()
}

fn a_right_program_is_left_alone(mgpu: &Mgpu) {
    let source = "kernel void chase(global uint *to, global uint *global *at) { *to = **at; }";
    let (block, cell, other) = (mgpu.alloc(4 << 20, NULL, 0), shared_words(mgpu, 1), mgpu.stream());
    mgpu.fill32(block, 2, 1 << 20, NULL);
    step(mgpu, block, 1, 1, NULL);
    // A wait for another stream must not close what this one still uses.
    mgpu.sync(other);
    let table = mgpu.upload(&[block], NULL);
    mgpu.launch(
        mgpu.function(mgpu.load(&kernels::compile(source)), "chase"),
        1,
        NULL,
        &[&cell, &table],
    );
    mgpu.sync(NULL);
    assert_eq!(read(cell, 0), 7);
    [block, cell, table].into_iter().for_each(|it| mgpu.free(it, NULL));
}

fn any_other_fault_is_still_a_crash(mgpu: &Mgpu) {
    // SAFETY: neither call has a precondition.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::fflush(std::ptr::null_mut());
    }
    mgpu.alloc(4, NULL, 0);
    write(16, 0, 1);
}
