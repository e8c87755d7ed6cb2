//! Drives `mlir-opt` from a program to what `mlir-runner` takes.
//!
//! A [`Plan`] is a list of named steps. Stock passes do all that they can; between them the
//! program is a tree of ops, on which rewrites mend what no stock pass does.
#![forbid(unsafe_code)]

mod diagnose;
mod emit;
mod host;
mod kernel;
mod legalize;
mod library;
mod mlir_opt;
mod numeric;
mod passes;
mod plan;
mod program;
mod reference;
mod sparse;
mod steps;
mod toolchain;
mod views;

use anyhow::{Result, bail};

pub use plan::Pipeline;
use plan::{Action, Plan};
pub use program::Program;
pub use toolchain::Toolchain;

/// What a program is lowered for.
#[derive(Clone, Copy)]
pub struct Target {
    /// MLIR's major version.
    pub mlir: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    pub pipeline: Pipeline,
    /// The step after which to stop.
    pub last_step: Option<&'a str>,
    /// Whether to work out [`Lowered::stock_arguments`].
    pub find_stock_arguments: bool,
}

pub struct Lowered {
    /// The program in MLIR's usual form.
    pub text: String,
    /// The arguments with which `mlir-opt` alone gives the same, if it does.
    pub stock_arguments: Option<Vec<String>>,
}

pub fn lower(toolchain: &Toolchain, program: &Program, request: Request) -> Result<Lowered> {
    let (first, second) = Plan::choose(&program.module, request.pipeline, toolchain.target())?;
    let attempt = |plan: Plan| follow(&plan, toolchain, program, request);
    // If both fail, the first error is the one that names an op.
    attempt(first).or_else(|error| second.and_then(|plan| attempt(plan).ok()).ok_or(error))
}

/// The program with its kernels as loops on the host, or else why there is no such program.
pub fn reference(toolchain: &Toolchain, program: &Program) -> Result<String> {
    Ok(follow(&Plan::reference(&program.module)?, toolchain, program, Request::default())?.text)
}

/// The name and the purpose of each step that `program` goes through.
pub fn list_steps(
    toolchain: &Toolchain,
    program: &Program,
    pipeline: Pipeline,
) -> Result<Vec<(&'static str, &'static str)>> {
    let (plan, _) = Plan::choose(&program.module, pipeline, toolchain.target())?;
    Ok(plan.steps.iter().map(|step| (step.name, step.purpose)).collect())
}

fn follow(
    plan: &Plan,
    toolchain: &Toolchain,
    program: &Program,
    request: Request,
) -> Result<Lowered> {
    let names: Vec<&str> = plan.steps.iter().map(|step| step.name).collect();
    let count = match request.last_step {
        None => names.len(),
        Some(last) => match names.iter().position(|&name| name == last) {
            Some(position) => position + 1,
            None => bail!("the program has no step `{last}`; its steps are: {}", names.join(", ")),
        },
    };
    let mut stages =
        mlir_opt::Stages::new(toolchain, program.module.clone(), request.find_stock_arguments);
    let target = toolchain.target();
    for step in &plan.steps[..count] {
        match step.action {
            Action::Passes(choose) => stages.run(&choose(&stages.module, target))?,
            Action::Rewrite(rewrite) => stages.rewrite(rewrite)?,
            Action::Custom(act) => act(&mut stages)?,
        }
    }
    stages.finish()
}
