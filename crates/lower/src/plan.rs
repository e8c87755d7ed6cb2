//! Which steps a program goes through.

use anyhow::{Result, bail, ensure};
use mlir_tree::{Module, Op};

use crate::host::mapped_loops::is_mapped;
use crate::mlir_opt::Stages;
use crate::{Target, diagnose, linalg, steps, views};

/// The first MLIR whose XeVM target compiles kernels with LLVM's SPIR-V back end.
pub const FIRST_WITH_LLVM_ROUTE: u32 = 22;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Pipeline {
    /// Choose from the program's ops
    #[default]
    Auto,
    /// The program's own kernels, through LLVM's SPIR-V back end (MLIR 22 and later)
    General,
    /// Like general, and give tokens to every gpu op that has none
    Async,
    /// The program's own kernels, through the spirv dialect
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

#[derive(Clone, Copy)]
pub struct Step {
    pub name: &'static str,
    pub purpose: &'static str,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub enum Action {
    /// Stock passes, chosen for the program as it then is.
    Passes(fn(&Module, Target) -> Vec<String>),
    Rewrite(fn(&mut Module) -> Result<()>),
    /// A step that needs both, or the target.
    Custom(fn(&mut Stages) -> Result<()>),
}

pub const fn rewrite(
    name: &'static str,
    purpose: &'static str,
    rewrite: fn(&mut Module) -> Result<()>,
) -> Step {
    Step { name, purpose, action: Action::Rewrite(rewrite) }
}

pub struct Plan {
    pub steps: Vec<Step>,
    /// After this many, the program has outlined kernels and no tensors.
    pub front_steps: usize,
    pub is_tiled: bool,
}

/// How a program gets its kernels.
#[derive(Clone, Copy, PartialEq)]
enum Front {
    Gpu,
    /// As `Gpu`, with XeGPU ops in the kernels.
    Xe,
    /// As `Linalg`, with full work-groups and buffers on the device.
    Tiled,
    Linalg,
    Sparse,
    SparseGenerated,
    SparseLibrary,
    Lowered,
}

/// How kernels become SPIR-V.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Llvm,
    Spirv,
}

impl Plan {
    /// The plan to follow, and perhaps another to try if that fails.
    pub fn choose(
        module: &Module,
        pipeline: Pipeline,
        target: Target,
    ) -> Result<(Plan, Option<Plan>)> {
        let has_llvm_route = target.mlir >= FIRST_WITH_LLVM_ROUTE;
        let front = match pipeline {
            Pipeline::General | Pipeline::Async => Front::Gpu,
            Pipeline::Auto | Pipeline::Spirv => Front::of(module),
            Pipeline::Linalg => Front::Linalg,
            Pipeline::Sparse => Front::SparseGenerated,
            Pipeline::SparseLibrary => Front::SparseLibrary,
            Pipeline::None => Front::Lowered,
        };
        let is_xe = front == Front::Gpu && views::has_dialect(module, "xegpu");
        let front = if is_xe { Front::Xe } else { front };
        let plan = |route| Plan::of(front, route, pipeline == Pipeline::Async);
        let needs_spirv = module.ops().any(|op| {
            op.dialect() == "spirv"
                || views::targets(op).iter().any(|it| it.mnemonic().starts_with("#spirv."))
        });
        Ok(match pipeline {
            Pipeline::General => {
                ensure!(
                    has_llvm_route,
                    "the general pipeline needs MLIR {FIRST_WITH_LLVM_ROUTE} or later, and this is {}",
                    target.mlir
                );
                (plan(Route::Llvm), None)
            }
            _ if pipeline == Pipeline::Spirv || needs_spirv || !has_llvm_route => {
                (plan(Route::Spirv), None)
            }
            _ if module.mentions("#spirv.") => (plan(Route::Llvm), Some(plan(Route::Spirv))),
            _ if front == Front::Linalg && linalg::takes(module) => {
                (Plan::of(Front::Tiled, Route::Llvm, false), Some(plan(Route::Llvm)))
            }
            _ => (plan(Route::Llvm), None),
        })
    }

    /// The plan that leaves the device out.
    pub fn reference(module: &Module, target: Target) -> Result<Plan> {
        let front = match Front::of(module) {
            Front::Lowered => bail!("the program is lowered already"),
            Front::Sparse => steps::sparse::ON_HOST.into(),
            Front::Linalg if target.mlir >= FIRST_WITH_LLVM_ROUTE => {
                [linalg::DECOMPOSE, steps::front::ON_HOST].concat()
            }
            _ => steps::front::ON_HOST.into(),
        };
        Ok(Plan {
            steps: [&front, steps::reference::HOST].concat(),
            front_steps: front.len(),
            is_tiled: false,
        })
    }

    fn of(front: Front, route: Route, force_tokens: bool) -> Plan {
        let is_tiled = front == Front::Tiled;
        let front = match front {
            Front::Gpu => steps::front::GPU,
            Front::Xe => &[steps::front::GPU, &[steps::xe::DISTRIBUTE]].concat(),
            Front::Tiled => {
                &[linalg::DECOMPOSE, linalg::TILE, steps::front::OTHER_LOOPS, linalg::PLACE]
                    .concat()
            }
            Front::Linalg => steps::front::LINALG,
            Front::Sparse => steps::sparse::BOTH,
            Front::SparseGenerated => steps::sparse::GENERATED,
            Front::SparseLibrary => steps::sparse::LIBRARY,
            Front::Lowered => return Plan { steps: Vec::new(), front_steps: 0, is_tiled },
        };
        let tokens = if force_tokens { steps::host::ALL_TOKENS } else { steps::host::TOKENS };
        let route = match route {
            Route::Llvm => steps::route::LLVM,
            Route::Spirv => steps::route::SPIRV,
        };
        Plan {
            steps: [front, &[tokens], steps::host::CALLS, route].concat(),
            front_steps: front.len(),
            is_tiled,
        }
    }
}

impl Front {
    fn of(module: &Module) -> Front {
        let launches = module
            .ops()
            .any(|op| matches!(&*op.name, "gpu.launch" | "gpu.launch_func") || is_mapped(op));
        let is_parallel = |op: &Op| {
            op.dialect() == "linalg" || matches!(&*op.name, "scf.parallel" | "scf.forall")
        };
        if module.ops().all(|op| diagnose::is_lowered(op, &module.values)) {
            Front::Lowered
        } else if module.mentions("#sparse_tensor.encoding") {
            Front::Sparse
        } else if !launches && (module.ops().any(is_parallel) || views::has_tensors(module)) {
            Front::Linalg
        } else {
            Front::Gpu
        }
    }
}
