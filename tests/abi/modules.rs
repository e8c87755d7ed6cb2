use crate::case;
use crate::fixtures::{host_pages, protect, shared_words, store_slowly};
use crate::support::{Case, Handle, Mgpu, NULL, Outcome, Target, kernels};

pub const STORE_TEXT: &str = include_str!("../kernels/store.spvasm");

pub fn cases() -> Vec<Case> {
    let builds = |count: &'static str| {
        move |child: &crate::support::Child| {
            let outcome = child.run_with(&[("MGPU_PROFILE", "1")]);
            outcome.assert_success();
            assert!(
                outcome.stderr.contains(&format!("for {count} module(s)")),
                "{}",
                outcome.stderr
            );
        }
    };
    vec![
        case!(each_entry_point_takes_each_form),
        case!(a_module_with_no_size_may_end_where_memory_does),
        case!(content_counts_and_not_the_address),
        case!(the_same_content_is_built_once).judge(builds("1")),
        case!(a_module_is_built_for_each_device_that_uses_it)
            .only(Target::is_strict)
            .judge(builds("2")),
        case!(a_module_outlives_its_unloading_while_work_is_queued),
        case!(an_evicted_module_outlives_its_queued_work),
        case!(loading_needs_no_device).only(Target::is_opencl_cpu).env("MGPU_DEVICE", "opencl:99"),
        case!(an_unknown_instruction_is_no_reason_to_refuse).only(Target::is_opencl_cpu),
        case!(a_driver_that_exits_on_it_gives_our_error)
            .only(Target::is_cpu)
            .skipped_if(|| {
                let mut devices = mgpu_oneapi::devices().into_iter().flat_map(|it| it.1).flatten();
                let is_old = devices.any(|it| it.driver.starts_with("OpenCL 2025."));
                is_old.then_some("oneAPI 2025's CPU driver does not exit, but crashes")
            })
            .judge(|child| {
                // The driver prints first.
                let Outcome { status, stderr, .. } = child.run();
                assert_eq!(status.code(), Some(1), "{stderr}");
                assert!(
                    stderr.contains("mgpu: ") && stderr.contains("failed to build"),
                    "{stderr}"
                );
            }),
        case!(each_entry_point_takes_each_form)
            .suffixed("but_text_needs_the_assembler")
            .only(Target::is_opencl_cpu)
            .judge(|child| {
                child.run().assert_clean();
                child
                    .run_with(&[("PATH", "/nowhere")])
                    .assert_error(&["SPIR-V text", "spirv-tools"]);
            }),
    ]
}

/// A module whose kernel `store` writes `value`.
pub fn storing(value: u32) -> Vec<u8> {
    let mut module = kernels::spirv("store.spvasm");
    let constant = module.chunks(4).position(|word| word == 1000u32.to_le_bytes()).unwrap();
    module[4 * constant..][..4].copy_from_slice(&value.to_le_bytes());
    module
}

pub fn stored_by(mgpu: &Mgpu, module: Handle) -> u32 {
    let cell = mgpu.alloc(4, NULL, 0);
    mgpu.launch(mgpu.function(module, "store"), 1, NULL, &[&cell]);
    mgpu.download(cell, 1, NULL)[0]
}

fn each_entry_point_takes_each_form(mgpu: &Mgpu) {
    let text = STORE_TEXT.split_once('\n').unwrap().1;
    for form in [&storing(1000)[..], text.as_bytes(), STORE_TEXT.as_bytes()] {
        assert_eq!(stored_by(mgpu, mgpu.load(form)), 1000);
        let terminated = [form, &[0]].concat();
        assert_eq!(stored_by(mgpu, mgpu.load(&terminated)), 1000);
        // MLIR 23's size, and garbage from the earlier versions.
        for third in [terminated.len(), 0, 8, usize::MAX] {
            assert_eq!(
                stored_by(mgpu, mgpu.load_jit(terminated.as_ptr() as usize, 2, third)),
                1000
            );
        }
    }
}

/// Puts `bytes` at the very end of readable memory.
pub fn at_the_end_of_memory(bytes: &[u8]) -> usize {
    let count = bytes.len().div_ceil(4096);
    let end = host_pages(count + 1) + count * 4096;
    protect(end, 1, libc::PROT_NONE);
    // SAFETY: the bytes fit the pages before `end`.
    unsafe { bytes.as_ptr().copy_to((end - bytes.len()) as *mut u8, bytes.len()) };
    end - bytes.len()
}

fn a_module_with_no_size_may_end_where_memory_does(mgpu: &Mgpu) {
    for form in [&storing(1000)[..], STORE_TEXT.as_bytes()] {
        assert_eq!(stored_by(mgpu, mgpu.load_jit(at_the_end_of_memory(form), 0, 0)), 1000);
    }
    let two = [storing(1), storing(2)].concat();
    assert_eq!(stored_by(mgpu, mgpu.load_jit(two.as_ptr() as usize, 0, two.len())), 1);
}

fn content_counts_and_not_the_address(mgpu: &Mgpu) {
    let mut buffer = storing(1);
    let first = mgpu.load(&buffer);
    buffer.copy_from_slice(&storing(2));
    let second = mgpu.load(&buffer);
    buffer.fill(0);
    assert_eq!([stored_by(mgpu, first), stored_by(mgpu, second)], [1, 2]);
}

fn the_same_content_is_built_once(mgpu: &Mgpu) {
    mgpu.load(&storing(2));
    let kept = mgpu.load(&storing(1));
    mgpu.unload(mgpu.load(&storing(1)));
    assert_eq!(stored_by(mgpu, kept), 1);
    mgpu.unload(kept);
    assert_eq!(stored_by(mgpu, mgpu.load(&storing(1))), 1);
}

fn a_module_is_built_for_each_device_that_uses_it(mgpu: &Mgpu) {
    let module = mgpu.load(&storing(1));
    for device in [1, 0, 1] {
        mgpu.set_default_device(device);
        assert_eq!(stored_by(mgpu, module), 1);
    }
}

/// Queues a launch behind slow work, unloads its module, and runs `meanwhile`.
fn unload_early(mgpu: &Mgpu, meanwhile: impl FnOnce()) {
    let (cell, module) = (shared_words(mgpu, 2), mgpu.load(&storing(1)));
    let store = mgpu.function(module, "store");
    store_slowly(mgpu, cell, 0, NULL);
    mgpu.launch(store, 1, NULL, &[&cell]);
    mgpu.unload(module);
    meanwhile();
    assert_eq!(mgpu.download::<u32>(cell, 1, NULL), [1]);
}

fn a_module_outlives_its_unloading_while_work_is_queued(mgpu: &Mgpu) {
    unload_early(mgpu, || {});
}

fn an_evicted_module_outlives_its_queued_work(mgpu: &Mgpu) {
    let before = mgpu.load(&storing(1));
    mgpu.unload(before);
    let churn =
        |values: std::ops::Range<u32>| values.for_each(|it| mgpu.unload(mgpu.load(&storing(it))));
    unload_early(mgpu, || churn(2..1500));
    churn(1500..3000);
    let after = mgpu.load(&storing(1));
    assert_ne!(after, before, "the module was never evicted");
    assert_eq!(stored_by(mgpu, after), 1);
}

fn loading_needs_no_device(mgpu: &Mgpu) {
    let module = mgpu.load(&storing(1));
    assert_ne!(module, NULL);
    mgpu.unload(module);
}

fn with_an_unknown_instruction() -> Vec<u8> {
    let mut module = storing(1);
    let before_return = module.len() - 8;
    module.splice(before_return..before_return, (1u32 << 16 | 0x7ff0).to_le_bytes());
    module
}

fn an_unknown_instruction_is_no_reason_to_refuse(mgpu: &Mgpu) {
    assert_ne!(mgpu.load(&with_an_unknown_instruction()), NULL);
}

fn a_driver_that_exits_on_it_gives_our_error(mgpu: &Mgpu) {
    mgpu.function(mgpu.load(&with_an_unknown_instruction()), "store");
}
