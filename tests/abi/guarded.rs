//! `mgpuTry`: errors that a host survives.

use std::ffi::{CStr, c_char};

use crate::case;
use crate::fixtures::{host_pages, step};
use crate::support::{Case, Mgpu, NULL};

pub fn cases() -> Vec<Case> {
    vec![
        case!(errors_come_back_and_later_calls_work),
        case!(guards_nest_and_belong_to_their_thread).fails(&["mgpuMemFree", "0x20"]),
        case!(any_export_can_be_tried_with_its_words),
    ]
}

#[repr(C)]
struct Report {
    kind: i32,
    texts: [*const c_char; 5],
}

/// The kind, then its name, the call, the cause, the device and the advice.
fn read(mgpu: &Mgpu, report: usize) -> Option<(i32, [String; 5])> {
    // SAFETY: the library returns NULL or an `mgpuError`, whose texts here are all C strings.
    let read = unsafe {
        let Report { kind, texts } = (report as *const Report).as_ref()?;
        (*kind, texts.map(|text| CStr::from_ptr(text).to_str().unwrap().to_owned()))
    };
    mgpu.destroy_error(report);
    Some(read)
}

/// `body` must own nothing when a call of it fails.
fn attempt(mgpu: &Mgpu, body: &dyn Fn()) -> Option<(i32, [String; 5])> {
    extern "C" fn run(body: &&dyn Fn()) {
        body();
    }
    read(mgpu, mgpu.try_body(run as *const () as usize, &raw const body as usize))
}

fn errors_come_back_and_later_calls_work(mgpu: &Mgpu) {
    let (cell, module) = (mgpu.upload(&[0u32], NULL), b"no module");
    let failures: [(&dyn Fn(), _, [&str; 3]); 4] = [
        (&|| mgpu.free(cell + 1, NULL), 0, ["InvalidArgument", "mgpuMemFree", "points inside"]),
        (&|| _ = mgpu.load(module), 1, ["InvalidModule", "mgpuModuleLoad", "not SPIR-V"]),
        (
            &|| _ = mgpu.alloc(1 << 50, NULL, 0),
            4,
            ["OutOfMemory", "mgpuMemAlloc", "cannot allocate"],
        ),
        (
            &|| mgpu.unregister(host_pages(1)),
            0,
            ["InvalidArgument", "mgpuMemHostUnregister", "not registered"],
        ),
    ];
    for (fail, number, [name, call, cause]) in failures {
        let (kind, texts) = attempt(mgpu, &|| {
            fail();
            unreachable!()
        })
        .unwrap();
        assert_eq!((kind, &*texts[0], &*texts[1]), (number, name, call));
        assert!(
            texts[2].contains(cause) && !texts[3].is_empty() && !texts[4].is_empty(),
            "{texts:?}"
        );
        assert_eq!(attempt(mgpu, &|| step(mgpu, cell, 1, 1, NULL)), None);
    }
    assert_eq!(mgpu.download::<u32>(cell, 1, NULL), [40]);
}

fn guards_nest_and_belong_to_their_thread(mgpu: &Mgpu) {
    let outer = attempt(mgpu, &|| {
        assert!(attempt(mgpu, &|| mgpu.free(0x8, NULL)).unwrap().1[2].contains("0x8"));
        mgpu.free(0x10, NULL);
    });
    assert!(outer.unwrap().1[2].contains("0x10"));
    attempt(mgpu, &|| _ = std::thread::spawn(|| Mgpu::get().free(0x20, NULL)).join());
}

fn any_export_can_be_tried_with_its_words(mgpu: &Mgpu) {
    extern "C" fn allocate(
        bytes: usize,
        _: u64,
        _: u64,
        _: u64,
        _: u64,
        _: u64,
        _: u64,
        times: usize,
    ) -> usize {
        Mgpu::get().alloc(bytes * times, NULL, 0)
    }
    let mut words = [4, 0, 0, 0, 0, 0, 0, 2];
    let function = allocate as *const () as usize;
    assert_eq!(mgpu.try_call(function, words.as_mut_ptr(), 8), 0);
    mgpu.fill32(words[0] as usize, 7, 2, NULL);
    words[0] = 1 << 50;
    assert_eq!(
        read(mgpu, mgpu.try_call(function, words.as_mut_ptr(), 8)).unwrap().1[0],
        "OutOfMemory"
    );
    assert!(
        read(mgpu, mgpu.try_call(function, words.as_mut_ptr(), 17)).unwrap().1[2].contains("16")
    );
}
