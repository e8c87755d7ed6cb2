//! The compiler's launch sequence.

use crate::kernels;
use crate::library::{Handle, Mgpu};
use crate::measure::Target::{AtLeast, AtMost};
use crate::measure::{interleave, report};

const ONE_THREAD: [usize; 2] = [1, 1];

/// A kernel of three pointers and one thread, ready to be launched through one library.
pub struct Adder<'a> {
    mgpu: &'a Mgpu,
    spirv: Vec<u8>,
    module: Handle,
    function: Handle,
    stream: Handle,
    blocks: [usize; 3],
}

impl<'a> Adder<'a> {
    pub fn new(mgpu: &'a Mgpu) -> Self {
        let (spirv, stream) = (kernels::spirv("bench.cl"), mgpu.stream());
        let module = mgpu.load(&spirv);
        let blocks = [&[0.0f32], &[1.5], &[2.0]].map(|value| mgpu.upload(value, stream));
        mgpu.sync(stream);
        Self { mgpu, spirv, module, function: mgpu.kernel(module, c"add"), stream, blocks }
    }

    /// Through a plain wrapper, this is the floor: the driver's launch and wait, and nothing else.
    pub fn reusing_everything(&self) {
        self.mgpu.launch_on(self.function, ONE_THREAD, self.stream, &self.blocks);
        self.mgpu.sync(self.stream);
    }

    pub fn launch_on(&self, stream: Handle) {
        self.mgpu.launch_on(self.function, ONE_THREAD, stream, &self.blocks);
    }

    pub fn sequence(&self) {
        self.sequence_in(self.module);
    }

    fn sequence_in(&self, module: Handle) {
        let (function, stream) = (self.mgpu.kernel(module, c"add"), self.mgpu.stream());
        self.mgpu.launch_on(function, ONE_THREAD, stream, &self.blocks);
        self.mgpu.sync(stream);
        self.mgpu.destroy_stream(stream);
    }

    fn assert_result(&self) {
        let mut sum = [0.0];
        self.mgpu.download_into(&mut sum, self.blocks[0], self.stream);
        assert_eq!(sum, [3.5]);
    }
}

pub fn sequence(ours: &Mgpu, plain: &Mgpu, over_plain: f64) {
    let (ours, plain) = (Adder::new(ours), Adder::new(plain));
    // Another module, so that nothing else keeps it loaded. A trailing NUL changes only its key.
    let reloaded = [&ours.spirv[..], &[0]].concat();
    let [sequence, with_load, floor, baseline] = interleave(
        201,
        200,
        [
            &mut || ours.sequence(),
            &mut || {
                let module = ours.mgpu.load(&reloaded);
                ours.sequence_in(module);
                ours.mgpu.unload(module);
            },
            &mut || plain.reusing_everything(),
            &mut || plain.sequence(),
        ],
    );
    ours.assert_result();
    plain.assert_result();
    let work = "Launch sequence";
    report(
        work,
        format!("{sequence}, floor {floor}"),
        "the floor",
        sequence.over(&floor),
        AtMost(1.1),
    );
    let (times, ratio) = (format!("{sequence}, plain {baseline}"), baseline.over(&sequence));
    report(work, times, "faster than plain", ratio, AtLeast(over_plain));
    let ratio = with_load.over(&sequence);
    report("With load and unload", with_load.to_string(), "the sequence", ratio, AtMost(1.3));
}

pub fn resident_memory(ours: &Mgpu) {
    let adder = Adder::new(ours);
    let kibibytes_after = |launches| {
        (0..launches).for_each(|_| adder.sequence());
        let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
        statm.split(' ').nth(1).unwrap().parse::<f64>().unwrap() * 4.0
    };
    let (before, after) = (kibibytes_after(10_000), kibibytes_after(1_000_000));
    let sizes = format!("{before} KiB, then {after} KiB");
    report("One million sequences", sizes, "the resident memory", after / before, AtMost(1.01));
}
