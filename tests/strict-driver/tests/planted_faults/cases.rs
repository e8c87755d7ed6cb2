//! Small programs, most with a planted fault, and what the driver must make of each.

use std::ptr::null_mut;
use std::thread;

use level_zero_sys::*;
use libc::{PROT_READ, PROT_WRITE};

use crate::gpu::{Gpu, Pointer, host_page, read, write};
use Expected::{Prints, Violation};

pub enum Expected {
    /// The program ends normally with exactly this output.
    Prints(&'static str),
    Violation(&'static str),
}

pub struct Case {
    pub name: &'static str,
    pub program: fn(&Gpu),
    pub expected: Expected,
}

macro_rules! cases {
    ($($program:ident => $expected:expr,)*) => {
        pub const CASES: &[Case] =
            &[$(Case { name: stringify!($program), program: $program, expected: $expected }),*];
    };
}

cases! {
    missing_host_wait_reads_rubbish => Prints("0xcdcdcdcd 0x7\n"),
    missing_event_wait_reads_rubbish => Prints("0xcdcdcdcd 0x7\n"),
    copy_reads_its_source_late => Prints("2\n"),
    polling_makes_progress => Prints("7\n"),
    only_the_named_waits_flush_printf => Prints(
        "later event\nfrom the kernel\nown event\nfrom the kernel\nlist\n"
    ),
    native_binary_runs_alone_and_from_an_archive => Prints("7\n7\n"),
    kernel_reaches_mapped_pages => Prints("7\n"),
    indirect_access_reaches_a_stored_pointer => Prints("7\n"),
    early_free => Violation("is freed while unfinished work uses it"),
    early_free_behind_a_stored_pointer => Violation("freed memory"),
    early_release_of_a_copy_source => Violation("a copy ran after its host memory"),
    early_kernel_destroy => Violation("kernel store is destroyed while unfinished work"),
    early_module_destroy => Violation("destroyed before its kernel"),
    early_list_destroy => Violation("the list is destroyed with unfinished work"),
    early_event_destroy => Violation("has yet to signal the event"),
    early_event_reset => Violation("still waits for the event"),
    event_signalled_twice => Violation("a second time with no reset"),
    lists_wait_for_each_other => Violation("in a circle"),
    host_reads_device_memory => Violation("the host touched device memory"),
    host_reads_freed_memory => Violation("the host touched freed memory"),
    kernel_writes_plain_host_memory => Violation("such as plain host memory"),
    kernel_writes_the_other_device => Violation("memory of another device"),
    kernel_writes_past_the_end => Violation("past the end of a block"),
    kernel_writes_read_only_pages => Violation("mapped read-only"),
    stored_pointer_without_indirect_access => Violation("with no indirect access"),
    copy_from_the_other_device => Violation("memory of another device"),
    second_device_uses_mapped_pages => Violation("only the first device reaches"),
    system_usm_reaches_writable_pages => Prints("7\n"),
    system_usm_meets_read_only_pages => Violation("read-only or absent, under system USM"),
    fill_has_a_prime_count => Violation("work-groups that are not full"),
    fill_overflows_the_count => Violation("silently be cut short"),
    mappings_overlap => Violation("overlaps memory that the driver has"),
    mapping_is_unaligned => Violation("not a range of whole pages"),
    threads_share_a_kernel => Violation("another thread is setting up a launch"),
    threads_share_a_list => Violation("two threads use one command list at once"),
    validation_refusal_is_ignored => Violation("zeMemFree: the validation layer refused"),
}

fn missing_host_wait_reads_rubbish(gpu: &Gpu) {
    let result = gpu.on_host();
    gpu.store(result);
    thread::sleep(std::time::Duration::from_millis(50));
    let early = read(result);
    gpu.finish(gpu.list);
    println!("{early:#x} {:#x}", read(result));
}

fn missing_event_wait_reads_rubbish(gpu: &Gpu) {
    let (block, early, late, other) =
        (gpu.on_device(0), gpu.on_host(), gpu.on_host(), gpu.new_list());
    gpu.store(block);
    gpu.copy(other, early, block);
    ze!(gpu, zeCommandListAppendWaitOnEvents(other, 1, &mut gpu.mark()));
    gpu.copy(other, late, block);
    gpu.finish(other);
    println!("{:#x} {:#x}", read(early), read(late));
}

fn copy_reads_its_source_late(gpu: &Gpu) {
    let (source, result) = (host_page(PROT_READ | PROT_WRITE), gpu.on_host());
    write(source, 1);
    gpu.copy(gpu.list, result, source);
    write(source, 2);
    gpu.finish(gpu.list);
    println!("{}", read(result));
}

fn polling_makes_progress(gpu: &Gpu) {
    let result = gpu.on_host();
    gpu.store(result);
    let event = gpu.mark();
    assert_eq!(try_ze!(gpu, zeEventQueryStatus(event)), ZE_RESULT_NOT_READY);
    while try_ze!(gpu, zeEventQueryStatus(event)) == ZE_RESULT_NOT_READY {
        thread::yield_now();
    }
    println!("{}", read(result));
}

fn only_the_named_waits_flush_printf(gpu: &Gpu) {
    let (kernel, own) = (gpu.kernel(gpu.module(), c"greet"), gpu.event());
    gpu.launch(kernel, own);
    gpu.launch(kernel, null_mut());
    ze!(gpu, zeEventHostSynchronize(gpu.mark(), u64::MAX));
    println!("later event");
    ze!(gpu, zeEventHostSynchronize(own, u64::MAX));
    println!("own event");
    gpu.finish(gpu.list);
    println!("list");
}

fn native_binary_runs_alone_and_from_an_archive(gpu: &Gpu) {
    let (module, mut size) = (gpu.module(), 0);
    ze!(gpu, zeModuleGetNativeBinary(module, &mut size, null_mut()));
    let mut binary = vec![0; size];
    ze!(gpu, zeModuleGetNativeBinary(module, &mut size, binary.as_mut_ptr()));
    let mut archive = ar::Builder::new(Vec::new());
    for member in [&binary[..size / 2], &binary] {
        archive.append(&ar::Header::new(b"64.dg2".into(), member.len() as u64), member).unwrap();
    }
    for bytes in [binary, archive.into_inner().unwrap()] {
        let result = gpu.on_host();
        gpu.store_with(gpu.load(ZE_MODULE_FORMAT_NATIVE, &bytes), result);
        gpu.finish(gpu.list);
        println!("{}", read(result));
    }
}

fn store_and_wait(gpu: &Gpu, to: Pointer) {
    gpu.store(to);
    gpu.finish(gpu.list);
}

fn kernel_reaches_mapped_pages(gpu: &Gpu) {
    let page = host_page(PROT_READ | PROT_WRITE);
    assert_eq!(gpu.map(page, 0), ZE_RESULT_SUCCESS);
    store_and_wait(gpu, page);
    println!("{}", read(page));
}

/// Launches a kernel that stores into a block which no argument names, and returns that block.
fn store_through(gpu: &Gpu, indirect_access: u32) -> Pointer {
    let (pointer, target) = (gpu.on_host(), gpu.on_host());
    write(pointer, target);
    let kernel = gpu.kernel(gpu.module(), c"store_through");
    ze!(gpu, zeKernelSetIndirectAccess(kernel, indirect_access));
    gpu.set(kernel, 0, pointer);
    gpu.launch(kernel, null_mut());
    target
}

fn indirect_access_reaches_a_stored_pointer(gpu: &Gpu) {
    let target = store_through(gpu, ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST);
    gpu.finish(gpu.list);
    println!("{}", read(target));
}

fn stored_pointer_without_indirect_access(gpu: &Gpu) {
    store_through(gpu, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE);
    gpu.finish(gpu.list);
}

fn early_free(gpu: &Gpu) {
    let block = gpu.on_device(0);
    gpu.store(block);
    ze!(gpu, zeMemFree(gpu.context, block));
}

fn early_free_behind_a_stored_pointer(gpu: &Gpu) {
    let target = store_through(gpu, ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST);
    ze!(gpu, zeMemFree(gpu.context, target));
    gpu.finish(gpu.list);
}

fn early_release_of_a_copy_source(gpu: &Gpu) {
    let source = host_page(PROT_READ);
    gpu.copy(gpu.list, gpu.on_device(0), source);
    // SAFETY: the page is this function's.
    unsafe { libc::munmap(source, 4096) };
    gpu.finish(gpu.list);
}

fn early_kernel_destroy(gpu: &Gpu) {
    ze!(gpu, zeKernelDestroy(gpu.store(gpu.on_device(0))));
}

fn early_module_destroy(gpu: &Gpu) {
    let module = gpu.module();
    gpu.store_with(module, gpu.on_device(0));
    ze!(gpu, zeModuleDestroy(module));
}

fn early_list_destroy(gpu: &Gpu) {
    gpu.mark();
    ze!(gpu, zeCommandListDestroy(gpu.list));
}

fn early_event_destroy(gpu: &Gpu) {
    ze!(gpu, zeEventDestroy(gpu.mark()));
}

fn early_event_reset(gpu: &Gpu) {
    let mut event = gpu.mark();
    ze!(gpu, zeCommandListAppendWaitOnEvents(gpu.new_list(), 1, &mut event));
    gpu.finish(gpu.list);
    ze!(gpu, zeEventHostReset(event));
}

fn event_signalled_twice(gpu: &Gpu) {
    ze!(gpu, zeCommandListAppendSignalEvent(gpu.list, gpu.mark()));
}

fn lists_wait_for_each_other(gpu: &Gpu) {
    let (mut first, mut second) = (gpu.event(), gpu.event());
    ze!(gpu, zeCommandListAppendBarrier(gpu.list, first, 1, &mut second));
    ze!(gpu, zeCommandListAppendBarrier(gpu.new_list(), second, 1, &mut first));
    gpu.finish(gpu.list);
}

fn host_reads_device_memory(gpu: &Gpu) {
    read(gpu.on_device(0));
}

fn host_reads_freed_memory(gpu: &Gpu) {
    let block = gpu.on_host();
    ze!(gpu, zeMemFree(gpu.context, block));
    read(block);
}

fn kernel_writes_plain_host_memory(gpu: &Gpu) {
    store_and_wait(gpu, host_page(PROT_READ | PROT_WRITE));
}

fn kernel_writes_the_other_device(gpu: &Gpu) {
    store_and_wait(gpu, gpu.on_device(1));
}

fn kernel_writes_past_the_end(gpu: &Gpu) {
    store_and_wait(gpu, gpu.on_device(0).wrapping_byte_add(64));
}

fn kernel_writes_read_only_pages(gpu: &Gpu) {
    let page = host_page(PROT_READ);
    assert_ne!(gpu.map(page, 0), ZE_RESULT_SUCCESS);
    assert_eq!(gpu.map(page, ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY), ZE_RESULT_SUCCESS);
    store_and_wait(gpu, page);
}

fn copy_from_the_other_device(gpu: &Gpu) {
    gpu.copy(gpu.list, gpu.on_device(0), gpu.on_device(1));
}

fn second_device_uses_mapped_pages(gpu: &Gpu) {
    let page = host_page(PROT_READ | PROT_WRITE);
    assert_eq!(gpu.map(page, 0), ZE_RESULT_SUCCESS);
    gpu.copy(gpu.list_on(1), gpu.on_device(1), page);
}

fn system_usm_reaches_writable_pages(gpu: &Gpu) {
    let page = host_page(PROT_READ | PROT_WRITE);
    store_and_wait(gpu, page);
    println!("{}", read(page));
}

fn system_usm_meets_read_only_pages(gpu: &Gpu) {
    gpu.copy(gpu.list, gpu.on_device(0), host_page(PROT_READ));
}

fn fill_words(gpu: &Gpu, count: usize) {
    let (to, word, none) = (gpu.on_device(0), std::ptr::from_ref(&7u32).cast(), null_mut());
    ze!(gpu, zeCommandListAppendMemoryFill(gpu.list, to, word, 4, 4 * count, null_mut(), 0, none));
}

fn fill_has_a_prime_count(gpu: &Gpu) {
    fill_words(gpu, 4093);
}

fn fill_overflows_the_count(gpu: &Gpu) {
    fill_words(gpu, (1 << 32) + 1024);
}

fn mappings_overlap(gpu: &Gpu) {
    let page = host_page(PROT_READ | PROT_WRITE);
    assert_eq!(gpu.map(page, 0), ZE_RESULT_SUCCESS);
    gpu.map(page, 0);
}

fn mapping_is_unaligned(gpu: &Gpu) {
    gpu.map(host_page(PROT_READ | PROT_WRITE).wrapping_byte_add(64), 0);
}

fn threads_share_a_kernel(gpu: &Gpu) {
    let kernel = gpu.kernel(gpu.module(), c"store") as usize;
    thread::scope(|scope| drop(scope.spawn(|| gpu.set(kernel as _, 1, 7))));
}

fn threads_share_a_list(gpu: &Gpu) {
    let append = || {
        for _ in 0..1_000_000 {
            ze!(gpu, zeCommandListAppendBarrier(gpu.list, null_mut(), 0, null_mut()));
        }
    };
    thread::scope(|scope| {
        scope.spawn(append);
        append();
    });
}

fn validation_refusal_is_ignored(gpu: &Gpu) {
    try_ze!(gpu, zeMemFree(gpu.context, null_mut()));
}
