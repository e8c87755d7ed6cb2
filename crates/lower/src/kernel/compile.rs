//! Compiles each `gpu.module` in a process of its own.
//!
//! LLVM's SPIR-V back end keeps state from one module to the next, and then gives two labels one
//! id. A process for each also tells which kernel a crash belongs to.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Ok, Result};
use mlir_tree::{Module, Op};

use super::subgroups;
use crate::mlir_opt::{Stages, checked, run_passes};
use crate::plan::FIRST_WITH_LLVM_ROUTE;
use crate::views::{
    for_each_named, host_ops, is_kernel, object_content, targets, with_object_content,
};
use crate::{Toolchain, culprit, diagnose, passes};

struct Compiled {
    binary: Op,
    passes: Vec<String>,
    options: Vec<String>,
    is_patched: bool,
}

pub fn compile(stages: &mut Stages) -> Result<()> {
    let module = &stages.module;
    let sources: Vec<&Op> = host_ops(&module.root).filter(|op| op.name == "gpu.module").collect();
    let compiled = in_parallel(&sources, |source| {
        compile_one(stages.toolchain, module, source)
            .with_context(|| format!("cannot compile {}", culprit::describe(module, source)))
    });
    let mut compiled = compiled.into_iter().collect::<Result<VecDeque<_>>>()?;
    let is_stock = compiled.len() == 1 && !compiled[0].is_patched;
    if let Some(only) = compiled.front() {
        stages.note_passes(&only.passes);
        stages.stock_options.clone_from(&only.options);
    }
    let mut replace = |module: &mut Module| {
        for_each_named(&mut module.root, "gpu.module", &mut |op| {
            let mut binary = compiled.pop_front().context("a gpu.module was not compiled")?.binary;
            binary.location = op.location.clone();
            *op = binary;
            Ok(())
        })
    };
    if is_stock { replace(&mut stages.module) } else { stages.rewrite(replace) }
}

fn compile_one(toolchain: &Toolchain, module: &Module, source: &Op) -> Result<Compiled> {
    let is_xevm = targets(source).iter().any(|target| target.mnemonic() == "#xevm.target");
    let names_format = is_xevm && toolchain.version > FIRST_WITH_LLVM_ROUTE;
    let passes = passes::of(&[if names_format { "compile-to-spirv" } else { "compile" }]);
    let input = module.print_alone(source);
    let mut extensions: Vec<String> = Vec::new();
    loop {
        let option = format!("--spirv-ext=+{}", extensions.join(",+"));
        let options = Vec::from_iter((!extensions.is_empty()).then_some(option));
        let output = run_passes(toolchain, &passes, &options, &input)?;
        // LLVM uses no extension unasked, and names them one at a time.
        match diagnose::missing_extension(&String::from_utf8_lossy(&output.stderr)) {
            Some(name) if !extensions.contains(&name) => extensions.push(name),
            _ => {
                let result = Module::parse(&checked(toolchain, output)?)?;
                let binary = result.ops().find(|op| op.name == "gpu.binary");
                let binary = binary.context("mlir-opt made no gpu.binary of it")?.clone();
                let sizes = subgroup_sizes(source, is_xevm);
                let binary = with_subgroup_sizes(binary, &sizes)?;
                return Ok(Compiled { binary, passes, options, is_patched: !sizes.is_empty() });
            }
        }
    }
}

/// The kernels that may not get their subgroup size: XeVM's target forces one, on the first alone.
fn subgroup_sizes(source: &Op, is_xevm: bool) -> Vec<(String, u32)> {
    let sizes = subgroups::chosen(source).into_iter();
    let forced = source.children().find(|op| is_xevm && is_kernel(op)).and_then(Op::symbol);
    let unusual = sizes.filter(|it| forced.as_ref() != Some(&it.0) || it.1 != subgroups::XE_SIZE);
    unusual.map(|(name, size)| (name, size as u32)).collect()
}

fn with_subgroup_sizes(mut binary: Op, sizes: &[(String, u32)]) -> Result<Op> {
    if let ([object], [_, ..]) = (&targets(&binary)[..], sizes) {
        let mut bytes = object_content(object).context("the gpu.binary holds no module")?;
        for (kernel, size) in sizes {
            bytes = mgpu_spirv::with_subgroup_size(&bytes, kernel, *size)?;
        }
        binary.set("objects", format!("[{}]", with_object_content(object, &bytes)));
    }
    Ok(binary)
}

/// The results are in the order of `items`.
fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let drain = || {
        let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&at| at < items.len());
        std::iter::from_fn(claim).map(|at| (at, work(&items[at]))).collect::<Vec<_>>()
    };
    let count = thread::available_parallelism().map_or(1, NonZero::get).min(items.len());
    let mut results: Vec<(usize, R)> = thread::scope(|scope| {
        let workers: Vec<_> = (0..count).map(|_| scope.spawn(drain)).collect();
        let finished = workers.into_iter().map(|worker| worker.join());
        finished
            .flat_map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    results.sort_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}
