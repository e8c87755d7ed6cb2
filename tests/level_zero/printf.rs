//! Every kind of wait writes out a kernel's printf output, though the driver does so on only two.

use crate::fixtures::{host_pages, step};
use crate::support::{Case, Handle, Mgpu, NULL, kernels};

/// Waits for the stream, whose kernel uses the registered page.
type Wait = fn(&Mgpu, Handle, usize);

const WAITS: [(&str, Wait); 9] = [
    ("stream", |mgpu, stream, _| mgpu.sync(stream)),
    ("stream_as_event", |mgpu, stream, _| mgpu.sync_event(stream)),
    ("event", |mgpu, stream, _| mgpu.sync_event(recorded(mgpu, stream))),
    ("event_with_later_work", |mgpu, stream, page| {
        let event = recorded(mgpu, stream);
        step(mgpu, page, 1, 0, stream);
        mgpu.sync_event(event);
    }),
    ("dependent_stream", |mgpu, stream, _| mgpu.sync(dependent(mgpu, stream))),
    ("event_on_another_device", |mgpu, stream, _| {
        mgpu.set_default_device(1);
        mgpu.sync_event(recorded(mgpu, dependent(mgpu, stream)));
    }),
    ("copy_to_host", |mgpu, stream, _| {
        mgpu.download::<u8>(mgpu.alloc(1, NULL, 0), 1, stream);
    }),
    ("unregister", |mgpu, _, page| mgpu.unregister(page)),
    ("exit", |_, _, _| std::process::exit(0)),
];

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (name, wait) in WAITS {
        let body = move |mgpu: &Mgpu| {
            let greet = mgpu.function(mgpu.load(&kernels::spirv("printf.cl")), "greet");
            let (page, stream) = (host_pages(1), mgpu.stream());
            mgpu.register(page, 4);
            for number in [1u32, 2] {
                mgpu.launch(greet, 1, stream, &[&page, &number, &0u32]);
            }
            wait(mgpu, stream, page);
            end_at_once();
        };
        cases.push(Case::new(name, body).judge(|child| {
            let outcome = child.run();
            outcome.assert_success();
            assert_eq!(outcome.stdout, "kernel says 1\nkernel says 2\n");
        }));
    }
    cases
}

fn recorded(mgpu: &Mgpu, stream: Handle) -> Handle {
    let event = mgpu.event();
    mgpu.record(event, stream);
    event
}

fn dependent(mgpu: &Mgpu, stream: Handle) -> Handle {
    let other = mgpu.stream();
    mgpu.wait_event(other, recorded(mgpu, stream));
    other
}

/// Skips the library's exit handler, which would write out what a wait has left behind.
pub fn end_at_once() -> ! {
    // SAFETY: a null stream makes `fflush` flush them all.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(0)
    }
}
