//! Whether registering costs more once there are many ranges.

use crate::kernels;
use crate::library::{Mgpu, NULL};
use crate::measure::Target::AtMost;
use crate::measure::{interleave, report};

const ROW_BYTES: usize = 1024;
const MOST_ROWS: usize = 100_000;

/// Registers rows, launches on the first, and unregisters them.
pub fn neighbouring_rows(mgpu: &Mgpu) {
    let function = mgpu.kernel(mgpu.load(&kernels::spirv("bench.cl")), c"add");
    let memory = vec![1u8; (MOST_ROWS + 1) * ROW_BYTES];
    let first = (memory.as_ptr() as usize).next_multiple_of(16);
    // With a gap, as between the blocks of a heap, the rows share pages and do not touch.
    for (kind, gap) in [("touching", 0), ("near", 16)] {
        let cycle = |count: usize| {
            let rows = || (0..count).map(|row| first + row * ROW_BYTES);
            rows().for_each(|row| mgpu.register(row, ROW_BYTES - gap));
            mgpu.launch_on(function, [1, 1], NULL, &[first; 3]);
            rows().for_each(|row| mgpu.unregister(row));
        };
        let [few, some, many] = interleave(
            5,
            1,
            [&mut || cycle(MOST_ROWS / 100), &mut || cycle(MOST_ROWS / 10), &mut || {
                cycle(MOST_ROWS)
            }],
        );
        for (count, more, fewer) in [("10,000", &some, &few), ("100,000", &many, &some)] {
            let work = format!("Register {count} {kind} rows");
            report(&work, more.to_string(), "a tenth of them", more.over(fewer), AtMost(15.0));
        }
    }
}
