//! Emulation of Intel's Xe built-ins, against references on the host.

mod behaviour;
mod blocks;
mod conversions;
mod formats;
mod matrices;
mod programs;
#[path = "../support/mod.rs"]
mod support;

use std::io::Write;
use std::process::{Command, Stdio};

use mgpu_xe::Features;
use programs::{Access, Block, Form};
use support::{Argument, Case, Handle, Mgpu, NULL, Target};

/// Runs one subgroup of `lanes`.
fn launch(mgpu: &Mgpu, module: Handle, kernel: &str, lanes: usize, arguments: &[&dyn Argument]) {
    let block = [lanes as isize, 1, 1];
    mgpu.launch_shaped(mgpu.function(module, kernel), [1; 3], block, 0, NULL, arguments);
}

fn random_bytes(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    fastrand::Rng::with_seed(count as u64).fill(&mut bytes);
    bytes
}

/// The module with every feature emulated, whatever the device has.
fn emulated(module: Vec<u8>) -> Vec<u8> {
    let module = mgpu_spirv::Module::parse(&module).unwrap();
    bytemuck::cast_slice(&mgpu_xe::emulate(module.words(), Features::ALL).unwrap()).to_vec()
}

/// Few enough to be inlined, which the long lists are not.
fn some_blocks() -> Vec<Block> {
    let first =
        |access| programs::blocks().into_iter().find(|it| it.access == access && it.height > 4);
    [Access::Read, Access::Transform, Access::Transpose, Access::Write]
        .map(|it| first(it).unwrap())
        .into()
}

/// What only the instructions can express: 8-byte elements, and sizes that need padding.
fn unusual_blocks() -> Vec<Block> {
    let block = |access, bytes, width, height| Block { access, bytes, width, height, count: 1 };
    vec![
        block(Access::Read, 8, 4, 8),
        block(Access::Transpose, 8, 4, 16),
        block(Access::Write, 8, 8, 4),
    ]
}

/// With checks and emulated, and with nothing of Xe's left in it.
fn every_module_is_valid(_: &Mgpu) {
    let mut sources =
        vec![conversions::source(&conversions::STANDARD), blocks::one_dimension_source().0];
    sources.push(conversions::source(&conversions::MICROSCALING));
    for form in [Form::Functions, Form::Instructions] {
        sources.push(programs::block_source(form, &programs::blocks()));
        sources
            .extend([8, 16].map(|it| programs::multiply_source(form, &programs::multiplies(it))));
    }
    let modules = sources.iter().map(|source| programs::compile("cl", source));
    for module in modules.chain([conversions::bfloat_module()]) {
        let checked = mgpu_xe::add_checks(mgpu_spirv::Module::parse(&module).unwrap().words());
        let module = emulated(bytemuck::cast_slice(&checked.unwrap()).to_vec());
        let words = mgpu_spirv::Module::parse(&module).unwrap();
        assert_eq!(mgpu_xe::needs(words.words()).unwrap().features, Features::NONE);
        let mut validator =
            Command::new("spirv-val").arg("-").stdin(Stdio::piped()).spawn().unwrap();
        validator.stdin.take().unwrap().write_all(&module).unwrap();
        assert!(validator.wait().unwrap().success());
    }
}

/// Every `step`th of `all`.
fn sample<T>(all: Vec<T>, step: usize) -> Vec<T> {
    all.into_iter().step_by(step).collect()
}

/// Every shape and type runs once. What a form or a back end adds does not depend on those, so
/// they get samples. The samples meet every type and every kind of access.
fn results() -> Vec<Case> {
    use Form::*;
    use programs::{blocks as all_blocks, multiplies};
    let everywhere = [
        Case::new("some_blocks", |it| blocks::check(it, Functions, &some_blocks())),
        Case::new("a_multiply", |it| matrices::check(it, Functions, &multiplies(16)[3..4])),
        Case::new("one_dimension", blocks::check_one_dimension),
        Case::new("short_local_addresses", blocks::short_local_addresses),
        Case::new("bfloat_type", conversions::bfloat_type),
    ];
    let once = [
        case!(every_module_is_valid),
        Case::new("every_block", |it| blocks::check(it, Functions, &all_blocks())),
        Case::new("every_multiply::16", |it| matrices::check(it, Functions, &multiplies(16))),
        Case::new("every_multiply::8", |it| matrices::check(it, Functions, &multiplies(8))),
        Case::new("instructions::blocks", |it| {
            blocks::check(
                it,
                Instructions,
                &[sample(all_blocks(), 9), some_blocks(), unusual_blocks()].concat(),
            );
        }),
        Case::new("instructions::multiply", |it| {
            matrices::check(it, Instructions, &sample(multiplies(16)[1..].to_vec(), 4));
            matrices::check(it, Instructions, &multiplies(8)[..1]);
        }),
        Case::new("scaled_multiply", matrices::scaled),
        Case::new("conversions", |it| conversions::check(it, &conversions::STANDARD)),
        Case::new("small_floats", |it| conversions::check(it, &conversions::MICROSCALING)),
    ];
    let cases = everywhere.into_iter().chain(once.map(|case| case.only(Target::is_opencl_cpu)));
    cases.map(|case| case.env("MGPU_EMULATE", "on")).collect()
}

fn main() {
    support::run(vec![
        ("results", results()),
        ("settings", behaviour::settings()),
        ("rules", behaviour::rules()),
        ("imex", behaviour::imex()),
    ]);
}
