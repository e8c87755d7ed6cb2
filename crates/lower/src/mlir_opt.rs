//! Runs `mlir-opt`, stage by stage, and remembers what it was asked to do.

use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::thread;

use anyhow::{Context, Result, anyhow};
use mlir_tree::{Attribute, Module};

use crate::{Lowered, Toolchain, culprit, diagnose};

const GENERIC_FORM: [&str; 2] = ["--mlir-print-op-generic", "--mlir-print-debuginfo"];
/// Some rewrites hide ops from a pass by moving them to a dialect that does not exist.
const ALLOW_HIDDEN_OPS: &str = "--allow-unregistered-dialect";

/// Parses source text or bytecode. Locations and errors call it `name`.
pub fn parse(toolchain: &Toolchain, source: &[u8], name: &str) -> Result<Module> {
    let output = invoke(toolchain, &GENERIC_FORM, source)?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr).replace("<stdin>", name);
        let version = toolchain.version;
        return Err(anyhow!("MLIR {version} cannot read {name}:\n{}", diagnose::summary(&errors)));
    }
    let mut module = Module::parse(&String::from_utf8_lossy(&output.stdout))
        .with_context(|| format!("cannot lower {name}"))?;
    let file = Attribute::string(name);
    for alias in module.aliases.values_mut() {
        if let Some(position) = alias.text().strip_prefix("loc(\"<stdin>\":") {
            *alias = format!("loc({file}:{position}").into();
        }
    }
    Ok(module)
}

/// A program on its way through a plan.
pub struct Stages<'a> {
    pub toolchain: &'a Toolchain,
    pub module: Module,
    /// The passes so far, for as long as no rewrite has changed anything.
    stock_passes: Option<Vec<String>>,
    /// The options that those passes need.
    pub stock_options: Vec<String>,
}

impl<'a> Stages<'a> {
    pub fn new(toolchain: &'a Toolchain, module: Module, track_passes: bool) -> Self {
        let stock_passes = track_passes.then(Vec::new);
        Stages { toolchain, module, stock_passes, stock_options: Vec::new() }
    }

    pub fn run(&mut self, passes: &[String]) -> Result<()> {
        if !passes.is_empty() {
            let output = run_passes(self.toolchain, passes, &[], &self.module.to_string())?;
            let has_crashed = output.status.code().is_none();
            let text = checked(self.toolchain, output).map_err(|error| {
                let crashes = |input: &str| {
                    run_passes(self.toolchain, passes, &[], input)
                        .is_ok_and(|it| it.status.code().is_none())
                };
                match has_crashed.then(|| culprit::find(&self.module, crashes)).flatten() {
                    Some(culprit) => error.context(format!("cannot lower {culprit}")),
                    None => error,
                }
            })?;
            self.module = Module::parse(&text)?;
            self.note_passes(passes);
        }
        Ok(())
    }

    /// Records passes that were run on the module by other means.
    pub fn note_passes(&mut self, passes: &[String]) {
        if let Some(stock_passes) = &mut self.stock_passes {
            stock_passes.extend_from_slice(passes);
        }
    }

    /// For passes that a shell cannot repeat.
    pub fn forget_stock_passes(&mut self) {
        self.stock_passes = None;
    }

    pub fn rewrite(&mut self, rewrite: impl FnOnce(&mut Module) -> Result<()>) -> Result<()> {
        let before = self.stock_passes.is_some().then(|| self.module.to_string());
        rewrite(&mut self.module)?;
        if before.is_some_and(|before| before != self.module.to_string()) {
            self.stock_passes = None;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Lowered> {
        let output =
            invoke(self.toolchain, &[ALLOW_HIDDEN_OPS], self.module.to_string().as_bytes())?;
        let stock_arguments = self.stock_passes.map(|passes| {
            let pipeline = (!passes.is_empty()).then(|| pipeline_argument(&passes));
            pipeline.into_iter().chain(self.stock_options).collect()
        });
        Ok(Lowered {
            text: checked(self.toolchain, output)?,
            weights: Default::default(),
            stock_arguments,
        })
    }
}

/// Runs `passes` on `input`. The output is in the generic form.
pub fn run_passes(
    toolchain: &Toolchain,
    passes: &[String],
    options: &[String],
    input: &str,
) -> Result<Output> {
    let pipeline = pipeline_argument(passes);
    let mut arguments = [&GENERIC_FORM[..], &[ALLOW_HIDDEN_OPS, &pipeline]].concat();
    arguments.extend(options.iter().map(String::as_str));
    invoke(toolchain, &arguments, input.as_bytes())
}

/// What `mlir-opt` printed, if it succeeded. Its warnings are passed on.
pub fn checked(toolchain: &Toolchain, output: Output) -> Result<String> {
    let errors = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(diagnose::failure(&errors, output.status, toolchain.version));
    }
    eprint!("{errors}");
    Ok(String::from_utf8(output.stdout)?)
}

fn pipeline_argument(passes: &[String]) -> String {
    format!("--pass-pipeline=builtin.module({})", passes.join(","))
}

fn invoke(toolchain: &Toolchain, arguments: &[&str], input: &[u8]) -> Result<Output> {
    let mut child = Command::new(&toolchain.mlir_opt)
        .args(arguments)
        .arg("--mlir-print-op-on-diagnostic=false")
        // The stack trace of a crash is dropped, and takes seconds to symbolize.
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot start {}", toolchain.mlir_opt.display()))?;
    let stdin = child.stdin.take();
    thread::scope(|scope| {
        // If the write fails, mlir-opt has ended, and its own error says why.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        Ok(child.wait_with_output()?)
    })
}
