//! What surrounds emulation: its notice, its settings, the checks, and IMEX's variables.

use crate::case;
use crate::programs::{self, Form};
use crate::support::{Case, Mgpu, NULL, Target};

const READ: &str = "
    BUILTIN void intel_sub_group_2d_block_read_16b_1r16x1c(REGION, private ushort *);
    __attribute__((noinline)) ushort read(REGION) {
        ushort value;
        intel_sub_group_2d_block_read_16b_1r16x1c(base, width, height, pitch, corner, &value);
        return value;
    }
    KERNEL(16) reader(global ushort *base, int width, int height, int pitch, int x, int y_per_lane,
                      int lanes, global ushort *to) {
        int lane = get_global_id(0);
        if (lane < lanes) to[lane] = read(base, width, height, pitch, (int2)(x, y_per_lane * lane));
    }";

#[derive(Clone, Copy)]
struct Read {
    offset: usize,
    width: i32,
    height: i32,
    pitch: i32,
    x: i32,
    y_per_lane: i32,
    /// Those that take the branch with the read.
    lanes: i32,
    block: [isize; 3],
}

const LAWFUL: Read = Read {
    offset: 0,
    width: 64,
    height: 2,
    pitch: 64,
    x: 2,
    y_per_lane: 0,
    lanes: 16,
    block: [16, 1, 1],
};

fn read(mgpu: &Mgpu, Read { offset, width, height, pitch, x, y_per_lane, lanes, block }: Read) {
    let function = mgpu.function(mgpu.load(&programs::compile("cl", READ)), "reader");
    let numbers: Vec<u16> = (0..1024).collect();
    let (from, to) = (mgpu.upload(&numbers, NULL), mgpu.alloc(32, NULL, 0));
    let base = from + offset;
    mgpu.launch_shaped(
        function,
        [1; 3],
        block,
        0,
        NULL,
        &[&base, &width, &height, &pitch, &x, &y_per_lane, &lanes, &to],
    );
    mgpu.sync(NULL);
    assert_eq!(mgpu.download::<u16>(to, 16, NULL), numbers[2..18]);
    [from, to].into_iter().for_each(|block| mgpu.free(block, NULL));
}

fn lawful(mgpu: &Mgpu) {
    read(mgpu, LAWFUL);
}

fn two_modules(mgpu: &Mgpu) {
    lawful(mgpu);
    crate::matrices::check(mgpu, Form::Functions, &programs::multiplies(16)[..1]);
}

fn emulates(target: &Target) -> bool {
    target.is_cpu() || target.is_strict()
}

pub fn settings() -> Vec<Case> {
    let get = |source: String| {
        move |mgpu: &Mgpu| _ = mgpu.function(mgpu.load(&programs::compile("cl", &source)), "reader")
    };
    let cases = vec![
        case!(two_modules).judge(|child| {
            let outcome = child.run();
            outcome.assert_success();
            assert!(outcome.stderr.starts_with("mgpu: emulating 2-D block I/O"), "{outcome:?}");
            assert_eq!(outcome.stderr.lines().count(), 1, "{outcome:?}");
        }),
        case!(lawful)
            .suffixed("off")
            .env("MGPU_EMULATE", "off")
            .fails(&["2-D block I/O", "MGPU_EMULATE"]),
        case!(lawful).suffixed("misspelt").env("MGPU_EMULATE", "maybe").fails(&["auto, on or off"]),
        case!(lawful).suffixed("cached").env("MGPU_EMULATE", "on").judge(|child| {
            let cache = child.scratch().join("cache");
            let variables = [("MGPU_CACHE_DIR", cache.to_str().unwrap()), ("MGPU_PROFILE", "1")];
            for expected in ["0 of them from the disk cache", "1 of them from the disk cache"] {
                let outcome = child.run_with(&variables);
                assert!(
                    outcome.status.success() && outcome.stderr.contains(expected),
                    "{outcome:?}"
                );
            }
        }),
        Case::new("other_subgroup_size", get(READ.replace("KERNEL(16)", "KERNEL(8)"))).fails(&[
            "`reader`",
            "subgroups of 8",
            "of 16",
        ]),
        Case::new("impossible_shape", get(READ.replace("1r16x1c", "1r15x1c")))
            .fails(&["1r15x1c", "15 columns"]),
        Case::new("subgroups_across_rows", |it| read(it, Read { block: [8, 2, 1], ..LAWFUL }))
            .env("MGPU_EMULATE", "on")
            .fails(&["`reader`", "[8, 2, 1]", "multiple of 16"]),
    ];
    cases.into_iter().map(|case| case.only(emulates)).collect()
}

pub fn rules() -> Vec<Case> {
    let broken: [(&str, Read, &[&str]); 11] = [
        ("base", Read { offset: 32, ..LAWFUL }, &["kernel `reader`", "aligned to 64", "32 past"]),
        ("narrow", Read { width: 60, ..LAWFUL }, &["kernel `reader`", "width is 60", "from 64"]),
        ("wide", Read { width: (1 << 24) + 4, ..LAWFUL }, &["width is 16777220", "2^24"]),
        ("odd_width", Read { width: 66, pitch: 80, ..LAWFUL }, &["width is 66", "multiple of 4"]),
        ("height", Read { height: 0, ..LAWFUL }, &["kernel `reader`", "height is 0"]),
        ("short_pitch", Read { pitch: 48, ..LAWFUL }, &["pitch is 48", "at least the width"]),
        ("odd_pitch", Read { pitch: 72, ..LAWFUL }, &["pitch is 72", "multiple of 16"]),
        ("coordinate", Read { x: -3, ..LAWFUL }, &["x coordinate is -3", "multiple of 2"]),
        ("per_lane", Read { y_per_lane: 1, ..LAWFUL }, &["y coordinate differs between lanes"]),
        ("branch", Read { lanes: 5, ..LAWFUL }, &["kernel `reader`", "in 5 lanes", "of 16"]),
        ("small_block", Read { block: [12, 1, 1], ..LAWFUL }, &["in 12 lanes", "full subgroup"]),
    ];
    let cases =
        broken.map(|(name, it, words)| Case::new(name, move |mgpu| read(mgpu, it)).fails(words));
    let cases = cases.into_iter().chain([case!(lawful)]);
    cases.map(|case| case.env("MGPU_CHECK", "1").env("MGPU_EMULATE", "on")).collect()
}

/// Prints how often the kernel ran.
fn counted(mgpu: &Mgpu) {
    let module = programs::compile("cl", "kernel void count(global int *runs) { ++*runs; }");
    let runs = mgpu.upload(&[0i32], NULL);
    mgpu.launch(mgpu.function(mgpu.load(&module), "count"), 1, NULL, &[&runs]);
    eprint!("{}", mgpu.download::<i32>(runs, 1, NULL)[0]);
}

pub fn imex() -> Vec<Case> {
    let profiled = || case!(counted).env("IMEX_ENABLE_PROFILING", "ON");
    let runs = |total: &'static str, timed: &'static str| {
        move |child: &crate::support::Child| {
            let outcome = child.run();
            outcome.assert_success();
            assert_eq!(outcome.stderr, total);
            let lines: Vec<_> = outcome.stdout.lines().collect();
            let (labels, numbers): (Vec<_>, Vec<f64>) = (lines[..6].iter())
                .map(|line| line.split_once(": ").unwrap())
                .map(|(label, number)| (label, number.parse::<f64>().unwrap()))
                .unzip();
            assert_eq!(labels, ["Cache Size", "Min", "Max", "Avg", "Median", "Std Dev"]);
            let range = numbers[1]..=numbers[2];
            assert!(
                numbers[2] > 0.0 && range.contains(&numbers[3]) && range.contains(&numbers[4]),
                "{lines:?}"
            );
            assert!(lines[6].contains("execution time") && lines[6].ends_with(timed), "{lines:?}");
        }
    };
    vec![
        profiled().judge(runs("201", "(over 100 runs)")),
        profiled()
            .suffixed("flushed")
            .env("IMEX_PROFILING_WARMUPS", "2")
            .env("IMEX_PROFILING_RUNS", "3")
            .env("IMEX_ENABLE_CACHE_FLUSHING", "1")
            .env("IMEX_ENABLE_LARGE_REG_FILE", "1")
            .judge(runs("6", "(over 3 runs)")),
        profiled()
            .suffixed("bad_count")
            .env("IMEX_PROFILING_RUNS", "many")
            .fails(&["IMEX_PROFILING_RUNS"]),
    ]
}
