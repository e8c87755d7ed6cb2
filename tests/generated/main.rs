//! Runs seeded random programs through `mgpu run`, and holds each against something independent.
//! See docs/lowering.md.

mod catalogue;
mod collectives;
mod expressions;
mod kernels;
mod linalg;
mod matrices;
mod sparse;
mod types;
mod vectors;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use clap::Parser;

const LIBRARY: &str = "libmgpu_oneapi.so";

/// Each takes a seed, and the numbers of the statements to leave out.
type Family = (&'static str, fn(u64, &[usize]) -> Program);

/// Runs first, and whole, however long that takes.
const CATALOGUE: Family = ("catalogue", kernels::of_catalogue);

/// A seed's family is the one at its remainder.
const FAMILIES: [Family; 10] = [
    ("kernels", kernels::program),
    ("sparse", sparse::program),
    ("kernels", kernels::program),
    ("collectives", collectives::program),
    ("kernels", kernels::program),
    ("linalg", linalg::program),
    ("kernels", kernels::program),
    ("sparse", sparse::program),
    ("collectives", collectives::program),
    ("matrices", matrices::program),
];

pub struct Program {
    text: String,
    /// The integers that it must print. `None` leaves the verdict to `--verify`.
    expected: Option<Vec<i64>>,
    /// How many statements it has that can be left out.
    statements: usize,
}

#[derive(Parser)]
struct Options {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Start no program after this long
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// Run only this family
    #[arg(long)]
    family: Option<String>,
    /// Turn off these steps of the lowering, to see that their faults are found
    #[arg(long, value_name = "STEP,...")]
    skip: Option<String>,
    /// Shrink each failing program, and keep it in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    /// What `cargo test` passes to every test
    #[arg(hide = true, allow_hyphen_values = true)]
    filters: Vec<String>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    if options
        .filters
        .iter()
        .any(|it| it == "--list" || !it.starts_with('-') && !"generated".contains(it))
    {
        return ExitCode::SUCCESS;
    }
    let scratch = tempfile::tempdir().unwrap();
    // Copies, so that a long run outlives a rebuild. `cargo test` leaves the library beside the test.
    fs::copy(env!("CARGO_BIN_EXE_mgpu"), scratch.path().join("mgpu")).unwrap();
    fs::copy(env::current_exe().unwrap().with_file_name(LIBRARY), scratch.path().join(LIBRARY))
        .unwrap();
    let end = Instant::now() + Duration::from_secs(options.seconds);
    let mut counts: BTreeMap<&str, [usize; 2]> = BTreeMap::new();
    let every_op = (options.seed..).take(kernels::catalogue_programs()).map(|it| (it, CATALOGUE));
    let timed = (options.seed..).map(|seed| (seed, FAMILIES[seed as usize % FAMILIES.len()]));
    for (seed, (name, generate)) in every_op.chain(timed.take_while(|_| Instant::now() < end)) {
        if options.family.as_deref().is_some_and(|wanted| wanted != name) {
            continue;
        }
        let fault_without =
            |omitted: &[usize]| fault(&generate(seed, omitted), &options, scratch.path());
        let [run, failed] = counts.entry(name).or_default();
        *run += 1;
        let Some(found) = fault_without(&[]) else { continue };
        *failed += 1;
        println!("seed {seed} ({name}): {found}\n");
        if let Some(folder) = &options.keep {
            let omitted =
                shrink(generate(seed, &[]).statements, |omitted| fault_without(omitted).is_some());
            fs::create_dir_all(folder).unwrap();
            fs::write(folder.join(format!("{name}-{seed}.mlir")), generate(seed, &omitted).text)
                .unwrap();
        }
    }
    for (name, [run, failed]) in &counts {
        println!("{name}: {run} programs, {failed} failed");
    }
    let all_passed = !counts.is_empty() && counts.values().all(|[_, failed]| *failed == 0);
    if all_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Leaves out ever smaller runs of statements, last first, while the program still fails.
fn shrink(statements: usize, fails: impl Fn(&[usize]) -> bool) -> Vec<usize> {
    let (mut omitted, mut kept) = (Vec::new(), Vec::from_iter((0..statements).rev()));
    let mut length = statements;
    while length > 1 {
        length = length.div_ceil(2);
        for run in kept.clone().chunks(length) {
            if fails(&[&omitted, run].concat()) {
                omitted.extend(run);
                kept.retain(|it| !run.contains(it));
            }
        }
    }
    omitted
}

fn fault(program: &Program, options: &Options, scratch: &Path) -> Option<String> {
    let file = scratch.join("program.mlir");
    fs::write(&file, &program.text).unwrap();
    let mut command = Command::new("prlimit");
    command.args(["--data=4000000000", "--core=0", "timeout", "120"]);
    command.arg(scratch.join("mgpu")).arg("run").arg(file);
    command.args(program.expected.is_none().then_some("--verify"));
    command.args(options.skip.iter().flat_map(|steps| ["--skip", steps]));
    command.env("MGPU_LIBRARY", scratch.join(LIBRARY)).env("MGPU_CACHE_DIR", scratch.join("cache"));
    command.env("MGPU_DEVICE", env::var("MGPU_DEVICE").unwrap_or("opencl:cpu".into()));
    let output = command.stdin(Stdio::null()).output().expect("prlimit (package util-linux)");
    if !output.status.success() {
        let errors: String = String::from_utf8_lossy(&output.stderr).chars().take(600).collect();
        return Some(format!("{}\n{errors}", output.status));
    }
    let expected = program.expected.as_ref()?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let data = stdout.lines().filter(|line| !line.starts_with("Unranked"));
    let words = data.flat_map(|line| line.split(['[', ']', ',', ' '])).filter(|it| !it.is_empty());
    let printed: Vec<Option<i64>> = words.map(|word| word.parse().ok()).collect();
    let at = (0..printed.len().max(expected.len()))
        .find(|&at| printed.get(at) != Some(&expected.get(at).copied()))?;
    Some(format!("number {at} is {:?}, not {:?}", printed.get(at), expected.get(at)))
}

/// `dense<...>`'s content for `values` in the shape `sizes`.
fn nested(values: &[String], sizes: &[usize]) -> String {
    let Some((&count, inner)) = sizes.split_first() else {
        return values[0].clone();
    };
    let rows: Vec<String> =
        values.chunks(values.len() / count).map(|row| nested(row, inner)).collect();
    format!("[{}]", rows.join(", "))
}

fn pick<T: Clone>(random: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}
