//! Another library's USM and queues, from the default context.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null_mut;

use level_zero_sys as ze;

use crate::case;
use crate::fixtures::{read, shared_words, step, store_slowly};
use crate::support::{Case, Handle, Mgpu, NULL, Target};

pub fn cases() -> Vec<Case> {
    vec![
        // The checker refuses what is not USM of our context; a CPU alone would take anything.
        case!(from_sycl).only(|target| target.device == "sycl:cpu").env("MGPU_CHECK", "1"),
        Case::new("from_level_zero", |mgpu| use_block(mgpu, from_level_zero(mgpu)))
            .only(Target::is_strict),
        case!(a_list_of_the_host_s).only(Target::is_strict),
        Case::new("a_list_of_another_context", |mgpu| _ = mgpu.stream_from_level_zero(8, 8, 8))
            .only(Target::is_strict)
            .fails(&["not of the library's context"]),
        Case::new("a_queue_of_another_back_end", |mgpu| _ = mgpu.stream_from_sycl(8))
            .only(Target::is_opencl_cpu)
            .fails(&["another back end", "MGPU_DEVICE=sycl"]),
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
    type Copy = extern "C" fn(usize, usize, usize, usize);
    // SAFETY: the library is the one just built, and is never closed.
    let (allocate, make_queue, copy_on) = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(library).unwrap()));
        let allocate: extern "C" fn(usize) -> usize = *library.get("allocate_elsewhere").unwrap();
        let make_queue: extern "C" fn(bool) -> usize = *library.get("make_queue").unwrap();
        (allocate, make_queue, *library.get::<Copy>("copy_on").unwrap())
    };
    use_block(mgpu, allocate(8));

    let queue = make_queue(true);
    assert_eq!(mgpu.stream_from_sycl(queue), mgpu.stream_from_sycl(queue));
    take_turns(mgpu, mgpu.stream_from_sycl(queue), &|to, from| copy_on(queue, to, from, 4));
    extern "C" fn adopt(queue: usize) {
        Mgpu::get().stream_from_sycl(queue);
    }
    assert_ne!(mgpu.try_body(adopt as *const () as usize, make_queue(false)), 0);
}

/// `copy_word` queues a copy of the host's own. Nothing but the shared queue orders the two sides.
fn take_turns(mgpu: &Mgpu, stream: Handle, copy_word: &dyn Fn(usize, usize)) {
    let [first, second, third, fourth] = [(); 4].map(|()| shared_words(mgpu, 2));
    store_slowly(mgpu, first, 5, stream);
    copy_word(second, first);
    step(mgpu, second, 1, 1, stream);
    mgpu.sync(stream);
    assert_eq!(read(second, 0), 16);
    // Other streams do not take the queue over, and waits cover work that only the host knows of.
    (0..3).for_each(|_| step(mgpu, first + 4, 1, 1, mgpu.stream()));
    copy_word(third, second);
    mgpu.wait_event(NULL, stream);
    assert_eq!(mgpu.download::<u32>(third, 1, NULL), [16]);
    copy_word(fourth, third);
    mgpu.destroy_stream(stream);
    assert_eq!(read(fourth, 0), 16);
    [first, second, third, fourth].into_iter().for_each(|block| mgpu.free(block, NULL));
}

fn a_list_of_the_host_s(mgpu: &Mgpu) {
    let (loader, context, device) = level_zero(mgpu);
    let description = ze::ze_command_queue_desc_t {
        stype: ze::ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        ordinal: 1,
        flags: ze::ZE_COMMAND_QUEUE_FLAG_IN_ORDER,
        ..Default::default()
    };
    let mut list = null_mut();
    // SAFETY: the handles are the driver's, and the copies are between live blocks.
    unsafe {
        assert_eq!(
            loader.zeCommandListCreateImmediate(context, device, &description, &mut list),
            0
        );
        let stream = mgpu.stream_from_level_zero(context as _, device as _, list as _);
        take_turns(mgpu, stream, &|to, from| {
            let status = loader.zeCommandListAppendMemoryCopy(
                list,
                to as _,
                from as _,
                4,
                null_mut(),
                0,
                null_mut(),
            );
            assert_eq!(status, 0);
        });
        assert_eq!(loader.zeCommandListDestroy(list), 0);
    }
    mgpu.free(mgpu.upload(&[1u32], NULL), NULL);
}

fn level_zero(mgpu: &Mgpu) -> (ze::Loader, ze::ze_context_handle_t, ze::ze_device_handle_t) {
    mgpu.stream();
    let (mut driver, mut device) = (null_mut(), null_mut());
    let mut wanted = ze::ze_init_driver_type_desc_t {
        stype: ze::ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC,
        flags: ze::ZE_INIT_DRIVER_TYPE_FLAG_GPU,
        ..Default::default()
    };
    // SAFETY: each call has room for the one result that it is asked for.
    unsafe {
        let loader = ze::Loader::new(ze::LOADER_FILE).unwrap();
        assert_eq!(loader.zeInitDrivers(&mut 1, &mut driver, &mut wanted), 0);
        assert_eq!(loader.zeDeviceGet(driver, &mut 1, &mut device), 0);
        let context = loader.zeDriverGetDefaultContext(driver);
        (loader, context, device)
    }
}

fn from_level_zero(mgpu: &Mgpu) -> usize {
    let ((loader, context, device), mut block) = (level_zero(mgpu), null_mut());
    let description = ze::ze_device_mem_alloc_desc_t {
        stype: ze::ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
        ..Default::default()
    };
    // SAFETY: the handles are the driver's.
    let status =
        unsafe { loader.zeMemAllocDevice(context, &description, 8, 64, device, &mut block) };
    assert_eq!(status, 0);
    block as usize
}
