//! The program's signals, and its status when it ends in the middle of things.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};
use std::thread::{self, JoinHandle};

use crate::case;
use crate::fixtures::{Gate, basic, gated, shared_words, step};
use crate::support::{Case, Child, Mgpu, NULL, Target};

pub fn cases() -> Vec<Case> {
    let ends_with = |status, stdout: &'static str, runs| {
        move |child: &Child| {
            for outcome in (0..runs).map(|_| child.run()) {
                assert_eq!(
                    (outcome.status.code(), &*outcome.stdout),
                    (Some(status), stdout),
                    "{outcome:?}"
                );
            }
        }
    };
    vec![
        case!(the_program_keeps_its_handlers).env("MGPU_CACHE_DIR", "off"),
        gated(case!(exit_in_a_handler_ends_the_process)).only(Target::is_cpu).judge(ends_with(
            130,
            "the exit handler ran\n",
            1,
        )),
        case!(another_thread_s_calls_leave_the_status_alone).judge(ends_with(42, "", 5)),
        case!(a_destructor_may_join_a_thread_that_makes_calls).judge(ends_with(42, "", 1)),
    ]
}

fn handlers() -> Vec<usize> {
    // SAFETY: the structure is plain data, and the call only reads the action.
    let handler = |signal| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction
    };
    (1..32).map(handler).collect()
}

fn handle(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: the handler is a function of this executable.
    unsafe { libc::signal(signal, handler as usize) };
}

fn exit(status: c_int) -> ! {
    // SAFETY: what happens to other threads is what the cases are about.
    unsafe { libc::exit(status) }
}

fn the_program_keeps_its_handlers(mgpu: &Mgpu) {
    static CAUGHT: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: c_int) {
        CAUGHT.fetch_add(1, SeqCst);
    }
    let signals = [libc::SIGUSR1, libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGFPE];
    signals.into_iter().for_each(|signal| handle(signal, count));
    let before = handlers();
    step(mgpu, mgpu.upload(&[1u32], NULL), 1, 1, NULL);
    mgpu.sync(NULL);
    // The strict driver has a handler of its own, to see the host touch device memory.
    let differing = (1..).zip(before).zip(handlers()).filter(|((_, old), new)| old != new);
    let differing: Vec<c_int> = differing.map(|((signal, _), _)| signal).collect();
    assert!(
        differing.is_empty() || crate::fixtures::on_strict_driver() && differing == [libc::SIGSEGV],
        "{differing:?}"
    );
    // SAFETY: each signal has a handler.
    signals.into_iter().for_each(|signal| _ = unsafe { libc::raise(signal) });
    assert_eq!(CAUGHT.load(SeqCst), signals.len());
}

/// The gate is never opened, so a wait for pending work would not end.
fn exit_in_a_handler_ends_the_process(mgpu: &Mgpu) {
    extern "C" fn on_interrupt(_: c_int) {
        exit(130)
    }
    extern "C" fn report() {
        // SAFETY: the text is a C string.
        unsafe { libc::puts(c"the exit handler ran".as_ptr()) };
    }
    // SAFETY: neither call has a precondition.
    let waiter = unsafe {
        libc::atexit(report);
        libc::pthread_self()
    };
    handle(libc::SIGINT, on_interrupt);
    let stream = mgpu.stream();
    let flags = shared_words(mgpu, 4);
    mgpu.launch(basic(mgpu, "meet"), 1, stream, &[&flags, &0i32, &1i32, &u64::MAX]);
    let gate = Gate::at(flags);
    thread::spawn(move || {
        gate.wait_until_running();
        thread::sleep(std::time::Duration::from_millis(50));
        // SAFETY: the thread is alive, since its wait never ends.
        unsafe { libc::pthread_kill(waiter, libc::SIGINT) };
    });
    mgpu.sync(stream);
}

/// Returns once the thread is under way.
fn keep_calling(stop: &'static AtomicBool) -> JoinHandle<()> {
    let (started, has_started) = mpsc::channel();
    let thread = thread::spawn(move || {
        let mgpu = Mgpu::get();
        while !stop.load(SeqCst) {
            let stream = mgpu.stream();
            let block = mgpu.upload(&[1u32], stream);
            step(mgpu, block, 1, 1, stream);
            assert_eq!(mgpu.download::<u32>(block, 1, stream), [4]);
            mgpu.free(block, stream);
            let _ = started.send(());
        }
    });
    has_started.recv().unwrap();
    thread
}

fn another_thread_s_calls_leave_the_status_alone(_: &Mgpu) {
    static NEVER: AtomicBool = AtomicBool::new(false);
    drop([(); 3].map(|()| keep_calling(&NEVER)));
    exit(42)
}

fn a_destructor_may_join_a_thread_that_makes_calls(_: &Mgpu) {
    static STOP: AtomicBool = AtomicBool::new(false);
    static WORKER: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);
    extern "C" fn join() {
        STOP.store(true, SeqCst);
        WORKER.lock().unwrap().take().unwrap().join().unwrap();
    }
    // SAFETY: the handler is a function of this executable.
    unsafe { libc::atexit(join) };
    *WORKER.lock().unwrap() = Some(keep_calling(&STOP));
    exit(42)
}
