use std::sync::OnceLock;

use crate::case;
use crate::fixtures::{SLOW_ROUNDS, shared_words};
use crate::modules::storing;
use crate::support::{Case, Child, Handle, Mgpu, NULL, kernels};

pub fn cases() -> Vec<Case> {
    let greets_once = |child: &Child| {
        let outcome = child.run();
        outcome.assert_success();
        assert_eq!((&*outcome.stdout, &*outcome.stderr), ("kernel says 7\n", ""));
    };
    vec![
        case!(pending_work_and_its_printf_finish).judge(greets_once),
        case!(a_forked_child_does_not_wait).judge(greets_once),
        case!(a_forked_child_cannot_use_the_driver).judge(|child| {
            let outcome = child.run();
            outcome.assert_success();
            assert!(outcome.stderr.contains("cannot be used in a forked child"), "{outcome:?}");
        }),
        case!(releases_and_waits_after_exit_do_nothing).judge(|child| {
            let outcome = child.run();
            outcome.assert_success();
            assert_eq!(outcome.stdout, "the handler returned\n");
        }),
        case!(other_calls_after_exit_are_errors).fails(&["mgpuMemAlloc", "exiting"]),
    ]
}

fn pending_work_and_its_printf_finish(mgpu: &Mgpu) {
    let greet = mgpu.function(mgpu.load(&kernels::spirv("printf.cl")), "greet");
    mgpu.launch(greet, 1, mgpu.stream(), &[&shared_words(mgpu, 1), &7u32, &(10 * SLOW_ROUNDS)]);
}

/// Runs `body` in a forked child, then the child's exit handlers. Returns its exit status.
fn in_a_fork(body: impl FnOnce()) -> i32 {
    let mut status = 0;
    // SAFETY: the child runs only `body`, and never returns from here.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        match libc::fork() {
            0 => {
                libc::alarm(20);
                body();
                libc::exit(42)
            }
            child => assert_eq!(libc::waitpid(child, &mut status, 0), child),
        }
    }
    assert!(libc::WIFEXITED(status), "the forked child ended with {status:#x}");
    libc::WEXITSTATUS(status)
}

fn a_forked_child_does_not_wait(mgpu: &Mgpu) {
    pending_work_and_its_printf_finish(mgpu);
    assert_eq!(in_a_fork(|| {}), 42);
}

fn a_forked_child_cannot_use_the_driver(mgpu: &Mgpu) {
    mgpu.stream();
    assert_eq!(in_a_fork(|| _ = mgpu.alloc(4, NULL, 0)), 1);
}

/// Registered before the library starts, a handler runs after the library's own.
fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a function of this executable.
    assert_eq!(unsafe { libc::atexit(handler) }, 0);
}

fn releases_and_waits_after_exit_do_nothing(mgpu: &Mgpu) {
    static HANDLES: OnceLock<[Handle; 4]> = OnceLock::new();
    extern "C" fn release() {
        let (mgpu, &[module, stream, event, block]) = (Mgpu::get(), HANDLES.get().unwrap());
        mgpu.wait_event(stream, event);
        mgpu.sync(stream);
        mgpu.sync_event(event);
        mgpu.free(block, stream);
        mgpu.destroy_event(event);
        mgpu.destroy_stream(stream);
        mgpu.unload(module);
        println!("the handler returned");
    }
    at_exit(release);
    let handles = [mgpu.load(&storing(1)), mgpu.stream(), mgpu.event(), mgpu.alloc(4, NULL, 0)];
    let [module, stream, event, block] = *HANDLES.get_or_init(|| handles);
    mgpu.launch(mgpu.function(module, "store"), 1, stream, &[&block]);
    mgpu.record(event, stream);
    // SAFETY: a null stream flushes them all.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

fn other_calls_after_exit_are_errors(mgpu: &Mgpu) {
    extern "C" fn allocate() {
        Mgpu::get().alloc(4, NULL, 0);
    }
    at_exit(allocate);
    mgpu.stream();
}
