//! Waits for a mark in the middle of a CPU device's queue.
//!
//! Intel's CPU driver makes a waiting thread work for the queue until the queue is empty, so a
//! plain wait would also wait for all later work. Polling alone would leave the driver a thread
//! short, and a second kernel may then never start. So we poll, and lend the driver another thread.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::thread;
use std::time::{Duration, Instant};

use crate::backend::{Event, Queue};
use crate::error::Result;

/// Work that ends this soon is not worth a thread.
const PATIENCE: Duration = Duration::from_micros(200);
const POLL_INTERVAL: Duration = Duration::from_micros(100);
/// Kernels run on the lent thread's stack, so it gets as much as a main thread.
const STACK_BYTES: usize = 8 << 20;

/// The thread that one queue may have on loan.
#[derive(Default)]
pub struct LentThread {
    is_out: AtomicBool,
}

impl LentThread {
    pub fn poll(&'static self, event: &dyn Event, queue: &'static dyn Queue) -> Result<()> {
        let began = Instant::now();
        while !event.is_complete()? {
            if began.elapsed() < PATIENCE {
                thread::yield_now();
                continue;
            }
            if !self.is_out.swap(true, AcqRel) {
                let lent = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
                    // The poll reports any failure.
                    let _ = queue.finish();
                    self.is_out.store(false, Release);
                });
                if lent.is_err() {
                    self.is_out.store(false, Release);
                }
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    /// Waits for the thread to leave the driver, which it does once the queue is idle.
    pub fn recall(&self) {
        while self.is_out.load(Acquire) {
            thread::sleep(POLL_INTERVAL);
        }
    }
}
