//! Lets a host survive an error. Compiled frames cannot unwind and get no status from the ABI, so
//! the failing export jumps over them, once nothing of its own is left to drop.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null_mut;

use crate::error::Error;
use crate::runtime::lifecycle;

const MOST_WORDS: usize = 16;

type Body = unsafe extern "C" fn(*mut c_void);

unsafe extern "C" {
    fn mgpu_guard_enter(body: Body, argument: *mut c_void) -> *mut Report;
    fn mgpu_guard_is_entered() -> c_int;
    fn mgpu_guard_leave(error: *mut Report) -> !;
}

/// The header's `mgpuError`. It owns its texts.
#[repr(C)]
struct Report {
    kind: i32,
    kind_name: *mut c_char,
    call: *mut c_char,
    cause: *mut c_char,
    device: *mut c_char,
    advice: *mut c_char,
}

impl Report {
    fn boxed(call: &str, error: Error) -> *mut Self {
        let text = |text: &str| CString::new(text.replace('\0', "")).unwrap_or_default().into_raw();
        Box::into_raw(Box::new(Self {
            kind: error.kind() as i32,
            kind_name: text(&format!("{:?}", error.kind())),
            call: text(call),
            cause: text(&error.to_string()),
            device: lifecycle::device_of(&error).map_or(null_mut(), |device| text(&device)),
            advice: text(error.advice()),
        }))
    }
}

/// Goes back to the thread's innermost `mgpuTry`, or ends the process if there is none. The frames
/// between here and the export must own nothing.
#[cold]
pub fn give_up(call: &str, error: Error) -> ! {
    // SAFETY: the thread is inside `mgpu_guard_enter`, and the caller keeps to the rule above.
    unsafe {
        if mgpu_guard_is_entered() != 0 {
            mgpu_guard_leave(Report::boxed(call, error));
        }
    }
    lifecycle::fail(call, &error)
}

fn refusal(call: &str, cause: &str) -> *mut Report {
    Report::boxed(call, Error::new(cause, "see mgpu.h"))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuTry(body: Option<Body>, argument: *mut c_void) -> *mut Report {
    match body {
        // SAFETY: the caller passes a function of this type, whose frames may be jumped over.
        Some(body) => unsafe { mgpu_guard_enter(body, argument) },
        None => refusal("mgpuTry", "the function is NULL"),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuTryCall(
    function: *const c_void,
    words: *mut u64,
    count: usize,
) -> *mut Report {
    struct Call {
        function: *const c_void,
        words: [u64; MOST_WORDS],
    }
    unsafe extern "C" fn call(state: *mut c_void) {
        type W = u64;
        type Widest = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
        // SAFETY: the state is ours. On x86-64 the caller removes the arguments, so a function
        // that takes fewer does not notice the rest.
        unsafe {
            let state = &mut *state.cast::<Call>();
            let function = std::mem::transmute::<*const c_void, Widest>(state.function);
            let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = state.words;
            state.words[0] = function(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);
        }
    }
    if function.is_null() || words.is_null() || count > MOST_WORDS {
        return refusal("mgpuTryCall", "a pointer is NULL, or there are more than 16 arguments");
    }
    let mut state = Call { function, words: [0; MOST_WORDS] };
    // SAFETY: the caller passes `count` words, room for at least one, and a function of them.
    unsafe {
        words.copy_to(state.words.as_mut_ptr(), count);
        let report = mgpu_guard_enter(call, (&raw mut state).cast());
        if report.is_null() {
            words.write(state.words[0]);
        }
        report
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuErrorDestroy(error: *mut Report) {
    if error.is_null() {
        return;
    }
    // SAFETY: the caller passes a report of ours, once.
    unsafe {
        let Report { kind_name, call, cause, device, advice, .. } = *Box::from_raw(error);
        for text in [kind_name, call, cause, device, advice].into_iter().filter(|it| !it.is_null())
        {
            drop(CString::from_raw(text));
        }
    }
}
