//! What the driver's own logs say of our calls.

use std::thread;

use crate::fixtures::{basic, host_pages, write};
use crate::support::{Case, Mgpu, NULL, Outcome, kernels};
use crate::{Check, Simulator, case};

const HUGE_FILL_BYTES: usize = (16 << 30) + 4096;
const REGISTERED_BYTES: usize = 3 << 20;

pub fn cases(product: &str, backend: &str) -> Vec<(Case, Check)> {
    let mut cases: Vec<(Case, Check)> = vec![
        (case!(unrelated_shared_memory), only_stored_pointers_migrate),
        (case!(registered_on_the_last_device), |it| has_host_memory_on_the_second_gpu(it, &[])),
        (case!(the_driver_keeps_its_fault_handler).env("MGPU_CACHE_DIR", "off"), |it| {
            it.run(&[]).assert_clean()
        }),
        (case!(threads_fill_and_wait), |it| it.run(&[]).assert_clean()),
    ];
    // The OpenCL driver logs no dispatch.
    if backend != "opencl" {
        let huge = match product {
            "lnl" => case!(a_huge_fill).skipped_if(|| Some("its memory is a share of the host's")),
            _ => case!(a_huge_fill),
        };
        cases.extend([
            (case!(awkward_fills), work_groups_are_full as Check),
            (huge, the_kernels_cover_it),
        ]);
    }
    if backend == "sycl" {
        cases.extend([
            (
                case!(registered_on_the_last_device).suffixed("selected"),
                (|it| {
                    has_host_memory_on_the_second_gpu(
                        it,
                        &[("ONEAPI_DEVICE_SELECTOR", "level_zero:1")],
                    )
                }) as Check,
            ),
            (
                Case::new("the_default_adapter_is_used", |mgpu| _ = mgpu.stream()),
                uses_the_default_adapter,
            ),
        ]);
    }
    cases
}

fn log(simulator: &Simulator, variables: &[(&str, &str)]) -> String {
    let outcome: Outcome = simulator.run(variables);
    outcome.assert_success();
    outcome.stdout
}

/// One of the driver's own kernels.
struct Dispatch {
    name: String,
    groups: usize,
    items_per_group: usize,
}

fn dispatches(simulator: &Simulator) -> Vec<Dispatch> {
    let log = log(simulator, &[("PrintKernelDispatchParameters", "1")]);
    let dispatch = |line: &str| {
        let after = |key| line.split(", ").skip_while(|&it| it != key).nth(1).unwrap();
        let number = |key| after(key).parse::<usize>().unwrap();
        let items_per_group = number("simdSize") * number("numberOfThreadsInGpgpuThreadGroup");
        Dispatch {
            name: after("kernel").to_owned(),
            groups: number("threadGroupCount"),
            items_per_group,
        }
    };
    let all: Vec<_> =
        log.lines().filter(|line| line.starts_with("kernel, ")).map(dispatch).collect();
    assert!(!all.is_empty(), "{log}");
    all
}

fn awkward_fills(mgpu: &Mgpu) {
    let block = mgpu.alloc(8 << 20, NULL, 0);
    for count in [251, 4093, 8209, 1_000_003] {
        mgpu.fill32(block + 4, 0x0102_0304, count, NULL);
        mgpu.fill16(block + 2, 0x0102, count, NULL);
    }
    mgpu.sync(NULL);
}

fn work_groups_are_full(simulator: &Simulator) {
    for Dispatch { name, groups, items_per_group } in dispatches(simulator) {
        assert!(groups == 1 || items_per_group >= 512, "{name}: {groups} of {items_per_group}");
    }
}

fn a_huge_fill(mgpu: &Mgpu) {
    mgpu.fill16(mgpu.alloc(HUGE_FILL_BYTES, NULL, 0), 0x3c00, HUGE_FILL_BYTES / 2, NULL);
    mgpu.sync(NULL);
}

fn the_kernels_cover_it(simulator: &Simulator) {
    let bytes = |dispatch: Dispatch| {
        assert_eq!(dispatch.name, "FillBufferImmediate", "only this kernel's share is known");
        16 * dispatch.groups * dispatch.items_per_group
    };
    let covered: usize = dispatches(simulator).into_iter().map(bytes).sum();
    assert!((HUGE_FILL_BYTES..HUGE_FILL_BYTES + (16 << 10)).contains(&covered), "{covered}");
}

fn unrelated_shared_memory(mgpu: &Mgpu) {
    let source = "kernel void gather(global uint *to, global uint *at) { *to = to[*at]; }
                  kernel void chase(global uint *to, global uint *global *at) { *to = **at; }";
    let (module, unrelated) = (mgpu.load(&kernels::compile(source)), mgpu.alloc(64 << 20, NULL, 1));
    let [p, q, r, x, y] = [(); 5].map(|()| mgpu.upload(&[0u32; 16], NULL));
    let (float, index_32) = (0, 2);
    let a = mgpu.csr(4, 4, 4, p, q, r, index_32, index_32, float, NULL);
    let [x, y] = [x, y].map(|values| mgpu.vector(4, values, float, NULL));
    let name = std::env::var("TEST_KERNEL").unwrap();
    for round in 0..3 {
        write(unrelated, 0, round);
        mgpu.launch(mgpu.function(module, &name), 1, NULL, &[&p, &q]);
        mgpu.spmv(0, a, x, y, float, 0, NULL);
        mgpu.sync(NULL);
    }
}

fn only_stored_pointers_migrate(simulator: &Simulator) {
    let migrations = |kernel| {
        let log = log(simulator, &[("PrintUmdSharedMigration", "1"), ("TEST_KERNEL", kernel)]);
        log.matches("UMD transferred shared allocation").count()
    };
    // lnl shares the host's memory, and pvc leaves migration to the kernel's driver.
    if matches!(simulator.product, "dg2" | "bmg") {
        assert_ne!(migrations("chase"), 0, "the log shows no migration at all");
    }
    // SYCL asks for indirect access itself.
    if simulator.backend != "sycl" {
        assert_eq!(migrations("gather"), 0);
    }
}

fn registered_on_the_last_device(mgpu: &Mgpu) {
    mgpu.set_default_device(std::env::var_os("ONEAPI_DEVICE_SELECTOR").is_none().into());
    let pages = host_pages(REGISTERED_BYTES / 4096);
    mgpu.register(pages, REGISTERED_BYTES);
    mgpu.launch(basic(mgpu, "copy_words"), 16, NULL, &[&pages, &(pages + 64)]);
    mgpu.sync(NULL);
}

fn has_host_memory_on_the_second_gpu(simulator: &Simulator, selector: &[(&str, &str)]) {
    let switches = ["LogAllocationType", "LogAllocationMemoryPool", "LogAllocationStdout"];
    let variables =
        [&switches.map(|name| (name, "1"))[..], &[("CreateMultipleRootDevices", "2")], selector];
    let log = log(simulator, &variables.concat());
    let size = |line: &str| {
        line.split_once("Root index: 1 Size: ")?.1.split(' ').next()?.parse::<usize>().ok()
    };
    let mut host_memory = log.lines().filter(|line| line.contains("Type: BUFFER_HOST_MEMORY"));
    assert!(host_memory.any(|line| size(line) >= Some(REGISTERED_BYTES)), "{log}");
}

/// A fill of this size makes the driver keep its pattern with the list, until a wait releases it.
fn threads_fill_and_wait(mgpu: &Mgpu) {
    let work = || {
        let block = mgpu.alloc(4096, NULL, 0);
        for round in 0..2000 {
            (0..4).for_each(|_| mgpu.fill32(block, round, 1001, NULL));
            mgpu.sync(NULL);
        }
    };
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
}

/// The driver installs it at the first shared block, here while another thread builds a module.
fn the_driver_keeps_its_fault_handler(mgpu: &Mgpu) {
    mgpu.stream();
    let (block, function) = thread::scope(|scope| {
        let builder = scope.spawn(|| basic(mgpu, "step"));
        thread::sleep(std::time::Duration::from_millis(30));
        (mgpu.alloc(64, NULL, 1), builder.join().unwrap())
    });
    mgpu.launch(function, 1, NULL, &[&block, &1u32]);
    mgpu.sync(NULL);
    write(block, 0, 1);
}

fn uses_the_default_adapter(simulator: &Simulator) {
    let log = log(simulator, &[("UR_LOG_LEVEL_ZERO", "level:debug;output:stdout")]);
    let is_second = log.contains("Skipping L0 V1 adapter");
    assert_eq!(is_second, matches!(simulator.product, "bmg" | "lnl"), "{log}");
}
