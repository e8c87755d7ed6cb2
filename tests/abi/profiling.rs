//! `MGPU_PROFILE`.

use crate::case;
use crate::fixtures::{basic, events_of, resident_bytes, shared_words, step, store_slowly, traced};
use crate::modules::STORE_TEXT;
use crate::support::{Case, Child, Mgpu, NULL, Target, kernels};

const ODD_NAME: &str = "a \"quoted\"\\name\t<é>";

pub fn cases() -> Vec<Case> {
    vec![
        case!(mixed_work).suffixed("the_table").judge(the_table),
        case!(mixed_work).suffixed("the_trace").judge(the_trace),
        case!(mixed_work)
            .suffixed("an_unwritable_trace")
            .only(Target::is_opencl_cpu)
            .env("MGPU_PROFILE", "/nowhere/trace.json")
            .fails(&["cannot write the trace"]),
        case!(a_failed_run_leaves_a_trace).only(Target::is_opencl_cpu).judge(|child| {
            let path = child.scratch().join("trace.json");
            let outcome = child.run_with(&[("MGPU_PROFILE", path.to_str().unwrap())]);
            assert!(outcome.stderr.contains("no_such_kernel"), "{}", outcome.stderr);
            let events = events_of(&path);
            assert_eq!(events.iter().filter(|event| event["name"] == "step").count(), 3);
        }),
        case!(an_odd_kernel_name_stays_text).only(Target::is_opencl_cpu).judge(|child| {
            assert_eq!(traced(child).iter().filter(|event| event["name"] == ODD_NAME).count(), 1);
        }),
        case!(memory_is_bounded).only(Target::is_cpu).judge(|child| {
            let outcome = child.run_with(&[("MGPU_PROFILE", "/dev/null")]);
            outcome.assert_success();
            assert_eq!(row(&outcome.stderr, "nothing")[0], "60000");
        }),
    ]
}

fn mixed_work(mgpu: &Mgpu) {
    let block = mgpu.upload(&vec![0u32; 1 << 18], NULL);
    (0..3).for_each(|_| step(mgpu, block, 1, 1, NULL));
    std::thread::scope(|scope| {
        scope.spawn(|| store_slowly(mgpu, shared_words(mgpu, 2), 1, mgpu.stream()));
    });
    mgpu.copy(block + 4096, block, 2048, NULL);
    mgpu.fill32(block + 8192, 0, 256, NULL);
    // A kernel that ran twice would show here.
    assert_eq!(mgpu.download::<u32>(block + 4096, 1, NULL), [13]);
}

fn a_failed_run_leaves_a_trace(mgpu: &Mgpu) {
    mixed_work(mgpu);
    mgpu.sync(NULL);
    basic(mgpu, "no_such_kernel");
}

/// The words of the table's row that starts with `name`.
fn row<'a>(table: &'a str, name: &str) -> Vec<&'a str> {
    let rest = table.lines().find_map(|line| line.strip_prefix(&format!("  {name} ")));
    rest.unwrap_or_else(|| panic!("no {name} in:\n{table}")).split_whitespace().collect()
}

fn the_table(child: &Child) {
    let outcome = child.run_with(&[("MGPU_PROFILE", "1")]);
    outcome.assert_success();
    let table = &outcome.stderr;
    assert_eq!(row(table, "kernel"), ["count", "total", "median", "max"]);
    assert_eq!(row(table, "step")[0], "3");
    // Nobody waited for this one.
    let slow = row(table, "store_slowly");
    assert!(slow[0] == "1" && slow[1] == slow[3] && slow[1] != "0.0ns", "{table}");
    for (direction, bytes) in [
        ("host to device", ["1.0", "MiB"]),
        ("device to host", ["4", "B"]),
        ("device to device", ["2.0", "KiB"]),
        ("fill", ["1.0", "KiB"]),
    ] {
        assert_eq!(row(table, direction)[2..4], bytes, "{table}");
    }
    assert_eq!(row(table, "host to device")[5], "GB/s");
    assert!(table.contains("build time: ") && table.contains("peak memory: 1.0 MiB"), "{table}");
    assert_eq!(outcome.stdout, "");
}

fn the_trace(child: &Child) {
    let events = traced(child);
    let named = |name: &'static str| events.iter().filter(move |event| event["name"] == name);
    let tracks = |prefix| {
        let labels = named("thread_name").map(|event| event["args"]["name"].as_str().unwrap());
        labels.filter(|label| label.starts_with(prefix)).count()
    };
    assert_eq!([tracks("thread "), tracks("queue ")], [2, 2]);
    let start = |event: &serde_json::Value| event["ts"].as_f64().unwrap();
    assert_eq!(named("step").count(), 3);
    // The device's clock has been brought into line with the host's.
    for (kernel, launch) in named("step").zip(named("mgpuLaunchKernel")) {
        assert!(start(kernel) >= start(launch), "{kernel} before {launch}");
        assert!(kernel["ph"] == "X" && kernel["dur"].is_number());
    }
}

fn an_odd_kernel_name_stays_text(mgpu: &Mgpu) {
    let escaped = ODD_NAME.replace('\\', "\\\\").replace('"', "\\\"");
    let module = kernels::assemble(&STORE_TEXT.replace("\"store\"", &format!("\"{escaped}\"")));
    mgpu.launch(mgpu.function(mgpu.load(&module), ODD_NAME), 1, NULL, &[&shared_words(mgpu, 1)]);
}

fn memory_is_bounded(mgpu: &Mgpu) {
    let nothing = basic(mgpu, "nothing");
    let resident_after = |batches| {
        for _ in 0..batches {
            (0..100).for_each(|_| mgpu.launch(nothing, 1, NULL, &[]));
            mgpu.sync(NULL);
        }
        resident_bytes()
    };
    let (early, late) = (resident_after(100), resident_after(500));
    assert!(late.saturating_sub(early) < 1 << 20, "{early} to {late}");
}
