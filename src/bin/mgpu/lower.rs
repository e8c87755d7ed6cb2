//! `mgpu lower`, and the options that every command that lowers shares.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use mgpu_lower::{Device, Pipeline, Program, Request, Toolchain};
use mgpu_oneapi::DeviceKind;

use crate::progress;
use crate::source::Source;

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

    /// Steps to leave out; the result may be wrong
    #[arg(long, value_name = "STEP,...", value_delimiter = ',', hide = true)]
    skip: Vec<String>,
}

#[derive(clap::Args)]
pub struct Command {
    #[command(flatten)]
    lowering: Arguments,

    /// Print the program as it is after this step
    #[arg(long, value_name = "STEP")]
    after: Option<String>,

    /// List the steps that the program goes through
    #[arg(long, conflicts_with = "after")]
    list_steps: bool,
}

impl Options {
    pub fn toolchain(&self) -> Result<Toolchain> {
        Ok(Toolchain { device: kind_of_device, ..Toolchain::find(self.mlir_opt.as_deref())? })
    }

    pub fn request(&self) -> Request<'_> {
        let (pipeline, skipped) = (self.pipeline, &self.skip);
        Request { pipeline, skipped, progress: Some(progress::report), ..Request::default() }
    }
}

/// With no device here, the program is presumably meant for a GPU elsewhere.
fn kind_of_device() -> Device {
    static IS_CPU: LazyLock<bool> =
        LazyLock::new(|| mgpu_oneapi::default_device().is_ok_and(|it| it.kind == DeviceKind::Cpu));
    if *IS_CPU { Device::Cpu } else { Device::Gpu }
}

pub fn main(command: &Command) -> Result<()> {
    let options = &command.lowering.options;
    let source = Source::read(&command.lowering.file)?;
    let toolchain = options.toolchain()?;
    let program = parse(&toolchain, &source)?;
    if command.list_steps {
        let steps = mgpu_lower::list_steps(&toolchain, &program, options.pipeline)?;
        let lines = steps.iter().map(|(name, purpose)| format!("{name:18}{purpose}\n"));
        return crate::print(lines.collect::<String>());
    }
    let request = Request { last_step: command.after.as_deref(), ..options.request() };
    crate::print(mgpu_lower::lower(&toolchain, &program, request)?.text)
}

/// Has `mlir-opt` parse and verify the source.
pub fn parse(toolchain: &Toolchain, source: &Source) -> Result<Program> {
    ensure!(
        source.is_mlir() || source.bytes.trim_ascii().is_empty(),
        "{} is not an MLIR program; if it is a SPIR-V module, `mgpu inspect` shows its kernels",
        source.name
    );
    progress::report(Some(&format!("reading {}", source.name)));
    let program = Program::parse(toolchain, &source.bytes, &source.name);
    progress::report(None);
    program
}

/// The name and the content of each module that the program would load.
pub fn binaries(source: &Source, options: &Options) -> Result<Vec<(String, Vec<u8>)>> {
    let toolchain = options.toolchain()?;
    let lowered = mgpu_lower::lower(&toolchain, &parse(&toolchain, source)?, options.request())?;
    Ok(Program::parse(&toolchain, lowered.text.as_bytes(), &source.name)?.binaries())
}
