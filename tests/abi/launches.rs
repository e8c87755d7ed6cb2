use crate::case;
use crate::fixtures::{basic, host_pages, protect, read, shared_words, step, store_slowly};
use crate::support::{Case, Handle, Mgpu, NULL, Target, kernels};

pub fn cases() -> Vec<Case> {
    vec![
        case!(scalars_arrive_intact),
        case!(vectors_arrive_intact),
        case!(values_are_read_before_the_call_returns),
        case!(x_is_the_first_dimension),
        case!(a_trailing_local_pointer_gets_smem_bytes),
        Case::new("attributions_share_32_kib", |mgpu| attributions(mgpu, 4096)),
        Case::new("a_setting_changes_their_share", |mgpu| attributions(mgpu, 6144))
            .env("MGPU_LOCAL_MEMORY", "48k"),
        case!(a_zero_sized_grid_does_nothing),
        case!(a_kernel_may_have_no_arguments),
        case!(an_unused_pointer_may_hold_anything),
        case!(null_and_a_block_s_end_pass),
        case!(stored_pointers_can_be_followed),
        case!(a_trivial_cluster_and_a_single_cooperative_group_run),
        case!(plain_host_memory_works_with_system_usm).only(Target::is_cpu),
        case!(plain_host_memory_works_with_system_usm)
            .suffixed("and_is_refused_without")
            .only(Target::is_strict)
            .fails(&[
                "kernel `step`",
                "argument 0",
                "unregistered host memory",
                "gpu.host_register",
            ]),
        case!(another_device_s_block_is_refused).only(Target::is_strict).fails(&[
            "kernel `step`",
            "argument 0",
            "belongs to device 0",
            "level_zero:1",
        ]),
        case!(a_pointer_is_checked_again_after_its_free).only(Target::is_strict).fails(&[
            "kernel `step`",
            "argument 0",
            "has been freed",
        ]),
    ]
}

pub fn reporter(mgpu: &Mgpu, name: &str) -> Handle {
    mgpu.function(mgpu.load(&kernels::spirv("arguments.cl")), name)
}

fn scalars_arrive_intact(mgpu: &Mgpu) {
    let seen = mgpu.alloc(48, NULL, 0);
    let (a, b, c, d, e, f) = (-7i8, -5_000_000_000i64, -3000i16, 0.1f64, 123_456_789i32, 2.5f32);
    mgpu.launch(reporter(mgpu, "scalars"), 1, NULL, &[&a, &b, &c, &d, &e, &f, &seen]);
    assert_eq!(mgpu.download::<f64>(seen, 6, NULL), [-7.0, -5e9, -3000.0, 0.1, 123_456_789.0, 2.5]);
}

fn vectors_arrive_intact(mgpu: &Mgpu) {
    // The three lanes end where memory does, so reading a fourth would crash.
    let pages = host_pages(2);
    protect(pages + 4096, 1, libc::PROT_NONE);
    // SAFETY: the twelve bytes lie in the first page.
    let three = unsafe { &mut *((pages + 4096 - 12) as *mut [f32; 3]) };
    *three = [1.5, 2.5, 3.5];
    let sixteen: [i32; 16] = std::array::from_fn(|lane| 100 + lane as i32);
    let seen = mgpu.alloc(20, NULL, 0);
    mgpu.launch(reporter(mgpu, "vectors"), 1, NULL, &[three, &[4i8, -5], &sixteen, &seen]);
    assert_eq!(mgpu.download::<f32>(seen, 5, NULL), [1.5, 3.5, -5.0, 100.0, 115.0]);
}

fn values_are_read_before_the_call_returns(mgpu: &Mgpu) {
    let (cell, mut amount) = (shared_words(mgpu, 2), 1u32);
    store_slowly(mgpu, cell, 0, NULL);
    for _ in 0..3 {
        mgpu.launch(basic(mgpu, "step"), 1, NULL, &[&cell, std::hint::black_box(&amount)]);
        amount += 1;
    }
    mgpu.sync(NULL);
    assert_eq!(read(cell, 0), 18);
}

fn x_is_the_first_dimension(mgpu: &Mgpu) {
    let seen = mgpu.alloc(24, NULL, 0);
    mgpu.launch_shaped(reporter(mgpu, "sizes"), [7, 5, 3], [6, 4, 2], 0, NULL, &[&seen]);
    assert_eq!(mgpu.download::<u32>(seen, 6, NULL), [7, 5, 3, 6, 4, 2]);
}

fn a_trailing_local_pointer_gets_smem_bytes(mgpu: &Mgpu) {
    let (sum_rows, sums) = (reporter(mgpu, "sum_rows"), mgpu.alloc(16, NULL, 0));
    for words in [3u32, 3000] {
        let (smem, expected) = (16 * words as i32, [4, 3, 2, 1].map(|row| row * words));
        // Intel's convention passes a dummy for the pointer; other hosts pass nothing.
        mgpu.launch_shaped(
            sum_rows,
            [1; 3],
            [4, 1, 1],
            smem,
            NULL,
            &[&sums, &words, &0xdead_beef_usize],
        );
        assert_eq!(mgpu.download::<u32>(sums, 4, NULL), expected);
        mgpu.fill32(sums, 0, 4, NULL);
        mgpu.launch_shaped(sum_rows, [1; 3], [4, 1, 1], smem, NULL, &[&sums, &words]);
        assert_eq!(mgpu.download::<u32>(sums, 4, NULL), expected);
    }
}

/// Two buffers of `words` each must not overlap.
fn attributions(mgpu: &Mgpu, words: u32) {
    let intact = mgpu.alloc(4, NULL, 0);
    mgpu.launch(reporter(mgpu, "two_buffers"), 1, NULL, &[&intact, &words]);
    assert_eq!(mgpu.download::<u32>(intact, 1, NULL), [words]);
}

fn a_zero_sized_grid_does_nothing(mgpu: &Mgpu) {
    let cell = shared_words(mgpu, 1);
    for (grid, block) in [([0, 1, 1], [1; 3]), ([1, 1, 0], [1; 3]), ([1; 3], [1, 0, 1])] {
        mgpu.launch_shaped(basic(mgpu, "step"), grid, block, 0, NULL, &[&cell, &1u32]);
    }
    mgpu.sync(NULL);
    assert_eq!(read(cell, 0), 0);
}

fn a_kernel_may_have_no_arguments(mgpu: &Mgpu) {
    let (cell, nothing) = (shared_words(mgpu, 1), basic(mgpu, "nothing"));
    mgpu.launch_shaped(nothing, [1; 3], [1; 3], 64, NULL, &[]);
    mgpu.launch_raw(nothing, 1, 1, 1, 1, 1, 1, 0, NULL, std::ptr::null(), 0, 0);
    step(mgpu, cell, 1, 4, NULL);
    mgpu.sync(NULL);
    assert_eq!(read(cell, 0), 4);
}

fn an_unused_pointer_may_hold_anything(mgpu: &Mgpu) {
    let cell = shared_words(mgpu, 1);
    mgpu.launch(basic(mgpu, "ignore_first"), 1, NULL, &[&0xdead_beef_usize, &cell]);
    mgpu.sync(NULL);
    assert_eq!(read(cell, 0), 7);
}

fn null_and_a_block_s_end_pass(mgpu: &Mgpu) {
    let block = shared_words(mgpu, 16);
    mgpu.launch(basic(mgpu, "store_if"), 1, NULL, &[&0usize, &0u32]);
    mgpu.launch(basic(mgpu, "step_at"), 1, NULL, &[&(block + 64), &-1i64, &5u32]);
    mgpu.sync(NULL);
    assert_eq!(read(block, 15), 5);
}

fn stored_pointers_can_be_followed(mgpu: &Mgpu) {
    let target = mgpu.upload(&[0u32], NULL);
    let table = mgpu.upload(&[target], NULL);
    mgpu.launch(basic(mgpu, "store_indirectly"), 1, NULL, &[&table, &0i64, &9u32]);
    assert_eq!(mgpu.download::<u32>(target, 1, NULL), [9]);
}

fn a_trivial_cluster_and_a_single_cooperative_group_run(mgpu: &Mgpu) {
    let (sizes, seen) = (reporter(mgpu, "sizes"), mgpu.alloc(24, NULL, 0));
    let params = [&raw const seen as usize];
    mgpu.launch_cluster(sizes, 1, 1, 1, 7, 5, 3, 6, 4, 2, 0, NULL, params.as_ptr(), 0);
    assert_eq!(mgpu.download::<u32>(seen, 6, NULL), [7, 5, 3, 6, 4, 2]);
    for (cluster, x) in [(0, 8), (1, 9)] {
        let c = cluster;
        mgpu.launch_cooperative(sizes, 1, 1, 1, c, c, c, x, 2, 1, 0, NULL, params.as_ptr(), 0);
        assert_eq!(mgpu.download::<u32>(seen, 6, NULL), [1, 1, 1, x as u32, 2, 1]);
    }
}

fn plain_host_memory_works_with_system_usm(mgpu: &Mgpu) {
    let page = host_pages(1);
    // A launch that passes first must not let the next one through.
    step(mgpu, shared_words(mgpu, 1), 1, 4, NULL);
    step(mgpu, page, 1, 4, NULL);
    mgpu.sync(NULL);
    assert_eq!(read(page, 0), 4);
}

fn another_device_s_block_is_refused(mgpu: &Mgpu) {
    let block = mgpu.alloc(4, NULL, 0);
    mgpu.set_default_device(1);
    step(mgpu, block, 1, 1, NULL);
}

pub fn a_pointer_is_checked_again_after_its_free(mgpu: &Mgpu) {
    let block = mgpu.alloc(4, NULL, 0);
    step(mgpu, block, 1, 1, NULL);
    mgpu.free(block, NULL);
    step(mgpu, block, 1, 1, NULL);
}
