//! Drives `mlir-opt` from a program to what `mlir-runner` takes.
//!
//! The passes run in stages. Between them the program is in MLIR's generic form, where we can
//! read its ops and mend what no stock pass does.

mod diagnose;
mod host_memory;
mod kernel_rewrites;
mod launch_loops;
mod mlir_opt;
mod pipeline;
mod program;
mod sparse_results;
mod tokens;

use std::path::PathBuf;

use anyhow::Result;

use crate::source::Source;
use crate::toolchain::Toolchain;
use mlir_opt::Stages;
use pipeline::{Front, Pipeline, Plan, Route};
pub use program::Program;

const FIRST_TO_READ_ATTACHED_TARGETS: u32 = 22;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The MLIR program, or - for standard input
    pub file: PathBuf,

    #[command(flatten)]
    pub options: Options,
}

#[derive(clap::Args)]
pub struct Options {
    /// How to lower the program
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
    pub pipeline: Pipeline,

    /// The mlir-opt to use; the runner and its libraries come from the same installation
    /// [default: mlir-opt, else the newest mlir-opt-N, on PATH]
    #[arg(long, value_name = "PROGRAM")]
    mlir_opt: Option<PathBuf>,
}

impl Options {
    pub fn toolchain(&self) -> Result<Toolchain> {
        Toolchain::find(self.mlir_opt.as_deref())
    }
}

pub struct Lowered {
    pub text: String,
    pub pipeline: Pipeline,
    /// The arguments with which `mlir-opt` alone gives the same, if it does.
    pub stock_arguments: Option<Vec<String>>,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let source = Source::read(&arguments.file)?;
    let toolchain = arguments.options.toolchain()?;
    let program = Program::parse(&toolchain, &source)?;
    crate::print(lower(&toolchain, &source, &program, arguments.options.pipeline)?.text)
}

/// The name and the content of each module that the program would load.
pub fn binaries(source: &Source, options: &Options) -> Result<Vec<(String, Vec<u8>)>> {
    let toolchain = options.toolchain()?;
    let program = Program::parse(&toolchain, source)?;
    let lowered = lower(&toolchain, source, &program, options.pipeline)?;
    Ok(mlir_opt::parse(&toolchain, lowered.text.as_bytes(), &source.name)?.binaries())
}

pub fn lower(
    toolchain: &Toolchain,
    source: &Source,
    program: &Program,
    pipeline: Pipeline,
) -> Result<Lowered> {
    let attempt = |plan: Plan| -> Result<Lowered> {
        let mut stages = Stages::new(toolchain, program.clone());
        let text = match plan.front {
            Front::Lowered => stages.finish(None)?,
            _ => follow(plan, &mut stages, toolchain.version)?,
        };
        let stock_arguments = stages.stock_arguments().filter(|_| !source.converted);
        Ok(Lowered { text, pipeline, stock_arguments })
    };
    let (first, second) = Plan::choose(program, pipeline, toolchain.version)?;
    // If both fail, the first error is about the route that the program was written for.
    attempt(first).or_else(|error| second.and_then(|plan| attempt(plan).ok()).ok_or(error))
}

fn follow(plan: Plan, stages: &mut Stages, version: u32) -> Result<String> {
    stages.run(&plan.front.passes(stages.program()))?;
    match plan.front {
        Front::Linalg => stages.rewrite(host_memory::register)?,
        Front::Sparse => stages.rewrite(sparse_results::copy_back)?,
        _ => {}
    }

    if plan.force_async || tokens::are_missing(stages.program()) {
        stages.rewrite(tokens::hide)?;
        stages.run(&[pipeline::ASYNC_REGION])?;
        stages.rewrite(tokens::reveal)?;
    }

    stages.rewrite(tokens::lower_deallocations)?;
    stages.rewrite(launch_loops::release_arguments)?;

    match plan.route {
        Route::Spirv => {
            stages.rewrite(kernel_rewrites::add_entry_point_abi)?;
            if version < FIRST_TO_READ_ATTACHED_TARGETS {
                stages.rewrite(kernel_rewrites::add_target_environment)?;
            }
        }
        Route::Llvm => {
            stages.rewrite(kernel_rewrites::set_subgroup_size)?;
            stages.rewrite(kernel_rewrites::number_address_spaces)?;
        }
    }
    stages.run(&plan.back_passes(stages.program()))?;
    diagnose::check_nothing_is_left(stages.program())?;
    stages.finish(Some(plan.route.serializer(version)))
}
