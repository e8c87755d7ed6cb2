//! Whether calls cost more once there are many of everything.

use crate::kernels;
use crate::launch::Adder;
use crate::library::Mgpu;
use crate::measure::Target::AtMost;
use crate::measure::{interleave, report};

/// The two states cannot be interleaved, so each is timed against the floor.
pub fn crowded_against_empty(ours: &Mgpu, plain: &Mgpu) {
    let (adder, floor) = (Adder::new(ours), Adder::new(plain));
    let (spirv, stream) = (kernels::spirv("bench.cl"), ours.stream());
    let measure = || {
        let [floor, calls @ ..] = interleave(
            101,
            200,
            [
                &mut || floor.reusing_everything(),
                &mut || adder.sequence(),
                &mut || ours.free(ours.alloc(4096, stream, 0), stream),
                &mut || ours.unload(ours.load(&spirv)),
            ],
        );
        calls.map(|times| (times.over(&floor), times))
    };

    let empty = measure();
    for index in 0..100_000 {
        ours.alloc(64 + index % 256, stream, 0);
        adder.launch_on(ours.stream());
    }
    for generator in 0..1000u32 {
        // The header's third word names the generator, and changes nothing but the content.
        ours.load(&[&spirv[..8], &generator.to_le_bytes(), &spirv[12..]].concat());
    }
    std::thread::scope(|scope| (0..64).for_each(|_| _ = scope.spawn(|| adder.sequence())));
    let crowded = measure();

    let names = ["Launch sequence", "Allocate and free", "Load and unload"];
    for (name, (empty, crowded)) in names.into_iter().zip(empty.into_iter().zip(crowded)) {
        let times = format!("{}, empty {}", crowded.1, empty.1);
        report(&format!("{name}, crowded"), times, "empty", crowded.0 / empty.0, AtMost(1.5));
    }
}
