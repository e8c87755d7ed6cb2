//! The profile's totals. Their size follows the number of kernels, not of launches.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use super::{Direction, Work};
use crate::runtime::byte_size;

/// A time keeps this many leading bits in the histogram, so a median is within 0.4%.
const KEPT_BITS: u32 = 9;

#[derive(Default)]
pub struct Table {
    kernels: BTreeMap<Arc<str>, Times>,
    transfers: BTreeMap<Direction, Transfers>,
    builds: u64,
    builds_from_disk: u64,
    build_time: Duration,
}

/// In nanoseconds.
#[derive(Default)]
struct Times {
    count: u64,
    total: u64,
    max: u64,
    /// For each bucket, its count and its latest time.
    histogram: BTreeMap<u64, (u64, u64)>,
}

#[derive(Default)]
struct Transfers {
    count: u64,
    bytes: u64,
    nanoseconds: u64,
}

impl Times {
    fn add(&mut self, time: u64) {
        self.count += 1;
        self.total = self.total.saturating_add(time);
        self.max = self.max.max(time);
        let dropped_bits = (u64::BITS - time.leading_zeros()).saturating_sub(KEPT_BITS);
        let bucket = self.histogram.entry(time >> dropped_bits << dropped_bits).or_default();
        *bucket = (bucket.0 + 1, time);
    }

    fn median(&self) -> u64 {
        let mut seen = 0;
        let middle = self.histogram.values().find(|(count, _)| {
            seen += count;
            seen * 2 >= self.count
        });
        middle.map_or(0, |(_, time)| *time)
    }
}

impl Table {
    pub fn add(&mut self, work: &Work, nanoseconds: u64) {
        match work {
            Work::Kernel(name) => self.kernels.entry(name.clone()).or_default().add(nanoseconds),
            Work::Transfer { direction, bytes, is_first } => {
                let transfers = self.transfers.entry(*direction).or_default();
                transfers.count += u64::from(*is_first);
                transfers.bytes += *bytes as u64;
                transfers.nanoseconds = transfers.nanoseconds.saturating_add(nanoseconds);
            }
        }
    }

    pub fn add_build(&mut self, time: Duration, from_disk: bool) {
        self.builds += 1;
        self.builds_from_disk += u64::from(from_disk);
        self.build_time += time;
    }

    pub fn render(&self, peak_bytes: u64) -> String {
        let names = self.kernels.keys().map(|name| name.chars().count());
        let width = names.fold(Direction::OnDevice.name().len(), usize::max);
        let mut text = "mgpu: profile (device time)\n".to_owned();
        let mut row = |[name, a, b, c, d]: [&str; 5]| {
            let _ = writeln!(text, "  {name:width$} {a:>9} {b:>11} {c:>11} {d:>11}");
        };

        let mut kernels: Vec<_> = self.kernels.iter().collect();
        kernels.sort_by_key(|(_, times)| std::cmp::Reverse(times.total));
        row(["kernel", "count", "total", "median", "max"]);
        for (name, times) in kernels {
            let [total, median, max] = [times.total, times.median(), times.max].map(time);
            row([name, &times.count.to_string(), &total, &median, &max]);
        }
        if !self.transfers.is_empty() {
            row(["transfer", "count", "total", "bytes", "bandwidth"]);
        }
        for (direction, all) in &self.transfers {
            let bandwidth = match all.nanoseconds {
                0 => "-".to_owned(),
                nanoseconds => format!("{:.2} GB/s", all.bytes as f64 / nanoseconds as f64),
            };
            let (total, bytes) = (time(all.nanoseconds), byte_size(all.bytes));
            row([direction.name(), &all.count.to_string(), &total, &bytes, &bandwidth]);
        }
        let _ = writeln!(
            text,
            "  build time: {:.1?} for {} module(s), {} of them from the disk cache\n  peak memory: {}",
            self.build_time,
            self.builds,
            self.builds_from_disk,
            byte_size(peak_bytes),
        );
        text
    }
}

fn time(nanoseconds: u64) -> String {
    format!("{:.1?}", Duration::from_nanos(nanoseconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_close_and_its_histogram_small() {
        let mut times = Times::default();
        (1..=1_000_000).for_each(|time| times.add(time));
        assert!((498_000..=502_000).contains(&times.median()), "{}", times.median());
        assert_eq!((times.count, times.max), (1_000_000, 1_000_000));
        assert!(times.histogram.len() < 4000);
    }
}
