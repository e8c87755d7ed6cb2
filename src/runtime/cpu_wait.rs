//! Waits for a mark in the middle of a CPU device's queue.
//!
//! Intel's CPU driver makes a waiting thread work for the queue until the queue is empty, so a
//! plain wait would also wait for all later work. Polling alone would leave the driver a thread
//! short, and a second kernel may then never start. So we poll, and lend the driver another thread.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::Result;

/// Work that ends this soon is not worth a thread.
const PATIENCE: Duration = Duration::from_micros(200);
const POLL_INTERVAL: Duration = Duration::from_micros(100);

static LENT_THREADS: AtomicUsize = AtomicUsize::new(0);

/// Returns once `is_done`. `block` is the driver's own wait.
pub fn poll_while_helping(
    is_done: impl Fn() -> Result<bool>,
    block: impl FnOnce() + Send + 'static,
) -> Result<()> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        if is_done()? {
            return Ok(());
        }
        thread::yield_now();
    }
    LENT_THREADS.fetch_add(1, Relaxed);
    // Kernels run on this thread's stack, so it gets as much as a main thread.
    let lent = thread::Builder::new().stack_size(8 << 20).spawn(|| {
        block();
        LENT_THREADS.fetch_sub(1, Release);
    });
    if lent.is_err() {
        LENT_THREADS.fetch_sub(1, Release);
    }
    while !is_done()? {
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

/// Waits for the lent threads to leave the driver, which they do once all work is done.
pub fn recall_threads() {
    while LENT_THREADS.load(Acquire) > 0 {
        thread::sleep(POLL_INTERVAL);
    }
}
