//! `IMEX_ENABLE_PROFILING`: runs a launch many more times, and prints its times as IMEX does.

use std::sync::Arc;

use super::Launcher;
use crate::backend::{Command, MemoryKind};
use crate::config::Timing;
use crate::error::Result;
use crate::runtime::schedule::{Queue, Watcher};
use crate::sync::Mutex;

/// What is filled between runs if the driver does not state its cache's size.
const ASSUMED_CACHE: usize = 64 << 20;

impl Launcher {
    /// # Safety
    /// As for [`Queue::submit`].
    #[cold]
    pub(super) unsafe fn time(
        &self,
        queue: &'static Queue,
        launch: &Command,
        timing: Timing,
    ) -> Result<()> {
        let cache_bytes = self.devices.info(queue.device).cache_bytes;
        let bytes = if cache_bytes == 0 { ASSUMED_CACHE } else { cache_bytes as usize };
        let allocate = || self.devices.allocate(queue.device, MemoryKind::Device, bytes);
        let scratch = timing.flushes_cache.then(allocate).transpose()?;
        let times = Arc::new(Mutex::<Vec<f64>>::default());
        let submit_all = || {
            // SAFETY: the caller's promise. The scratch block is freed only after the wait.
            unsafe {
                (0..timing.warmups).try_for_each(|_| queue.submit(launch, None, None))?;
                (0..timing.runs).try_for_each(|_| {
                    if let Some(to) = scratch {
                        queue.submit(&Command::Fill { to, pattern: &[5], bytes }, None, None)?;
                    }
                    let times = times.clone();
                    let watcher: Watcher = Box::new(move |event| {
                        let span = event.device_times()?;
                        times.lock().push(span.end.saturating_sub(span.start) as f64 / 1e6);
                        Ok(())
                    });
                    queue.submit(launch, None, Some(watcher))
                })
            }
        };
        let submitted = submit_all();
        queue.finish()?;
        // SAFETY: the queue has passed every fill.
        scratch.map(|block| unsafe { self.devices.free(block) }).transpose()?;
        submitted?;
        let times = std::mem::take(&mut *times.lock());
        print(cache_bytes, &Statistics::of(times));
        Ok(())
    }
}

/// In milliseconds.
#[derive(Debug, PartialEq)]
struct Statistics {
    runs: usize,
    min: f64,
    max: f64,
    mean: f64,
    median: f64,
    variance: f64,
    percentile_95: f64,
    percentile_5: f64,
    middle_third_mean: f64,
}

impl Statistics {
    fn of(mut times: Vec<f64>) -> Self {
        times.sort_by(f64::total_cmp);
        let runs = times.len();
        let at = |index: usize| times.get(index).copied().unwrap_or(f64::NAN);
        let mean_of = |times: &[f64]| times.iter().sum::<f64>() / times.len() as f64;
        let (mean, last) = (mean_of(&times), runs.saturating_sub(1));
        Self {
            runs,
            min: at(0),
            max: at(last),
            mean,
            median: (at(last / 2) + at(runs / 2)) / 2.0,
            variance: mean_of(&times.iter().map(|it| (it - mean).powi(2)).collect::<Vec<_>>()),
            percentile_95: at(last * 95 / 100),
            percentile_5: at(last * 5 / 100),
            middle_third_mean: mean_of(&times[runs / 3..runs - runs / 3]),
        }
    }
}

/// First the lines of IMEX's patch to upstream's library, then the line of its own library, which
/// its benchmark script looks for. C's stdout keeps them in order with the program's output.
fn print(cache_bytes: u64, it: &Statistics) {
    let deviation = it.variance.sqrt();
    // SAFETY: each conversion has an argument of its type.
    unsafe {
        libc::printf(
            c"Cache Size: %lu\nMin: %g\nMax: %g\nAvg: %g\nMedian: %g\nStd Dev: %g\n".as_ptr(),
            cache_bytes,
            it.min,
            it.max,
            it.mean,
            it.median,
            deviation,
        );
        libc::printf(
            c"the kernel execution time is (ms, on L0 runtime):avg: %.4f, min: %.4f, max: %.4f, \
              median: %f, std_deviation: %f, variance: %f, P95: %f, P5: %f, \
              median_one_third_avg: %f (over %zu runs)\n"
                .as_ptr(),
            it.mean,
            it.min,
            it.max,
            it.median,
            deviation,
            it.variance,
            it.percentile_95,
            it.percentile_5,
            it.middle_third_mean,
            it.runs,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_of_a_known_sample() {
        let it = Statistics::of(vec![9.0, 2.0, 4.0, 4.0, 5.0, 4.0, 5.0, 7.0]);
        assert_eq!([it.min, it.max, it.mean, it.median, it.variance], [2.0, 9.0, 5.0, 4.5, 4.0]);
        assert_eq!((it.runs, it.middle_third_mean), (8, 4.5));
    }
}
