//! `mgpu run`: lowers a program, then becomes `mlir-runner`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use mgpu_lower::{Lowered, Pipeline, Program, Request, Toolchain};
use mlir_tree::Type;

use crate::source::Source;
use crate::{DeviceOption, call, library, lower, print, verify};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    lowering: lower::Arguments,

    #[command(flatten)]
    pub device: DeviceOption,

    /// The function to call
    #[arg(short, long, value_name = "FUNCTION", default_value = "main")]
    entry_point: String,

    /// More libraries for the program to call
    #[arg(long, value_name = "PATH,...", value_delimiter = ',')]
    shared_libs: Vec<PathBuf>,

    /// Print the commands as one shell pipeline, for a lit RUN line, and do not run the program
    #[arg(long)]
    print_commands: bool,

    #[command(flatten)]
    verify: verify::Options,

    #[command(flatten)]
    data: call::Options,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let source = Source::read(&arguments.lowering.file)?;
    let toolchain = arguments.lowering.options.toolchain()?;
    let runner = toolchain.runner()?;
    let libraries = libraries(arguments, &toolchain, &runner)?;

    let call = call::Call {
        options: &arguments.data,
        verify: &arguments.verify,
        toolchain: &toolchain,
        request: arguments.lowering.options.request(),
        function: &arguments.entry_point,
        runner: &|| {
            let mut command = Command::new(&runner);
            command.arg(&libraries);
            command
        },
    };
    if arguments.data.are_given() {
        return call.run(source, None);
    }
    let program = lower::parse(&toolchain, &source)?;
    let signature = signature(&program, &arguments.entry_point, &source.name)?;
    let Some(result) = runner_result(&signature) else {
        ensure!(
            !arguments.print_commands,
            "@{} has the type {signature}, and mlir-runner alone calls only a function that takes \
             no arguments and returns nothing, i32, i64 or f32",
            arguments.entry_point
        );
        return call.run(source, Some(program));
    };
    let runner_arguments = [
        // Without any -O, the runner does not split the coroutines of async.execute.
        "-O2".into(),
        format!("-e={}", arguments.entry_point).into(),
        format!("--entry-point-result={result}").into(),
        libraries,
    ];
    let request = Request {
        // MLIR's tools cannot read a file that had to be converted.
        find_stock_arguments: arguments.print_commands && !source.converted,
        ..arguments.lowering.options.request()
    };
    let lowered = mgpu_lower::lower(&toolchain, &program, request)?;

    if arguments.print_commands {
        let mut run: Vec<OsString> = Vec::new();
        if let Some(device) = &arguments.device.name {
            run.extend(["env".into(), format!("MGPU_DEVICE={device}").into()]);
        }
        run.push(runner.into());
        run.extend(runner_arguments);
        let lower = lowering_command(&toolchain, &source, &lowered, request.pipeline)?;
        print(format!("{} | {}\n", shell_words(&lower)?, shell_words(&run)?))?;
        return Ok(ExitCode::SUCCESS);
    }

    let runner_of = |text: String| -> Result<Command> {
        let input =
            library::memory_file(text.as_bytes()).context("cannot store the lowered program")?;
        let mut command = Command::new(&runner);
        command.args(&runner_arguments).arg(input);
        Ok(command)
    };
    let mut command = runner_of(lowered.text)?;
    if arguments.verify.verify {
        let reference = mgpu_lower::reference(&toolchain, &program).and_then(runner_of);
        return verify::main(&arguments.verify, command, reference, program.kernels_print());
    }
    // The runner takes this process over, and so has its stdin, signals and exit status.
    Err(command.exec()).with_context(|| format!("cannot start {}", runner.display()))
}

/// The runner's `--shared-libs` argument.
fn libraries(arguments: &Arguments, toolchain: &Toolchain, runner: &Path) -> Result<OsString> {
    let mut paths =
        vec![if arguments.print_commands { library::find_lasting()? } else { library::find()? }];
    for name in ["runner_utils", "c_runner_utils", "async_runtime"] {
        paths.push(toolchain.support_library(runner, name)?);
    }
    for path in &arguments.shared_libs {
        ensure!(path.is_file(), "--shared-libs names {}, which is not a file", path.display());
        paths.push(std::path::absolute(path)?);
    }
    let mut argument = OsString::from("--shared-libs");
    for (position, path) in paths.iter().enumerate() {
        ensure!(
            !path.as_os_str().as_encoded_bytes().contains(&b','),
            "mlir-runner cannot load {}, because its path has a comma; use a link to it",
            path.display()
        );
        argument.push(if position == 0 { "=" } else { "," });
        argument.push(path);
    }
    Ok(argument)
}

pub fn signature(program: &Program, entry_point: &str, file: &str) -> Result<Type> {
    let functions = program.functions();
    let Some((_, signature)) = functions.iter().find(|(name, _)| name == entry_point) else {
        ensure!(
            !functions.is_empty(),
            "{file} defines no function to run; add a func.func @main()"
        );
        let names: Vec<String> = functions.iter().map(|(name, _)| format!("@{name}")).collect();
        bail!(
            "{file} has no function @{entry_point}; choose one with --entry-point: {}",
            names.join(", ")
        );
    };
    Ok(signature.clone())
}

/// What a function returns, as the runner spells it, if the runner can call it.
pub fn runner_result(signature: &Type) -> Option<&'static str> {
    ["void", "i32", "i64", "f32"].into_iter().find(|&result| {
        let builtin = format!("() -> {}", if result == "void" { "()" } else { result });
        signature.text() == builtin || signature.text() == format!("!llvm.func<{result} ()>")
    })
}

/// The command that prints the lowered program: stock `mlir-opt`, unless it took a rewrite.
fn lowering_command(
    toolchain: &Toolchain,
    source: &Source,
    lowered: &Lowered,
    pipeline: Pipeline,
) -> Result<Vec<OsString>> {
    let mut words: Vec<OsString> = Vec::new();
    if let Some(arguments) = &lowered.stock_arguments {
        words.extend([toolchain.mlir_opt.clone().into(), source.path.clone().into()]);
        words.extend(arguments.iter().map(OsString::from));
    } else {
        words.extend([std::env::current_exe()?.into(), "lower".into(), source.path.clone().into()]);
        words.extend(["--mlir-opt".into(), toolchain.mlir_opt.clone().into()]);
        if let Some(pipeline) = pipeline.to_possible_value() {
            words.extend(["--pipeline".into(), pipeline.get_name().into()]);
        }
    }
    Ok(words)
}

fn shell_words(words: &[OsString]) -> Result<String> {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    Ok(shlex::try_join(words.iter().map(AsRef::as_ref))?)
}
