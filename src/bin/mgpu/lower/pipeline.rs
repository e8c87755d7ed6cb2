//! The pass pipelines, and which one a program gets.

use anyhow::{Result, ensure};

use super::program::{Op, Program};

/// The first MLIR whose XeVM target compiles kernels with LLVM's SPIR-V back end.
const FIRST_WITH_LLVM_ROUTE: u32 = 22;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Pipeline {
    /// Choose from the program's ops
    #[default]
    Auto,
    /// The program's own kernels, through LLVM's SPIR-V back end (MLIR 22 and later)
    General,
    /// Like general, and give tokens to every gpu op that has none
    Async,
    /// The program's own kernels, through the spirv dialect; the route for gpu.all_reduce
    Spirv,
    /// Turn linalg ops and parallel loops into kernels
    Linalg,
    /// Turn sparse_tensor code into generated kernels
    Sparse,
    /// Turn sparse_tensor products into calls of the library's sparse kernels
    SparseLibrary,
    /// Run the program as it is
    None,
}

/// How a program gets its kernels.
#[derive(Clone, Copy, PartialEq)]
pub enum Front {
    Gpu,
    Linalg,
    Sparse,
    SparseLibrary,
    Lowered,
}

/// How kernels become SPIR-V.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Llvm,
    Spirv,
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub front: Front,
    pub route: Route,
    pub force_async: bool,
}

pub const ASYNC_REGION: &str = "func.func(gpu-async-region)";

const BUFFERIZE: &[&str] = &[
    "convert-elementwise-to-linalg",
    "convert-tensor-to-linalg",
    "one-shot-bufferize{bufferize-function-boundaries=true function-boundary-type-conversion=identity-layout-map}",
    "convert-bufferization-to-memref",
];

const MAP_LOOPS: &[&str] = &[
    "convert-linalg-to-parallel-loops",
    "func.func(gpu-map-parallel-loops)",
    "convert-parallel-loops-to-gpu",
    "lower-affine",
    "canonicalize",
];

const PREPARE_SPARSE: &[&str] = &["linalg-generalize-named-ops", "linalg-fuse-elementwise-ops"];

const SPARSE_KERNELS: &[&str] = &[
    "sparsification-and-bufferization{parallelization-strategy=dense-outer-loop}",
    "sparse-storage-specifier-to-llvm",
    "canonicalize",
    // One block of this many threads; the default, 1024, is more than some GPUs allow.
    "sparse-gpu-codegen{num-threads=256}",
];

const SPARSE_CALLS: &[&str] = &[
    "sparsification-and-bufferization{enable-gpu-libgen=true}",
    "sparse-storage-specifier-to-llvm",
    "canonicalize",
];

const FINISH_SPARSE: &[&str] =
    &["convert-bufferization-to-memref", "convert-linalg-to-loops", "expand-realloc"];

const OUTLINE: &[&str] = &["gpu-launch-sink-index-computations", "gpu-kernel-outlining"];

const EXPAND: &[&str] = &["convert-vector-to-scf", "convert-complex-to-standard", "arith-expand"];

const CONTROL_FLOW: &[&str] =
    &["expand-strided-metadata", "lower-affine", "convert-scf-to-cf", "convert-math-to-llvm"];

/// What kernels on the spirv route may use. A module declares only those that it needs.
macro_rules! spirv_capabilities {
    () => {
        "Addresses,Kernel,Int8,Int16,Int64,Float16,Float64,Vector16,Groups"
    };
}
pub(super) use spirv_capabilities;

const ATTACH_SPIRV: &str =
    concat!("spirv-attach-target{ver=v1.0 caps=", spirv_capabilities!(), "}");

const TO_SPIRV: &[&str] = &[
    "lower-affine",
    "convert-gpu-to-spirv{use-64bit-index=true}",
    "gpu.module(spirv.module(spirv-lower-abi-attrs,spirv-update-vce))",
];

const LOWER_ASYNC: &[&str] =
    &["async-to-async-runtime", "async-runtime-ref-counting", "convert-async-to-llvm"];

const TO_LLVM: &[&str] =
    &["convert-vector-to-llvm", "convert-to-llvm", "reconcile-unrealized-casts"];

impl Plan {
    /// The plan to follow, and perhaps another to try if that fails.
    pub fn choose(
        program: &Program,
        pipeline: Pipeline,
        version: u32,
    ) -> Result<(Plan, Option<Plan>)> {
        let ops = program.ops();
        let has_llvm_route = version >= FIRST_WITH_LLVM_ROUTE;
        let front = match pipeline {
            Pipeline::General | Pipeline::Async => Front::Gpu,
            Pipeline::Auto | Pipeline::Spirv => Front::of(program, &ops),
            Pipeline::Linalg => Front::Linalg,
            Pipeline::Sparse => Front::Sparse,
            Pipeline::SparseLibrary => Front::SparseLibrary,
            Pipeline::None => Front::Lowered,
        };
        let plan = |route| Plan { front, route, force_async: pipeline == Pipeline::Async };
        let needs_spirv = ops.iter().any(|op| {
            op.dialect() == "spirv"
                || matches!(op.name, "gpu.all_reduce" | "gpu.subgroup_reduce")
                || targets(op).contains("#spirv.")
        });
        Ok(match pipeline {
            Pipeline::General => {
                ensure!(
                    has_llvm_route,
                    "the general pipeline needs MLIR {FIRST_WITH_LLVM_ROUTE} or later, and this is {version}"
                );
                (plan(Route::Llvm), None)
            }
            _ if pipeline == Pipeline::Spirv || needs_spirv || !has_llvm_route => {
                (plan(Route::Spirv), None)
            }
            _ if program.mentions("#spirv.") => (plan(Route::Spirv), Some(plan(Route::Llvm))),
            _ => (plan(Route::Llvm), None),
        })
    }

    /// The passes from outlined kernels to the LLVM dialect.
    pub fn back_passes(&self, program: &Program) -> Vec<&'static str> {
        let ops = program.ops();
        let lacks_target = ops.iter().any(|op| op.name == "gpu.module" && targets(op).is_empty());
        let mut passes = Vec::new();
        match self.route {
            Route::Llvm => {
                passes.extend(EXPAND);
                passes.extend(lacks_target.then_some("xevm-attach-target"));
                passes.push("gpu.module(convert-gpu-to-llvm-spv{use-64bit-index=true})");
                passes.extend(CONTROL_FLOW);
                // Only this pass maps named address spaces and lowers dynamic shared memory.
                if program.mentions("#gpu.address_space<") {
                    passes.push("gpu.module(convert-gpu-to-nvvm)");
                }
                passes.push("gpu-to-llvm");
            }
            Route::Spirv => {
                passes.extend(lacks_target.then_some(ATTACH_SPIRV));
                passes.extend(TO_SPIRV);
                passes.extend(EXPAND);
                passes.extend(CONTROL_FLOW);
                passes.push("gpu-to-llvm{use-bare-pointers-for-kernels=true}");
            }
        }
        if ops.iter().any(|op| op.dialect() == "async") {
            passes.insert(0, "async-func-to-async-runtime");
            passes.extend(LOWER_ASYNC);
        }
        passes.extend(TO_LLVM);
        passes
    }
}

impl Front {
    fn of(program: &Program, ops: &[Op]) -> Front {
        let launches = ops.iter().any(|op| matches!(op.name, "gpu.launch" | "gpu.launch_func"));
        let is_parallel = |op: &Op| op.dialect() == "linalg" || op.name == "scf.parallel";
        if ops.iter().all(is_lowered) {
            Front::Lowered
        } else if program.mentions("#sparse_tensor.encoding") {
            Front::Sparse
        } else if !launches && (ops.iter().any(is_parallel) || has_tensors(ops)) {
            Front::Linalg
        } else {
            Front::Gpu
        }
    }

    /// The passes up to outlined kernels.
    pub fn passes(self, program: &Program) -> Vec<&'static str> {
        let ops = program.ops();
        let when =
            |condition: bool, passes: &'static [&'static str]| if condition { passes } else { &[] };
        let bufferize = when(has_tensors(&ops), BUFFERIZE);
        match self {
            // Beside kernels of the program's own, linalg ops run where they stand.
            Front::Gpu => [
                bufferize,
                when(
                    has_tensors(&ops) || ops.iter().any(|op| op.dialect() == "linalg"),
                    &["convert-linalg-to-loops"],
                ),
                when(ops.iter().any(|op| op.name == "gpu.launch"), OUTLINE),
            ]
            .concat(),
            Front::Linalg => [bufferize, MAP_LOOPS, OUTLINE].concat(),
            Front::Sparse => [PREPARE_SPARSE, SPARSE_KERNELS, FINISH_SPARSE, OUTLINE].concat(),
            Front::SparseLibrary => [PREPARE_SPARSE, SPARSE_CALLS, FINISH_SPARSE, OUTLINE].concat(),
            Front::Lowered => Vec::new(),
        }
    }
}

impl Route {
    /// The pass that compiles kernels. After MLIR 22, XeVM's default is one chip's native code.
    pub fn serializer(self, version: u32) -> &'static str {
        if self == Route::Llvm && version > FIRST_WITH_LLVM_ROUTE {
            "gpu-module-to-binary{format=isa}"
        } else {
            "gpu-module-to-binary"
        }
    }
}

/// Whether `mlir-runner` takes the op.
pub fn is_lowered(op: &Op) -> bool {
    match op.name {
        "builtin.module" | "gpu.binary" => true,
        "gpu.launch_func" => {
            !op.has_tokens() && !op.operand_types().iter().any(|it| it.starts_with("memref<"))
        }
        _ => matches!(op.dialect(), "llvm" | "omp"),
    }
}

fn has_tensors(ops: &[Op]) -> bool {
    ops.iter().any(|op| op.result_types().contains("tensor<"))
}

/// The targets of a `gpu.module`, or the objects of a `gpu.binary`.
fn targets<'a>(op: &Op<'a>) -> &'a str {
    match op.name {
        "gpu.module" => op.attribute("targets"),
        "gpu.binary" => op.attribute("objects"),
        _ => None,
    }
    .unwrap_or_default()
}
