//! What the calls of small programs cost the host, beside a launch sequence.

use std::cell::Cell;

use crate::kernels;
use crate::library::{Handle, Mgpu, NULL};
use crate::measure::{Target, interleave, report};

const BYTES: usize = 4096;

struct Program<'a> {
    mgpu: &'a Mgpu,
    module: Handle,
    blocks: [usize; 4],
    host: usize,
    turn: Cell<usize>,
}

impl<'a> Program<'a> {
    fn new(mgpu: &'a Mgpu) -> Self {
        let blocks = [(); 4].map(|()| mgpu.upload(&[0u8; BYTES], NULL));
        mgpu.sync(NULL);
        let host = vec![0u8; 4 * BYTES].leak().as_mut_ptr() as usize;
        Self {
            mgpu,
            module: mgpu.load(&kernels::spirv("bench.cl")),
            blocks,
            host,
            turn: Cell::new(0),
        }
    }

    fn on_new_stream(&self, work: impl FnOnce(Handle)) {
        let stream = self.mgpu.stream();
        work(stream);
        self.mgpu.finish(stream);
    }

    fn sequence(&self) {
        let (function, [a, b, c, _]) = (self.mgpu.kernel(self.module, c"add"), self.blocks);
        self.on_new_stream(|stream| self.mgpu.launch_on(function, [4, 64], stream, &[a, b, c]));
    }

    /// Each launch has another kernel, grid or pointers than the one before.
    fn varied(&self, launches: usize) {
        self.on_new_stream(|stream| {
            for _ in 0..launches {
                let turn = self.turn.replace(self.turn.get() + 1);
                let (shape, block) = ([1 + turn % 5, 64], |index| self.blocks[(turn + index) % 4]);
                let kernel = |name| self.mgpu.kernel(self.module, name);
                match turn % 3 {
                    0 => self.mgpu.launch_on(
                        kernel(c"add_four"),
                        shape,
                        stream,
                        &[0, 1, 2, 3, 1].map(block),
                    ),
                    _ => self.mgpu.launch_on(kernel(c"add"), shape, stream, &[0, 1, 2].map(block)),
                }
            }
        });
    }

    fn four_uploads(&self) {
        self.on_new_stream(|stream| {
            for (index, &block) in self.blocks.iter().enumerate() {
                self.mgpu.copy(block, self.host + index * BYTES, BYTES, stream);
            }
        });
    }

    fn round_trip(&self) {
        self.on_new_stream(|stream| {
            let block = self.mgpu.alloc(BYTES, stream, 0);
            self.mgpu.copy(block, self.host, BYTES, stream);
            self.mgpu.copy(self.host, block, BYTES, stream);
            self.mgpu.free(block, stream);
        });
    }
}

pub fn beside_the_launch_sequence(mgpu: &Mgpu) {
    rows("", mgpu, (mgpu, "the sequence"), [const { Target::None }; 5]);
}

/// For a simulated GPU. `direct` is the library on the Level Zero back end.
pub fn beside_the_direct_sequence(label: &str, backend: &str, mgpu: &Mgpu, direct: &Mgpu) {
    let limit =
        |wanted, ratio| if backend == wanted { Target::AtMost(ratio) } else { Target::None };
    let targets = [
        limit("sycl", 3.3),
        Target::None,
        Target::None,
        limit("level_zero", 2.1),
        limit("level_zero", 1.5),
    ];
    rows(&format!(", {label}"), mgpu, (direct, "the direct sequence"), targets);
}

fn rows(suffix: &str, mgpu: &Mgpu, (yardstick, what): (&Mgpu, &str), targets: [Target; 5]) {
    let (ours, yardstick) = (Program::new(mgpu), Program::new(yardstick));
    let [unit, rows @ ..] = interleave(
        41,
        100,
        [
            &mut || yardstick.sequence(),
            &mut || ours.sequence(),
            &mut || ours.varied(1),
            &mut || ours.varied(16),
            &mut || ours.four_uploads(),
            &mut || ours.round_trip(),
        ],
    );
    let names = [
        "Launch sequence",
        "Varied launches",
        "Chain of 16 launches",
        "Four uploads of 4 KiB",
        "Round trip of 4 KiB",
    ];
    for ((name, times), target) in names.into_iter().zip(rows).zip(targets) {
        report(&format!("{name}{suffix}"), times.to_string(), what, times.over(&unit), target);
    }
}
