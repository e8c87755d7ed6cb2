//! What we refuse before a driver can crash or misbehave on it.

use crate::bad_input::refused;
use crate::fixtures::basic;
use crate::launches::reporter;
use crate::modules::STORE_TEXT;
use crate::support::{Case, Mgpu, NULL, Target, kernels};

fn get_kernel(mgpu: &Mgpu, opencl_c: &str) {
    mgpu.function(mgpu.load(&kernels::compile(opencl_c)), "k");
}

/// Gets the kernel of `store.spvasm`, with `new` in the place of `old`.
fn get_edited(mgpu: &Mgpu, edits: &[(&str, &str)]) {
    let text = edits.iter().fold(STORE_TEXT.to_owned(), |text, (old, new)| text.replace(old, new));
    mgpu.function(mgpu.load(&kernels::assemble(&text)), "store");
}

pub fn cases() -> Vec<Case> {
    vec![
        refused("import", &["kernel `k`", "imports `malloc`"], |mgpu| {
            get_kernel(mgpu, "global int *malloc(ulong); kernel void k(global ulong *to) { to[0] = (ulong)malloc(4); }");
        }),
        refused("struct_parameter", &["kernel `store`", "parameter 1", "cannot take"], |mgpu| {
            get_edited(mgpu, &[
                ("%signature = OpTypeFunction %void %pointer", "%pair = OpTypeStruct %uint %uint\n%signature = OpTypeFunction %void %pointer %pair"),
                ("%entry =", "%extra = OpFunctionParameter %pair\n%entry ="),
            ]);
        })
        .only(Target::is_cpu),
        refused("capability_of_a_cpu", &["kernel `store`", "capability BFloat16TypeKHR"], |mgpu| {
            get_edited(mgpu, &[("OpCapability Kernel", "OpCapability Kernel\nOpCapability !5116")]);
        })
        .only(Target::is_cpu),
        refused("capability_of_a_gpu", &["kernel `k`", "capability Float64"], |mgpu| {
            get_kernel(mgpu, "kernel void k(global double *to) { to[0] *= 0.1; }");
        })
        .only(Target::is_strict)
        .env("STRICT_WITHOUT", "fp64"),
        refused("subgroup_size", &["kernel `store`", "subgroups of 3"], |mgpu| {
            get_edited(mgpu, &[("%void = ", "OpExecutionMode %store SubgroupSize 3\n%void = ")]);
        }),
        refused("required_block", &["kernel `fixed_block`", "[8, 1, 1]", "required block [4, 2, 1]"], |mgpu| {
            let (kernel, cell) = (reporter(mgpu, "fixed_block"), mgpu.alloc(4, NULL, 0));
            mgpu.launch_shaped(kernel, [1; 3], [4, 2, 1], 0, NULL, &[&cell]);
            mgpu.launch_shaped(kernel, [1; 3], [8, 1, 1], 0, NULL, &[&cell]);
        }),
        refused("static_local_memory", &["kernel `k`", "4000000 bytes of local memory"], |mgpu| {
            get_kernel(mgpu, "kernel void k(global int *to) {
                volatile local int big[1000000]; big[to[0]] = 1; to[1] = big[to[2]]; }");
        }),
        refused("dynamic_local_memory", &["kernel `sum_rows`", "16777216 bytes of local memory"], |mgpu| {
            mgpu.launch_shaped(reporter(mgpu, "sum_rows"), [1; 3], [1; 3], 1 << 24, NULL, &[&0usize, &0u32]);
        }),
        refused("cluster", &["mgpuLaunchClusterKernel", "cluster [2, 1, 1]"], |mgpu| {
            mgpu.launch_cluster(basic(mgpu, "nothing"), 2, 1, 1, 2, 1, 1, 1, 1, 1, 0, NULL, [].as_ptr(), 0);
        }),
        refused("cooperative_grid", &["mgpuLaunchKernelCooperative", "[2, 1, 1]", "one work-group"], |mgpu| {
            mgpu.launch_cooperative(basic(mgpu, "nothing"), 2, 1, 1, 0, 0, 0, 1, 1, 1, 0, NULL, [].as_ptr(), 0);
        })
        .only(Target::is_cpu),
        refused("cooperative_grid_of_a_gpu", &["[3, 3, 1]", "8 work-groups of [512, 1, 1]"], |mgpu| {
            mgpu.launch_cooperative(basic(mgpu, "nothing"), 3, 3, 1, 0, 0, 0, 512, 1, 1, 0, NULL, [].as_ptr(), 0);
        })
        .only(Target::is_strict),
        refused("cooperative_cluster", &["cluster [1, 2, 1]"], |mgpu| {
            mgpu.launch_cooperative(basic(mgpu, "nothing"), 1, 1, 1, 1, 2, 1, 1, 1, 1, 0, NULL, [].as_ptr(), 0);
        }),
        refused("native_binary_on_opencl", &["native GPU binary", "Level Zero"], |mgpu| {
            mgpu.function(mgpu.load(b"!<arch>\n"), "k");
        })
        .only(Target::is_cpu),
        tensor_map("mgpuTensorMapEncodeTiled", |it| it.tensor_map(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)),
        tensor_map("mgpuTensorMapEncodeTiledMemref", |it| _ = it.tensor_map_of_memref(0, 0, 0, 0, 0, 0, 0, 0)),
    ]
}

fn tensor_map(symbol: &'static str, call: fn(&Mgpu)) -> Case {
    refused(symbol, &["mgpuTensorMapEncodeTiled", "NVIDIA"], call).only(Target::is_opencl_cpu)
}
