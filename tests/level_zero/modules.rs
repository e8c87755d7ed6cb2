//! Native binaries, build logs and the disk cache.

use std::ptr::null_mut;
use std::{env, fs};

use level_zero_sys as ze;

use crate::case;
use crate::fixtures::{host_pages, read, shared_words, step, write};
use crate::support::{Case, Child, Handle, Mgpu, NULL, Outcome, kernels};
use crate::trace::{self, Calls};
use crate::workload::WRAPPING;

const SOURCE: &str = "
    kernel void scale(global uint *values, uchar factor, ulong offset) {
      values[get_global_id(0)] = values[get_global_id(0)] * factor + offset;
    }
    kernel void reverse(global uint *values, local uint *scratch) {
      const size_t i = get_local_id(0);
      scratch[i] = values[i];
      barrier(CLK_LOCAL_MEM_FENCE);
      values[i] = scratch[get_local_size(0) - 1 - i];
    }
    kernel void greet(void) { printf(\"native\\n\"); }";

/// A child with this variable writes a native binary of [`SOURCE`] there, and does nothing else.
const COMPILE_TO: &str = "TEST_COMPILE_TO";
const BINARY: &str = "TEST_BINARY";
const OTHER_MODEL: (&str, &str) = ("STRICT_DEVICE_ID", "1");

pub fn cases() -> Vec<Case> {
    let clean = |outcome: Outcome| outcome.assert_clean();
    let scaling = |suffix, binary, check| native("runs", scales, binary, check).suffixed(suffix);
    let refused = |outcome: Outcome| outcome.assert_error(&["native binary", "another device"]);
    vec![
        scaling("single", ours, clean as fn(Outcome)),
        scaling("fat", |child| archive(&[foreign(child), ours(child)]), clean),
        scaling("foreign", foreign, refused),
        scaling("foreign_fat", |child| archive(&[foreign(child)]), refused),
        scaling("truncated", |child| ours(child)[..200].to_vec(), refused),
        scaling("no_argument_sizes", ours, |outcome| {
            outcome.assert_error(&["argument sizes", "SPIR-V"])
        })
        .env("STRICT_WITHOUT", "argument-sizes"),
        WRAPPING.iter().fold(scaling("wrapped", ours, clean), |case, it| case.env(it.0, it.1)),
        native("takes_local_memory", reverses, ours, clean),
        native("reaches_mapped_pages", scales_registered_memory, ours, clean),
        native("reaches_a_mirror", scales_registered_memory, ours, clean)
            .env("STRICT_WITHOUT", "page-mapping"),
        native("prints", greets, ours, |outcome| {
            outcome.assert_success();
            assert_eq!(outcome.stdout, "native\n");
        }),
        case!(steps_once).suffixed("build_log").env("MGPU_BUILD_FLAGS", "-no-such-flag").fails(&[
            "failed to build",
            "build log",
            "no-such-flag",
        ]),
        case!(steps_once).suffixed("disk_cache").judge(the_cache_serves_only_its_own_model),
        case!(uses_f64).env("STRICT_WITHOUT", "fp64").fails(&["Float64"]),
    ]
}

/// A case that runs `body` on the module that `binary` makes.
fn native(
    name: &str,
    body: fn(&Mgpu, Handle),
    binary: fn(&Child) -> Vec<u8>,
    check: fn(Outcome),
) -> Case {
    let case =
        Case::new(&format!("a_native_binary_{name}"), move |mgpu| match env::var_os(COMPILE_TO) {
            Some(path) => fs::write(path, compile_with_the_driver()).unwrap(),
            None => body(mgpu, mgpu.load(&fs::read(env::var_os(BINARY).unwrap()).unwrap())),
        });
    case.judge(move |child| {
        let path = child.scratch().join("binary");
        fs::write(&path, binary(child)).unwrap();
        check(child.run_with(&[(BINARY, path.to_str().unwrap())]));
    })
}

/// Stands in for `ocloc`.
fn compile_with_the_driver() -> Vec<u8> {
    let spirv = kernels::compile(SOURCE);
    let description = ze::ze_module_desc_t {
        stype: ze::ZE_STRUCTURE_TYPE_MODULE_DESC,
        format: ze::ZE_MODULE_FORMAT_IL_SPIRV,
        inputSize: spirv.len(),
        pInputModule: spirv.as_ptr(),
        ..Default::default()
    };
    let (mut driver, mut device, mut module, mut size) = (null_mut(), null_mut(), null_mut(), 0);
    // SAFETY: each call has room for its result, and the strict driver ends us on a bad handle.
    unsafe {
        let loader = Box::leak(Box::new(ze::Loader::new(ze::LOADER_FILE).unwrap()));
        loader.zeInit(0);
        loader.zeDriverGet(&mut 1, &mut driver);
        loader.zeDeviceGet(driver, &mut 1, &mut device);
        let context = loader.zeDriverGetDefaultContext(driver);
        loader.zeModuleCreate(context, device, &description, &mut module, null_mut());
        loader.zeModuleGetNativeBinary(module, &mut size, null_mut());
        let mut binary = vec![0; size];
        loader.zeModuleGetNativeBinary(module, &mut size, binary.as_mut_ptr());
        binary
    }
}

fn compiled(child: &Child, variables: &[(&str, &str)]) -> Vec<u8> {
    let path = child.scratch().join("compiled");
    // The compiling code takes the default context, which a loader that wraps handles crashes on.
    let own = [(COMPILE_TO, path.to_str().unwrap()), (WRAPPING[0].0, "0"), (WRAPPING[1].0, "1")];
    child.run_with(&[variables, &own].concat()).assert_clean();
    fs::read(path).unwrap()
}

fn ours(child: &Child) -> Vec<u8> {
    compiled(child, &[])
}

fn foreign(child: &Child) -> Vec<u8> {
    compiled(child, &[OTHER_MODEL])
}

fn archive(members: &[Vec<u8>]) -> Vec<u8> {
    let mut archive = ar::Builder::new(Vec::new());
    for member in members {
        let header = ar::Header::new(b"64.device".into(), member.len() as u64);
        archive.append(&header, &member[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

fn scales(mgpu: &Mgpu, module: Handle) {
    for device in 0..2 {
        mgpu.set_default_device(device);
        let block = mgpu.upload(&[1u32, 2], NULL);
        mgpu.launch(mgpu.function(module, "scale"), 2, NULL, &[&block, &3u8, &10u64]);
        assert_eq!(mgpu.download::<u32>(block, 2, NULL), [13, 16]);
    }
}

fn reverses(mgpu: &Mgpu, module: Handle) {
    let (block, function) = (mgpu.upload(&[1u32, 2, 3], NULL), mgpu.function(module, "reverse"));
    mgpu.launch_shaped(function, [1; 3], [3, 1, 1], 12, NULL, &[&block, &0usize]);
    assert_eq!(mgpu.download::<u32>(block, 3, NULL), [3, 2, 1]);
}

fn scales_registered_memory(mgpu: &Mgpu, module: Handle) {
    let cell = host_pages(1) + 40;
    mgpu.register(cell, 4);
    write(cell, 0, 2);
    mgpu.launch(mgpu.function(module, "scale"), 1, NULL, &[&cell, &3u8, &10u64]);
    mgpu.sync(NULL);
    assert_eq!(read(cell, 0), 16);
}

fn greets(mgpu: &Mgpu, module: Handle) {
    let event = mgpu.event();
    mgpu.launch(mgpu.function(module, "greet"), 1, NULL, &[]);
    mgpu.record(event, NULL);
    mgpu.sync_event(event);
    crate::printf::end_at_once();
}

fn steps_once(mgpu: &Mgpu) {
    let cell = shared_words(mgpu, 1);
    step(mgpu, cell, 1, 5, NULL);
    mgpu.sync(NULL);
    assert_eq!(read(cell, 0), 5);
}

fn the_cache_serves_only_its_own_model(child: &Child) {
    let (cache, trace) = (child.scratch().join("cache"), child.scratch().join("trace"));
    let compiles = |variables: &[(&str, &str)]| {
        fs::write(&trace, "").unwrap();
        let mut command = child.command();
        command.env("MGPU_CACHE_DIR", &cache).env(trace::VARIABLE, &trace);
        Outcome::of(command.envs(variables.iter().copied())).assert_clean();
        // Only a module that was built from SPIR-V is saved.
        Calls::read(&trace).count("zeModuleGetNativeBinary") > 0
    };
    assert!(compiles(&[]));
    assert!(!compiles(&[]));
    assert!(compiles(&[OTHER_MODEL]));
    assert!(!compiles(&[]));
    assert!(compiles(&[("STRICT_FAIL", "zeModuleCreate:1")]), "a refused entry is built anew");
}

fn uses_f64(mgpu: &Mgpu) {
    let module = mgpu.load(&kernels::compile("kernel void third(global double *x) { *x /= 3; }"));
    mgpu.launch(mgpu.function(module, "third"), 1, NULL, &[&mgpu.alloc(8, NULL, 0)]);
}
