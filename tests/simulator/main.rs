//! What `spirv-tests/` does not ask of Intel's real GPU drivers, in their simulation mode.
//! Nothing executes there, so these cases show what a driver makes of our calls, and no results.

#[allow(dead_code, reason = "the ABI tests use the rest")]
#[path = "../abi/fixtures.rs"]
mod fixtures;
mod logs;
#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code, reason = "the tests of emulation use the rest")]
#[path = "../xe/programs.rs"]
mod xe;

use std::ffi::OsStr;
use std::process::Command;
use std::{env, fs};

use fixtures::{basic, host_pages, step};
use support::{Case, Child, Mgpu, NULL, Outcome, Target, kernels};

const SIMULATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/simulate.sh");
const TREE: &str = "MGPU_TEST_SIMULATOR_DIR";
const BINARY: &str = "TEST_BINARY";
const PRODUCT: &str = "TEST_PRODUCT";
const PRODUCTS: [&str; 4] = ["pvc", "dg2", "bmg", "lnl"];

/// One simulated product, behind one back end.
struct Simulator<'a> {
    child: &'a Child,
    product: &'static str,
    backend: &'static str,
}

type Check = fn(&Simulator);

const WRAPPING: [(&str, &str); 2] =
    [("ZE_ENABLE_LOADER_INTERCEPT", "1"), ("ZE_ENABLE_LOADER_DRIVER_DDI_PATH", "0")];
const SYCL_OVER_OPENCL: (&str, &str) = ("ONEAPI_DEVICE_SELECTOR", "opencl:gpu");

fn cases(product: &str, backend: &str) -> Vec<(Case, Check)> {
    let clean: Check = |simulator| simulator.run(&[]).assert_clean();
    let limited = || case!(blocks_beyond_the_limit).env("OverrideMaxMemAllocSizeMb", "100");
    let wrapped = |case: Case| {
        WRAPPING.iter().fold(case.suffixed("wrapped"), |case, it| case.env(it.0, it.1))
    };
    let mut cases = vec![
        (case!(two_devices).env("CreateMultipleRootDevices", "2"), clean),
        (case!(large_blocks), clean),
        (limited(), clean),
        (case!(builds), cold_then_warm),
        (case!(every_command), clean),
        (case!(every_command).suffixed("mirrored").env("MGPU_HOST_REGISTER", "mirror"), clean),
        (Case::new("the_tool_runs_a_program", |_| {}), runs_the_tool),
    ];
    if backend != "opencl" {
        cases.extend([
            (
                case!(native).suffixed("single"),
                (|it| it.run_native(it.product).assert_clean()) as Check,
            ),
            (case!(native).suffixed("fat"), |it| it.run_native(&PRODUCTS.join(",")).assert_clean()),
            (case!(native).suffixed("foreign"), |it| {
                it.run_native("tgllp").assert_error(&["refused the native binary", "ocloc"]);
            }),
            // SYCL's second adapter cannot create a context under such a loader.
            (wrapped(case!(native)).env("SYCL_UR_USE_LEVEL_ZERO_V2", "0"), |it| {
                it.run_native(it.product).assert_clean()
            }),
            (wrapped(case!(every_command)), clean),
            (case!(cooperative), cooperates),
        ]);
    }
    if backend == "level_zero" {
        cases.push((Case::new("models_do_not_spill", |_| {}), models_do_not_spill));
    }
    if backend == "sycl" {
        let over_opencl =
            |case: Case| case.suffixed("over_opencl").env(SYCL_OVER_OPENCL.0, SYCL_OVER_OPENCL.1);
        cases.extend(
            [case!(large_blocks), limited(), case!(every_command)]
                .map(|it| (over_opencl(it), clean)),
        );
    }
    cases.extend(logs::cases(product, backend));
    cases
}

fn main() {
    let mut groups = Vec::new();
    for product in PRODUCTS {
        let mut group = Vec::new();
        for backend in ["level_zero", "sycl", "opencl"] {
            for (case, check) in cases(product, backend) {
                // The target only has to be a single one that adds no variables.
                let case = case.suffixed(backend).only(Target::is_opencl_cpu);
                group.push(case.judge(move |child| check(&Simulator { child, product, backend })));
            }
        }
        let xe = case!(xe_programs).env(PRODUCT, product).only(Target::is_opencl_cpu);
        group.push(
            xe.judge(move |child| {
                xe_hardware(&Simulator { child, product, backend: "level_zero" })
            }),
        );
        groups.push((product, group));
    }
    support::run(groups);
}

impl Simulator<'_> {
    /// Simulates `program` in the case's environment.
    fn command(&self, program: &OsStr) -> Command {
        let plain = self.child.command();
        let mut command = Command::new(SIMULATE);
        command.arg(self.product).arg(program).current_dir(self.child.scratch());
        for (name, value) in plain.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.env(TREE, env::var_os(TREE).expect("run ./dev test-gpu-sim"));
        command.env("MGPU_LIBRARY", Mgpu::path());
        command.env("MGPU_DEVICE", format!("{}:gpu", self.backend));
        command
    }

    fn run(&self, variables: &[(&str, &str)]) -> Outcome {
        let mut command = self.command(self.child.command().get_program());
        Outcome::of(command.envs(variables.iter().copied()))
    }

    /// Runs the case on what `ocloc` makes for `devices`, with no SPIR-V to fall back on.
    fn run_native(&self, devices: &str) -> Outcome {
        let source = "kernel void reverse(global uint *values, uchar add, local uint *scratch) {
            scratch[get_local_id(0)] = values[get_local_id(0)] + add;
            barrier(CLK_LOCAL_MEM_FENCE);
            values[get_local_id(0)] = scratch[get_local_size(0) - 1 - get_local_id(0)];
        }";
        let folder = self.child.scratch();
        fs::write(folder.join("in.spv"), kernels::compile(source)).unwrap();
        let status = Command::new(SIMULATE)
            .args([self.product, "ocloc", "compile", "-q", "-spirv_input", "-exclude_ir"])
            .args(["-file", "in.spv", "-o", "out.bin", "-device", devices])
            .current_dir(folder)
            .status();
        assert!(status.unwrap().success());
        let binary = folder.join("out.bin");
        let is_archive = fs::read(&binary).unwrap().starts_with(b"!<arch>");
        assert_eq!(is_archive, devices.contains(','));
        self.run(&[(BINARY, binary.to_str().unwrap())])
    }
}

fn native(mgpu: &Mgpu) {
    let module = mgpu.load(&fs::read(env::var_os(BINARY).unwrap()).unwrap());
    let (function, block) = (mgpu.function(module, "reverse"), mgpu.alloc(64, NULL, 0));
    mgpu.launch_shaped(function, [1; 3], [16, 1, 1], 64, NULL, &[&block, &1u8, &0usize]);
    mgpu.sync(NULL);
    mgpu.unload(module);
}

const GROUPS: &str = "TEST_GROUPS";

fn cooperative(mgpu: &Mgpu) {
    let (function, groups) = (basic(mgpu, "nothing"), env::var(GROUPS).unwrap().parse().unwrap());
    mgpu.launch_cooperative(function, groups, 1, 1, 0, 0, 0, 256, 1, 1, 0, NULL, [].as_ptr(), 0);
    mgpu.sync(NULL);
}

fn cooperates(simulator: &Simulator) {
    let pair = simulator.run(&[(GROUPS, "2")]);
    // Arc A's driver does not offer it.
    if simulator.product == "dg2" {
        pair.assert_error(&["cooperative", "only one work-group"]);
        return;
    }
    pair.assert_clean();
    simulator
        .run(&[(GROUPS, "100000")])
        .assert_error(&["cooperative", "work-groups of [256, 1, 1]"]);
}

fn two_devices(mgpu: &Mgpu) {
    let (function, page, event) = (basic(mgpu, "copy_words"), host_pages(1), mgpu.event());
    mgpu.register(page, 64);
    let blocks = [1, 0].map(|device| {
        mgpu.set_default_device(device);
        let (stream, block) = (mgpu.stream(), mgpu.alloc(64, NULL, 0));
        mgpu.wait_event(stream, event);
        mgpu.launch(function, 16, stream, &[&block, &page]);
        mgpu.record(event, stream);
        block
    });
    mgpu.sync_event(event);
    mgpu.copy(blocks[0], blocks[1], 64, NULL);
    mgpu.copy(blocks[1], blocks[0], 64, NULL);
    blocks.into_iter().for_each(|block| mgpu.free(block, NULL));
    mgpu.unregister(page);
}

fn large_blocks(mgpu: &Mgpu) {
    let bytes: usize = 5 << 30;
    for shared in [0, 1] {
        let block = mgpu.alloc(bytes, NULL, shared);
        mgpu.launch(basic(mgpu, "store_byte"), 1, NULL, &[&block, &(bytes - 1), &7u8]);
        mgpu.sync(NULL);
        mgpu.free(block, NULL);
    }
}

fn blocks_beyond_the_limit(mgpu: &Mgpu) {
    for shared in [0, 1] {
        step(mgpu, mgpu.alloc(200 << 20, NULL, shared), 1, 1, NULL);
    }
    mgpu.sync(NULL);
}

fn runs_the_tool(simulator: &Simulator) {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/vector_add.mlir");
    let mut command = simulator.command(env!("CARGO_BIN_EXE_mgpu").as_ref());
    let output = command.args(["run", example]).env("MGPU_LOG", "1").output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && stderr.contains("mgpuLaunchKernel"), "{stderr}");
}

/// The module cache holds what Intel's compiler made, with its notes on each kernel.
fn models_do_not_spill(simulator: &Simulator) {
    let cache = simulator.child.scratch().join("cache");
    for (name, inputs) in [("small_model", 1), ("matmuls", 4)] {
        let model = format!("{}/spirv-tests/models/{name}.mlir", env!("CARGO_MANIFEST_DIR"));
        let mut command = simulator.command(env!("CARGO_BIN_EXE_mgpu").as_ref());
        command.args(["run", &model, "-e", "forward"]).args(vec!["--input=37"; inputs]);
        let output = command.env("MGPU_CACHE_DIR", &cache).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    let has_note =
        |note| Command::new("grep").args(["-rq", note]).arg(&cache).status().unwrap().success();
    assert!(has_note("slm_size: ") && !has_note("spill_size: "));
}

fn every_command(mgpu: &Mgpu) {
    let (first, second, event) = (mgpu.stream(), mgpu.stream(), mgpu.event());
    let (block, shared, page) =
        (mgpu.upload(&[1u32; 64], first), mgpu.alloc(256, NULL, 1), host_pages(1));
    mgpu.register(page, 256);
    mgpu.fill32(block + 4, 7, 63, first);
    mgpu.fill16(shared + 2, 7, 3, first);
    step(mgpu, page, 64, 1, first);
    mgpu.record(event, first);
    mgpu.wait_event(second, event);
    mgpu.copy(shared, block, 256, second);
    let module = mgpu.load(&kernels::spirv("printf.cl"));
    mgpu.launch(mgpu.function(module, "greet"), 1, second, &[&shared, &1u32, &0u32]);
    mgpu.unload(module);
    mgpu.copy(page, block, 256, second);
    // Enough small copies for batches, and one that takes several pieces each way.
    (0..200).for_each(|_| mgpu.copy(block, page, 256, first));
    mgpu.download::<u8>(mgpu.upload(&vec![0u8; 9 << 20], first), 9 << 20, first);
    mgpu.free(block, NULL);
    mgpu.unregister(page);
}

/// The profile says where the module came from. It needs no command, whose times the simulation
/// would never deliver.
fn cold_then_warm(simulator: &Simulator) {
    let cache = simulator.child.scratch().join("cache");
    let variables = [("MGPU_CACHE_DIR", cache.to_str().unwrap()), ("MGPU_PROFILE", "1")];
    for expected in ["0 of them from the disk cache", "1 of them from the disk cache"] {
        let outcome = simulator.run(&variables);
        outcome.assert_success();
        assert!(outcome.stderr.contains(expected), "{}", outcome.stderr);
    }
}

fn builds(mgpu: &Mgpu) {
    basic(mgpu, "step");
}

/// Builds the programs whose results `tests/xe` checks, as far as the product has their hardware.
fn xe_programs(mgpu: &Mgpu) {
    let is_arc_a = env::var(PRODUCT).unwrap() == "dg2";
    let multiplies = xe::multiplies(if is_arc_a { 8 } else { 16 });
    for form in [xe::Form::Functions, xe::Form::Instructions] {
        mgpu.function(
            mgpu.load(&xe::compile("cl", &xe::multiply_source(form, &multiplies))),
            "multiply",
        );
        let blocks = if is_arc_a { &xe::blocks()[..8] } else { &xe::blocks()[..] };
        mgpu.function(mgpu.load(&xe::compile("cl", &xe::block_source(form, blocks))), "blocks");
    }
}

/// Only what a product lacks is emulated.
fn xe_hardware(simulator: &Simulator) {
    if simulator.product == "dg2" {
        let outcome = simulator.run(&[]);
        outcome.assert_success();
        assert!(outcome.stderr.starts_with("mgpu: emulating 2-D block I/O on"), "{outcome:?}");
    } else {
        let variables = [("MGPU_EMULATE", "off"), ("IMEX_ENABLE_LARGE_REG_FILE", "1")];
        simulator.run(&variables).assert_clean();
    }
}
