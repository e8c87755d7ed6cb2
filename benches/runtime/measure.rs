//! Times contenders in turns, so that a change in the machine's load hits them all alike.

use std::time::{Duration, Instant};

/// Seconds for one repetition, in each round.
pub struct Times(pub Vec<f64>);

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Times {
    /// The median, over the rounds, of the ratio within a round.
    pub fn over(&self, other: &Self) -> f64 {
        median(self.0.iter().zip(&other.0).map(|(ours, theirs)| ours / theirs))
    }
}

impl std::fmt::Display for Times {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2?}", Duration::from_secs_f64(median(self.0.iter().copied())))
    }
}

/// Each round times `repetitions` calls of each contender, after one call that is not timed. The
/// order turns from round to round.
pub fn interleave<const N: usize>(
    rounds: usize,
    repetitions: u32,
    contenders: [&mut dyn FnMut(); N],
) -> [Times; N] {
    let mut times = [(); N].map(|()| Times(Vec::new()));
    for round in 0..rounds {
        for index in (0..N).map(|turn| (turn + round) % N) {
            contenders[index]();
            let began = Instant::now();
            (0..repetitions).for_each(|_| contenders[index]());
            times[index].0.push(began.elapsed().as_secs_f64() / f64::from(repetitions));
        }
    }
    times
}

pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

/// Prints one row of the table.
pub fn report(work: &str, times: String, what: &str, ratio: f64, target: Target) {
    let (met, target) = match target {
        Target::None => return println!("| {work} | {times} | {ratio:.2}× {what} | |"),
        Target::AtMost(limit) => (ratio <= limit, format!("at most {limit}")),
        Target::AtLeast(limit) => (ratio >= limit, format!("at least {limit}")),
    };
    let verdict = if met { "met" } else { "MISSED" };
    println!("| {work} | {times} | {ratio:.2}× {what} | {target}: {verdict} |");
}
