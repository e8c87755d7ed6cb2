//! The seeded combinations that the property tests run through.

use fastrand::Rng;

use crate::model::{FORMATS, Format, Pattern};
use crate::types::{TYPE_PAIRS, Value};

pub struct Trial {
    pub rng: Rng,
    pub factors: Value,
    pub result: Value,
    pub format: Format,
    pub modes: [i32; 2],
    /// Of the sparse operand, as it is stored.
    pub shape: (usize, usize),
    pub pattern: Pattern,
    /// Says all of the above, for a failure's message.
    pub name: String,
}

const SMALL: [((usize, usize), Pattern); 8] = [
    ((0, 0), Pattern::NoEntries),
    ((0, 6), Pattern::NoEntries),
    ((6, 0), Pattern::NoEntries),
    ((12, 10), Pattern::NoEntries),
    ((1, 1), Pattern::Banded(1)),
    ((30, 24), Pattern::Scattered(12)),
    ((24, 36), Pattern::Untidy(20)),
    ((60, 60), Pattern::Banded(19)),
];

/// Each fills several tiles, spans or sorting passes.
const LARGE: [((usize, usize), Pattern); 4] = [
    ((600, 540), Pattern::Scattered(150)),
    ((900, 900), Pattern::Banded(27)),
    ((9000, 12), Pattern::Untidy(6)),
    ((6, 72000), Pattern::LongRow),
];

/// Runs every matrix with every type in CSR as it is, which has the tuned kernels. Formats,
/// transposes and types are independent in the library, so the other formats draw their types.
/// `SPARSE_SEED` picks other draws.
pub fn each(mut run: impl FnMut(Trial)) {
    let seed = std::env::var("SPARSE_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = Rng::with_seed(seed);
    let lacks_f64 = std::env::var("STRICT_WITHOUT").is_ok_and(|list| list.contains("fp64"));
    let mut pairs = TYPE_PAIRS.to_vec();
    pairs.retain(|pair| !(lacks_f64 && pair.0 == Value::F64));
    for (shape, pattern) in SMALL.into_iter().chain(LARGE) {
        let mut plans: Vec<_> = pairs.iter().map(|&pair| (pair, Format::Csr, 0)).collect();
        for format in FORMATS {
            for mode in [0, rng.i32(1..=2)] {
                plans.push((pairs[rng.usize(..pairs.len())], format, mode));
            }
        }
        for ((factors, result), format, mode) in plans {
            let modes = [mode, [0, 0, 1, 2][rng.usize(..4)]];
            let name = format!(
                "seed {seed}: {format:?} {shape:?} {pattern:?}, modes {modes:?}, {factors:?} to {result:?}"
            );
            run(Trial { rng: rng.fork(), factors, result, format, modes, shape, pattern, name });
        }
    }
}
