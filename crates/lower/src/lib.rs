//! Drives `mlir-opt` from a program to what `mlir-runner` takes.
//!
//! A [`Plan`] is a list of named steps. Stock passes do all that they can; between them the
//! program is a tree of ops, on which rewrites mend what no stock pass does.
#![forbid(unsafe_code)]

mod culprit;
mod diagnose;
mod emit;
pub mod entry;
mod host;
mod kernel;
mod legalize;
mod library;
mod linalg;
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
mod weights;

use std::sync::Arc;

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

/// The kind of device that tile sizes are chosen for. The result runs on either.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Device {
    Cpu,
    Gpu,
}

/// How the program is entered. For all but the first, its weights are [`Lowered::weights`].
#[derive(Clone, Copy, Debug, Default)]
pub enum Entry<'a> {
    /// As it is written.
    #[default]
    Own,
    /// By [`entry::FUNCTION`], which calls this function.
    Runner(&'a str),
    /// From C, through these functions.
    C(&'a [&'a str]),
}

#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    pub entry: Entry<'a>,
    /// Is told of each step as it begins, and gets `None` at the end.
    pub progress: Option<fn(Option<&str>)>,
    pub pipeline: Pipeline,
    /// The step after which to stop.
    pub last_step: Option<&'a str>,
    /// Steps to leave out, which shows what they mend.
    pub skipped: &'a [String],
    /// Whether to work out [`Lowered::stock_arguments`].
    pub find_stock_arguments: bool,
}

pub struct Lowered {
    /// The program in MLIR's usual form.
    pub text: String,
    /// The large constants that the text does not hold.
    pub weights: Arc<Vec<u8>>,
    /// The arguments with which `mlir-opt` alone gives the same, if it does.
    pub stock_arguments: Option<Vec<String>>,
}

pub fn lower(toolchain: &Toolchain, program: &Program, request: Request) -> Result<Lowered> {
    let (first, second) = Plan::choose(&program.module, request.pipeline, toolchain.target())?;
    let attempt = |plan: &Plan| {
        let outcome = follow(plan, toolchain, program, request);
        request.progress.inspect(|report| report(None));
        outcome
    };
    // If both fail, the first error is the one that names an op.
    attempt(&first).or_else(|error| match second.map(|plan| attempt(&plan)) {
        Some(Ok(lowered)) => {
            if first.is_tiled {
                eprintln!("mgpu: the kernels are not tiled, and will be slow: {error:#}");
            }
            Ok(lowered)
        }
        _ => Err(error),
    })
}

/// The program with its kernels as loops on the host, or else why there is no such program.
pub fn reference(toolchain: &Toolchain, program: &Program) -> Result<String> {
    Ok(reference_for(toolchain, program, Entry::Own)?.text)
}

pub fn reference_for(toolchain: &Toolchain, program: &Program, entry: Entry) -> Result<Lowered> {
    let plan = Plan::reference(&program.module, toolchain.target())?;
    follow(&plan, toolchain, program, Request { entry, ..Request::default() })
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
    entry::expose(&mut stages.module, request.entry);
    for (position, step) in plan.steps[..count].iter().enumerate() {
        let state = format!("lowering, step {} of {count}: {}", position + 1, step.name);
        request.progress.inspect(|report| report(Some(&state)));
        if let (Entry::Runner(name), true) = (request.entry, position == plan.front_steps) {
            entry::add_caller(&mut stages.module, name)?;
            stages.run(&passes::of(&["read"]))?;
        }
        if let (Entry::C(names), true) =
            (request.entry, position == plan.front_steps && !plan.is_tiled)
        {
            stages.rewrite(|module| entry::register_buffers_of_callers(module, names))?;
        }
        if request.skipped.iter().any(|name| name == step.name) {
            continue;
        }
        match step.action {
            Action::Passes(choose) => stages.run(&choose(&stages.module, target))?,
            Action::Rewrite(rewrite) => stages.rewrite(rewrite)?,
            Action::Custom(act) => act(&mut stages)?,
        }
    }
    if let Entry::Own = request.entry {
        let mut lowered = stages.finish()?;
        program.weights.attach(&mut lowered.text);
        return Ok(lowered);
    }
    if let Entry::C(_) = request.entry {
        entry::rename_main(&mut stages.module);
    }
    program.weights.detach(&mut stages.module)?;
    Ok(Lowered { weights: program.weights.bytes.clone(), ..stages.finish()? })
}
