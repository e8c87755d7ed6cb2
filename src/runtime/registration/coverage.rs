//! How many registered ranges cover each address.

use std::collections::BTreeMap;
use std::ops::Range;

/// Each key starts a stretch with one count. Neighbouring stretches differ, so any number of
/// ranges that follow one another make one stretch.
#[derive(Default)]
pub struct Coverage(BTreeMap<usize, u64>);

impl Coverage {
    pub fn add(&mut self, range: Range<usize>) {
        self.change(range, 1);
    }

    /// Undoes one [`Coverage::add`].
    pub fn remove(&mut self, range: Range<usize>) {
        self.change(range, -1);
    }

    fn change(&mut self, range: Range<usize>, by: i64) {
        if range.is_empty() {
            return;
        }
        let ends = [range.start, range.end];
        for end in ends {
            self.0.insert(end, self.count_at(end));
        }
        self.0.range_mut(range).for_each(|(_, count)| *count = count.wrapping_add_signed(by));
        for end in ends {
            let before = self.0.range(..end).next_back().map_or(0, |(_, &count)| count);
            if self.0[&end] == before {
                self.0.remove(&end);
            }
        }
    }

    fn count_at(&self, address: usize) -> u64 {
        self.0.range(..=address).next_back().map_or(0, |(_, &count)| count)
    }

    pub fn contains(&self, address: usize) -> bool {
        self.count_at(address) > 0
    }

    pub fn covers(&self, range: Range<usize>) -> bool {
        range.is_empty() || self.contains(range.start) && self.0.range(range).all(|it| *it.1 > 0)
    }

    /// The *run* that holds `address`: all that is covered around it, with no gap.
    pub fn run_around(&self, address: usize) -> Option<Range<usize>> {
        let below = self.0.range(..=address).rev().take_while(|(_, count)| **count > 0);
        let (&start, _) = below.last()?;
        let (&end, _) = self.0.range(address..).find(|(_, count)| **count == 0)?;
        Some(start..end)
    }

    /// The first run that holds `address` or lies behind it.
    pub fn run_from(&self, address: usize) -> Option<Range<usize>> {
        self.run_around(address).or_else(|| {
            let (&start, _) = self.0.range(address..).find(|(_, count)| **count > 0)?;
            self.run_around(start)
        })
    }

    /// The last run that starts below `address`.
    pub fn run_before(&self, address: usize) -> Option<Range<usize>> {
        let (&inside, _) = self.0.range(..address).rfind(|(_, count)| **count > 0)?;
        self.run_around(inside)
    }

    /// The runs within `span`, which cuts through none.
    pub fn runs_in(&self, span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let runs = std::iter::successors(self.run_from(span.start), |it| self.run_from(it.end));
        runs.take_while(move |run| run.start < span.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_count_for_each_address() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut coverage, mut counts, mut added) = (Coverage::default(), [0; 65], Vec::new());
        for _ in 0..5000 {
            if added.len() > random.usize(..12) {
                let range: Range<usize> = added.swap_remove(random.usize(..added.len()));
                counts[range.clone()].iter_mut().for_each(|count| *count -= 1);
                coverage.remove(range);
            } else {
                let start = random.usize(..56);
                let range = start..start + random.usize(..9);
                counts[range.clone()].iter_mut().for_each(|count| *count += 1);
                coverage.add(range.clone());
                added.push(range);
            }
            let runs: Vec<_> = coverage.runs_in(0..65).collect();
            assert!(runs.windows(2).all(|pair| pair[0].end < pair[1].start));
            for (address, &count) in counts.iter().enumerate() {
                let run = runs.iter().find(|run| run.contains(&address)).cloned();
                assert_eq!((run.is_some(), run), (count > 0, coverage.run_around(address)));
                let next_four = address..(address + 4).min(65);
                let is_covered = counts[next_four.clone()].iter().all(|&count| count > 0);
                assert_eq!(coverage.covers(next_four), is_covered);
            }
            assert!(coverage.0.len() <= 2 * added.len());
        }
    }
}
