//! Another library's USM, from the default context.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null_mut;

use level_zero_sys as ze;

use crate::case;
use crate::fixtures::step;
use crate::support::{Case, Mgpu, NULL, Target};

pub fn cases() -> Vec<Case> {
    vec![
        // The checker refuses what is not USM of our context; a CPU alone would take anything.
        case!(from_sycl).only(|target| target.device == "sycl:cpu").env("MGPU_CHECK", "1"),
        Case::new("from_level_zero", |mgpu| use_block(mgpu, from_level_zero(mgpu)))
            .only(Target::is_strict),
        Case::new("a_fill_past_its_end", |mgpu| {
            mgpu.fill32(from_level_zero(mgpu), 0, usize::MAX, NULL)
        })
        .only(Target::is_strict)
        .fails(&["past the end of another library's allocation"]),
    ]
}

fn use_block(mgpu: &Mgpu, block: usize) {
    mgpu.fill32(block, 1, 2, NULL);
    mgpu.copy(block + 4, std::ptr::from_ref(&2u32) as usize, 4, NULL);
    step(mgpu, block, 2, 1, NULL);
    assert_eq!(mgpu.download::<u32>(block, 2, NULL), [4, 7]);
}

fn from_sycl(mgpu: &Mgpu) {
    let (scratch, oneapi) = (tempfile::tempdir().unwrap(), std::env::var_os("MGPU_SYCL_ROOT"));
    let (library, oneapi) = (scratch.path().join("other.so"), PathBuf::from(oneapi.unwrap()));
    let mut compile = Command::new("g++");
    compile.args(["-std=c++17", "-shared", "-fPIC", "-w", "-I"]).arg(oneapi.join("include"));
    compile.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/abi/foreign_memory.cpp"));
    compile.arg("-L").arg(oneapi.join("lib")).args(["-lsycl", "-o"]).arg(&library);
    assert!(compile.status().unwrap().success());
    mgpu.stream();
    // SAFETY: the library is the one just built, and is never closed.
    let allocate: extern "C" fn(usize) -> usize = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(library).unwrap()));
        *library.get("allocate_elsewhere").unwrap()
    };
    use_block(mgpu, allocate(8));
}

fn from_level_zero(mgpu: &Mgpu) -> usize {
    mgpu.stream();
    let (mut driver, mut device, mut block) = (null_mut(), null_mut(), null_mut());
    let mut wanted = ze::ze_init_driver_type_desc_t {
        stype: ze::ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC,
        flags: ze::ZE_INIT_DRIVER_TYPE_FLAG_GPU,
        ..Default::default()
    };
    let description = ze::ze_device_mem_alloc_desc_t {
        stype: ze::ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
        ..Default::default()
    };
    // SAFETY: each call has room for the one result that it is asked for.
    unsafe {
        let loader = ze::Loader::new(ze::LOADER_FILE).unwrap();
        assert_eq!(loader.zeInitDrivers(&mut 1, &mut driver, &mut wanted), 0);
        assert_eq!(loader.zeDeviceGet(driver, &mut 1, &mut device), 0);
        let context = loader.zeDriverGetDefaultContext(driver);
        assert_eq!(loader.zeMemAllocDevice(context, &description, 8, 64, device, &mut block), 0);
    }
    block as usize
}
