//! `mgpu build`: an executable, or a shared library and its header, that needs no MLIR to run.

mod header;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use mgpu_lower::{Entry, Request, Toolchain};
use mlir_tree::Type;

use crate::source::Source;
use crate::{DeviceOption, library, lower, run};

/// The name under which programs ask for the runtime library.
const SONAME: &str = concat!("libmgpu_oneapi.so.", env!("CARGO_PKG_VERSION_MAJOR"));

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    lowering: lower::Arguments,

    #[command(flatten)]
    pub device: DeviceOption,

    /// The file to make. The runtime library is put beside it
    #[arg(short, long, value_name = "NAME")]
    output: PathBuf,

    /// Make a shared library of the program's public functions, and a C header beside it
    #[arg(long)]
    shared: bool,

    /// The function that the executable calls, or the only one that the library exports
    /// [default: main, or every public function]
    #[arg(short, long, value_name = "FUNCTION")]
    entry_point: Option<String>,

    /// More libraries for the program to call
    #[arg(long, value_name = "PATH,...", value_delimiter = ',')]
    shared_libs: Vec<PathBuf>,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let source = Source::read(&arguments.lowering.file)?;
    let toolchain = arguments.lowering.options.toolchain()?;
    let (translator, compiler) =
        (companion(&toolchain, "mlir-translate")?, companion(&toolchain, "clang")?);
    let output = std::path::absolute(&arguments.output)?;
    let (folder, name) =
        output.parent().zip(output.file_name()).context("--output names no file")?;
    let header_path = output.with_extension("h");
    let is_source = |path: &Path| {
        fs::canonicalize(path)
            .is_ok_and(|it| fs::canonicalize(&source.path).is_ok_and(|source| source == it))
    };
    ensure!(!is_source(&output), "the output would replace the program, {}", source.name);
    ensure!(
        !(arguments.shared && header_path == output),
        "the library and its header would have one name"
    );
    // In the same folder, so that the results appear by a rename, whole or not at all.
    let scratch = tempfile::tempdir_in(folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let place = |name: &str| scratch.path().join(name);

    let program = lower::parse(&toolchain, &source)?;
    let named = arguments.entry_point.as_deref().or((!arguments.shared).then_some("main"));
    let functions = match named {
        Some(name) => vec![(name.to_owned(), run::signature(&program, name, &source.name)?)],
        None => program.public_functions(),
    };
    ensure!(!functions.is_empty(), "{} has no public function", source.name);
    let header = arguments.shared.then(|| header::write(&output, &functions)).transpose()?;
    let caller = if arguments.shared {
        String::new()
    } else {
        main_function(&functions[0].0, &functions[0].1)?
    };
    let names: Vec<&str> = functions.iter().map(|it| &*it.0).collect();
    let request = Request { entry: Entry::C(&names), ..arguments.lowering.options.request() };
    let lowered = mgpu_lower::lower(&toolchain, &program, request)?;

    fs::write(place("program.mlir"), lowered.text)?;
    fs::write(place("weights"), &*lowered.weights)?;
    fs::write(place("support.c"), [include_str!("support.c"), &caller].concat())?;
    fs::write(place("exports"), "{ global: _mlir_ciface_*; local: *; };")?;
    fs::write(place(SONAME), fs::read(library::find()?)?)?;
    let mut translate = Command::new(translator);
    check(
        translate.args([
            "--mlir-to-llvmir",
            "--allow-unregistered-dialect",
            "program.mlir",
            "-o",
            "program.ll",
        ]),
        scratch.path(),
    )?;
    let mut link = Command::new(compiler);
    link.args([
        "-O2",
        "-fPIC",
        "-Wno-override-module",
        "program.ll",
        "support.c",
        SONAME,
        "-o",
        "result",
    ]);
    for path in &arguments.shared_libs {
        link.arg(std::path::absolute(path)?);
    }
    link.args(["-lm", "-Wl,--no-undefined,-rpath,$ORIGIN"]);
    if arguments.shared {
        link.args(["-shared", "-Wl,--version-script=exports", "-Xlinker", "-soname", "-Xlinker"])
            .arg(name);
    }
    check(&mut link, scratch.path())?;

    if let Some(header) = header {
        fs::write(place("header"), header)?;
        fs::rename(place("header"), &header_path)
            .with_context(|| format!("cannot write {}", header_path.display()))?;
    }
    // One that is there already may be a link to an installed copy.
    if fs::read(folder.join(SONAME)).ok() != fs::read(place(SONAME)).ok() {
        fs::rename(place(SONAME), folder.join(SONAME))?;
    }
    fs::rename(place("result"), &output)
        .with_context(|| format!("cannot write {}", output.display()))
}

/// A program of the same LLVM as `mlir-opt`, since no other reads its IR.
fn companion(toolchain: &Toolchain, name: &str) -> Result<PathBuf> {
    let versioned = format!("{name}-{}", toolchain.version);
    let beside = fs::canonicalize(&toolchain.mlir_opt)?.with_file_name(name);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let candidates = std::env::split_paths(&path).map(|folder| folder.join(&versioned));
    let found = [beside].into_iter().chain(candidates).find(|it| it.is_file());
    std::path::absolute(
        found
            .with_context(|| format!("mgpu build needs {versioned}, or {name} beside mlir-opt"))?,
    )
    .map_err(Into::into)
}

fn check(command: &mut Command, folder: &Path) -> Result<()> {
    let name =
        Path::new(command.get_program()).file_name().map(OsStr::to_owned).unwrap_or_default();
    let output = command
        .current_dir(folder)
        .output()
        .with_context(|| format!("cannot start {}", name.display()))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let mut missing: Vec<_> = errors
        .lines()
        .filter_map(|it| it.split_once("undefined reference to "))
        .map(|it| it.1)
        .collect();
    missing.sort_unstable();
    missing.dedup();
    ensure!(
        missing.is_empty(),
        "the program calls {}, which nothing defines; name the library with --shared-libs",
        missing.join(", ")
    );
    ensure!(output.status.success(), "{} failed ({}):\n{errors}", name.display(), output.status);
    Ok(())
}

/// Prints the result as `mlir-runner` does.
fn main_function(name: &str, signature: &Type) -> Result<String> {
    let (result, call) = match run::runner_result(signature) {
        Some("void") => ("void", "entry();"),
        Some("i32") => ("int", r#"printf("%d\n", entry());"#),
        Some("i64") => ("long", r#"printf("%ld\n", entry());"#),
        Some(_) => ("float", r#"printf("%e\n", entry());"#),
        None => bail!(
            "@{name} has the type {signature}, but an executable's entry point takes no arguments and \
             returns nothing, i32, i64 or f32; use --shared"
        ),
    };
    let symbol = mgpu_lower::entry::symbol(name);
    Ok(format!(
        "{result} entry(void) __asm__({symbol:?});\nint main(void) {{ {call} return 0; }}\n"
    ))
}
