//! A Level Zero driver for tests, as unforgiving as a discrete GPU. See `docs/contributing/strict-driver.md`.
//!
//! `api` holds the entry points, which check each call and record it in `state`. Nothing runs until
//! `schedule` is asked for a result. Kernels run in another process (`worker`), which sees only the
//! memory that `access` grants it.

#![allow(non_snake_case)]

/// Reports a broken rule and ends the process.
macro_rules! violation {
    ($($message:tt)*) => { $crate::call::end_process(format_args!($($message)*)) };
}

mod access;
mod api;
mod arena;
mod call;
mod native;
mod protocol;
mod refusals;
mod schedule;
mod settings;
mod spirv;
mod state;
mod tables;
mod worker;
