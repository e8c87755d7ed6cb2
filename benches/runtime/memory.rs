//! Large copies and fills.

use std::hint::black_box;

use crate::kernels;
use crate::library::Mgpu;
use crate::measure::Target::{AtLeast, AtMost};
use crate::measure::{interleave, report};

const BUFFER_FLOATS: usize = (48 << 20) / 4;
const FILL_BYTES: usize = 64 << 20;

/// What the sparse compiler emits around one kernel.
pub fn five_buffers(ours: &Mgpu, plain: &Mgpu) {
    let (spirv, input) = (kernels::spirv("bench.cl"), vec![1.5f32; BUFFER_FLOATS]);
    let [mut through_ours, mut through_plain] = [ours, plain].map(|mgpu| {
        let (module, input) = (mgpu.load(&spirv), &input);
        let mut output = vec![1.0f32; BUFFER_FLOATS];
        move || {
            let streams = [(); 5].map(|()| mgpu.stream());
            let blocks = streams.map(|stream| mgpu.upload(input, stream));
            for stream in streams {
                mgpu.sync(stream);
                mgpu.destroy_stream(stream);
            }
            let (function, stream) = (mgpu.kernel(module, c"add_four"), mgpu.stream());
            mgpu.launch_on(function, [BUFFER_FLOATS / 256, 256], stream, &blocks);
            output[BUFFER_FLOATS - 1] = 0.0;
            mgpu.download_into(&mut output, blocks[0], stream);
            blocks.into_iter().for_each(|block| mgpu.free(block, stream));
            mgpu.destroy_stream(stream);
            assert_eq!(output[BUFFER_FLOATS - 1], 7.5);
        }
    });
    let [ours, plain] = interleave(9, 1, [&mut through_ours, &mut through_plain]);
    let times = format!("{ours}, plain {plain}");
    report("Five 48 MiB buffers", times, "faster than plain", plain.over(&ours), AtLeast(2.0));
}

pub fn fill(mgpu: &Mgpu) {
    let stream = mgpu.stream();
    let block = mgpu.alloc(FILL_BYTES, stream, 0);
    let mut host = vec![1u8; FILL_BYTES];
    let [ours, memset] = interleave(
        31,
        2,
        [
            &mut || {
                mgpu.fill32(block, 2.5f32.to_bits(), FILL_BYTES / 4, stream);
                mgpu.sync(stream);
            },
            &mut || black_box(&mut host).fill(black_box(7)),
        ],
    );
    let mut last = [0.0];
    mgpu.download_into(&mut last, block + FILL_BYTES - 4, stream);
    assert_eq!(last, [2.5]);
    let times = format!("{ours}, memset {memset}");
    report("32-bit fill of 64 MiB", times, "memset", ours.over(&memset), AtMost(1.2));
}
