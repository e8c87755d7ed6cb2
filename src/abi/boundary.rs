//! What every export runs inside: the log, the exit policy, and the end of the process on an
//! error or a panic.

use std::any::Any;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use super::guard::give_up;
use crate::config;
use crate::error::{Error, ErrorKind, Result, print_to_stderr};
use crate::runtime::Runtime;
use crate::runtime::lifecycle;

/// What a call does once the process is exiting.
#[derive(Clone, Copy, PartialEq)]
pub enum AfterExit {
    Fail,
    /// For frees, destroys, unloads and waits, which destructors make.
    DoNothing,
}

/// `call!(name(arguments), body)` runs `body`, a closure that takes the runtime, as that export.
macro_rules! call {
    ($($export:tt)*) => { $crate::abi::boundary::with_runtime!(Fail, $($export)*) };
}

/// As `call!`, for the calls that do nothing after exit.
macro_rules! release {
    ($($export:tt)*) => { $crate::abi::boundary::with_runtime!(DoNothing, $($export)*) };
}

/// The body is written out twice, so that the plain path has it inline and keeps its arguments in
/// registers.
macro_rules! with_runtime {
    ($after_exit:ident, $name:ident($($argument:ident),*), $body:expr) => {{
        use $crate::{abi::boundary, runtime::lifecycle};
        match lifecycle::plain_runtime() {
            Some(runtime) => boundary::contain(stringify!($name), || boundary::apply(runtime, $body)),
            None => boundary::guard_slowly(
                stringify!($name),
                boundary::AfterExit::$after_exit,
                move || vec![$(format!(concat!(stringify!($argument), "={:?}"), $argument)),*],
                move || boundary::apply(lifecycle::start()?, $body),
            ),
        }
    }};
}

/// As `call!`, with a body that takes nothing and so starts no driver.
macro_rules! guarded {
    ($after_exit:ident, $name:ident($($argument:ident),*), $body:expr) => {{
        use $crate::{abi::boundary, runtime::lifecycle};
        match lifecycle::plain_runtime() {
            Some(_) => boundary::contain(stringify!($name), $body),
            None => boundary::guard_slowly(
                stringify!($name),
                boundary::AfterExit::$after_exit,
                move || vec![$(format!(concat!(stringify!($argument), "={:?}"), $argument)),*],
                $body,
            ),
        }
    }};
}

pub(super) use {call, guarded, release, with_runtime};

/// Gives a macro's closure its parameter's type.
#[inline(always)]
pub fn apply<T>(
    runtime: &'static Runtime,
    body: impl FnOnce(&'static Runtime) -> Result<T>,
) -> Result<T> {
    body(runtime)
}

/// Does not return if `body` fails or panics.
#[inline(always)]
pub fn contain<T>(name: &str, body: impl FnOnce() -> Result<T>) -> T {
    without_unwinding(body).unwrap_or_else(|error| give_up(name, error))
}

/// A hook would be simpler, but in a Rust program it would replace the program's own.
#[inline(always)]
fn without_unwinding<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(bug(panic)))
}

/// The way through a call at start-up, at exit, and under the log or the profiler.
#[cold]
#[inline(never)]
pub fn guard_slowly<T: Default + Debug>(
    name: &str,
    after_exit: AfterExit,
    arguments: impl FnOnce() -> Vec<String>,
    body: impl FnOnce() -> Result<T>,
) -> T {
    let log = contain(name, config::settings).log;
    if log {
        print_to_stderr(&format!("mgpu: {name}({})\n", arguments().join(", ")));
    }
    match lifecycle::check_open() {
        Ok(()) => {}
        Err(_) if after_exit == AfterExit::DoNothing => {
            lifecycle::let_exit_settle();
            return T::default();
        }
        Err(error) => give_up(name, error),
    }
    let began = Instant::now();
    let value = contain(name, body);
    if log && size_of::<T>() > 0 {
        print_to_stderr(&format!("mgpu:   {name} = {value:?}\n"));
    }
    if let Some(profiler) = lifecycle::started().and_then(|runtime| runtime.profiler) {
        profiler.record_call(name, began);
    }
    value
}

#[cold]
fn bug(panic: Box<dyn Any + Send>) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    let advice = "report this as a bug, with the output of MGPU_LOG=1";
    Error::of(ErrorKind::Internal, format!("internal error: {message}"), advice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_internal_error() {
        let index = std::hint::black_box(7);
        let error = without_unwinding(|| Ok([0u8; 2][..][index])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Internal);
        assert!(error.to_string().starts_with("internal error: index out of bounds"), "{error}");
    }
}
