//! A thread for a driver that runs kernels in the threads that wait for them.
//!
//! Such a driver keeps a waiting thread until the queue is empty, so a plain wait for a mark would
//! also wait for all later work. Polling alone would leave the driver a thread short, and a second
//! kernel may then never start. So we poll, and lend the driver another thread.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::thread;

use crate::backend::DriverQueue;

/// Kernels run on the lent thread's stack, so it gets as much as a main thread.
const STACK_BYTES: usize = 8 << 20;

/// The thread that one queue may have on loan. It leaves the driver once the queue is idle.
#[derive(Default)]
pub struct LentThread {
    is_out: AtomicBool,
}

impl LentThread {
    pub fn lend(&'static self, queue: &'static dyn DriverQueue) {
        if self.is_out.swap(true, AcqRel) {
            return;
        }
        let lent = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
            // The poll reports any failure.
            let _ = queue.finish();
            self.is_out.store(false, Release);
        });
        if lent.is_err() {
            self.is_out.store(false, Release);
        }
    }

    pub fn is_out(&self) -> bool {
        self.is_out.load(Acquire)
    }
}
