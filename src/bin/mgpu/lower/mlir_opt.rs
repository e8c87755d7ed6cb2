//! Runs `mlir-opt`, stage by stage, and remembers what it was asked to do.

use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::thread;

use anyhow::{Context, Result, anyhow};

use super::diagnose;
use super::program::{Edits, Program};
use crate::toolchain::Toolchain;

const GENERIC_FORM: [&str; 2] = ["--mlir-print-op-generic", "--mlir-print-debuginfo"];

/// Parses source text or bytecode. Locations and errors call it `name`.
pub fn parse(toolchain: &Toolchain, source: &[u8], name: &str) -> Result<Program> {
    let output = invoke(toolchain, &GENERIC_FORM, source)?;
    let errors = String::from_utf8_lossy(&output.stderr).replace("<stdin>", name);
    if !output.status.success() {
        let version = toolchain.version;
        return Err(anyhow!("MLIR {version} cannot read {name}:\n{}", diagnose::summary(&errors)));
    }
    let escaped: String = name.bytes().map(|byte| format!("\\{byte:02X}")).collect();
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(Program::from_generic(text.replace("loc(\"<stdin>\":", &format!("loc(\"{escaped}\":"))))
}

pub struct Stages<'a> {
    toolchain: &'a Toolchain,
    program: Program,
    passes: Vec<&'static str>,
    extensions: Vec<String>,
    rewritten: bool,
}

impl<'a> Stages<'a> {
    pub fn new(toolchain: &'a Toolchain, program: Program) -> Self {
        Stages { toolchain, program, passes: Vec::new(), extensions: Vec::new(), rewritten: false }
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn run(&mut self, passes: &[&'static str]) -> Result<()> {
        if passes.is_empty() {
            return Ok(());
        }
        let pipeline = pipeline_argument(passes);
        // Some rewrites hide ops from a pass by moving them to a dialect that does not exist.
        let arguments = [&GENERIC_FORM[..], &["--allow-unregistered-dialect", &pipeline]].concat();
        let output = invoke(self.toolchain, &arguments, self.program.text().as_bytes())?;
        self.program = Program::from_generic(self.checked(output)?);
        self.passes.extend(passes);
        Ok(())
    }

    pub fn rewrite(&mut self, rewrite: fn(&Program) -> Result<Edits>) -> Result<()> {
        let edits = rewrite(&self.program)?;
        if !edits.is_empty() {
            self.program = self.program.edited(&edits);
            self.rewritten = true;
        }
        Ok(())
    }

    /// Runs the pass that compiles the kernels, and gives the program in its usual form.
    pub fn finish(&mut self, serializer: Option<&'static str>) -> Result<String> {
        self.passes.extend(serializer);
        loop {
            let arguments = self.arguments(serializer.as_slice());
            let output = invoke(self.toolchain, &arguments, self.program.text().as_bytes())?;
            // LLVM uses no extension unasked, and names them one at a time.
            match diagnose::missing_extension(&String::from_utf8_lossy(&output.stderr)) {
                Some(name) if !self.extensions.contains(&name) => self.extensions.push(name),
                _ => return self.checked(output),
            }
        }
    }

    /// The arguments that do all stages at once, unless there was a rewrite between them.
    pub fn stock_arguments(&self) -> Option<Vec<String>> {
        (!self.rewritten).then(|| self.arguments(&self.passes))
    }

    fn arguments(&self, passes: &[&str]) -> Vec<String> {
        let mut arguments = Vec::new();
        if !passes.is_empty() {
            arguments.push(pipeline_argument(passes));
        }
        if !self.extensions.is_empty() {
            arguments.push(format!("--spirv-ext=+{}", self.extensions.join(",+")));
        }
        arguments
    }

    fn checked(&self, output: Output) -> Result<String> {
        let errors = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            return Err(diagnose::failure(&errors, output.status, self.toolchain.version));
        }
        eprint!("{errors}");
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn pipeline_argument(passes: &[&str]) -> String {
    format!("--pass-pipeline=builtin.module({})", passes.join(","))
}

fn invoke(toolchain: &Toolchain, arguments: &[impl AsRef<str>], input: &[u8]) -> Result<Output> {
    let mut child = Command::new(&toolchain.mlir_opt)
        .args(arguments.iter().map(AsRef::as_ref))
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
