//! One short program that makes the back end use every driver function that SPIR-V needs.

use crate::fixtures::{host_pages, read, shared_words, step, write};
use crate::support::{Mgpu, NULL, kernels};

pub const OUTPUT: &str = "kernel says 1\n";
/// Makes the loader wrap handles, as it does for an older driver beside another.
pub const WRAPPING: [(&str, &str); 2] =
    [("ZE_ENABLE_LOADER_INTERCEPT", "1"), ("ZE_ENABLE_LOADER_DRIVER_DDI_PATH", "0")];

/// Asserts each of its results.
pub fn workload(mgpu: &Mgpu) {
    let (first, second, event) = (mgpu.stream(), mgpu.stream(), mgpu.event());
    let (block, cell) = (mgpu.upload(&[1u32, 2], first), shared_words(mgpu, 2));
    mgpu.fill32(block + 4, 5, 1, first);
    step(mgpu, block, 2, 1, first);
    mgpu.record(event, first);
    mgpu.wait_event(second, event);
    mgpu.copy(cell, block, 8, second);
    mgpu.free(block, NULL);
    // Fits only once the free above has reached the driver.
    let filler = mgpu.alloc((256 << 20) - 64, NULL, 0);
    mgpu.sync(second);
    assert_eq!([read(cell, 0), read(cell, 1)], [4, 16]);
    mgpu.free(filler, NULL);

    let page = host_pages(1);
    mgpu.register(page, 8);
    write(page, 0, 2);
    step(mgpu, page, 1, 1, first);
    mgpu.record(event, first);
    let module = mgpu.load(&kernels::spirv("printf.cl"));
    mgpu.launch(mgpu.function(module, "greet"), 1, second, &[&cell, &1u32, &0u32]);
    mgpu.unload(module);
    mgpu.sync_event(event);
    assert_eq!(read(page, 0), 7);
    mgpu.unregister(page);
    mgpu.sync(second);

    mgpu.set_default_device(1);
    let remote = mgpu.alloc(4, NULL, 0);
    mgpu.copy(remote, cell + 4, 4, NULL);
    step(mgpu, remote, 1, 2, NULL);
    assert_eq!(mgpu.download::<u32>(remote, 1, NULL), [50]);
}
