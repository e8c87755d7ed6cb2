//! Runs one kernel through the library's C functions. The library ends its process on an error,
//! and a driver may crash or hang, so each device is tested in a child.

use std::ffi::{c_char, c_void};
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::ptr::null;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, bail, ensure};
use libloading::Library;

use crate::library;

const MODULE: &[u8] = include_bytes!("../../../kernels/spirv/self_test.spv");
const TIME_LIMIT: Duration = Duration::from_secs(60);
const BLOCKS: isize = 16;
const THREADS: isize = 16;
const COUNT: usize = (BLOCKS * THREADS) as usize;

/// Tests the device with this `MGPU_DEVICE` value. A failure carries the child's message.
pub fn in_child(selector: &str) -> Result<(), String> {
    supervise(selector).map_err(|error| format!("{error:#}"))
}

fn supervise(selector: &str) -> Result<()> {
    let mut errors = tempfile::tempfile()?;
    let mut child = Command::new(env::current_exe()?)
        .arg("self-test")
        .env("MGPU_DEVICE", selector)
        // A cached build would leave the driver's compiler untested.
        .env("MGPU_CACHE_DIR", "off")
        .stdout(Stdio::null())
        .stderr(errors.try_clone()?)
        .spawn()?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if start.elapsed() > TIME_LIMIT {
            // No wait follows: a process that is stuck in a GPU driver may never end.
            child.kill()?;
            bail!("no result after {} s", TIME_LIMIT.as_secs());
        }
        thread::sleep(Duration::from_millis(10));
    };
    let mut message = Vec::new();
    errors.rewind()?;
    errors.read_to_end(&mut message)?;
    ensure!(status.success(), "{status}\n{}", String::from_utf8_lossy(&message).trim_end());
    Ok(())
}

type Handle = *mut c_void;
#[rustfmt::skip]
type Launch = unsafe extern "C" fn(
    Handle, isize, isize, isize, isize, isize, isize, i32, Handle, *const *const c_void, *const c_void, usize,
);

pub fn main() -> Result<()> {
    let input: [i32; COUNT] = std::array::from_fn(|i| 1000 - i as i32);
    let mut output = [0i32; COUNT];
    let (factor, bytes) = (3i32, size_of_val(&input));
    // SAFETY: the types are those of ffi/mgpu.h, and both copies stay within `bytes`.
    unsafe {
        let library = Library::new(library::find()?)?;
        let load =
            library.get::<unsafe extern "C" fn(*const u8, usize) -> Handle>("mgpuModuleLoad")?;
        let find = library.get::<unsafe extern "C" fn(Handle, *const c_char) -> Handle>(
            "mgpuModuleGetFunction",
        )?;
        let create_stream = library.get::<unsafe extern "C" fn() -> Handle>("mgpuStreamCreate")?;
        let allocate =
            library.get::<unsafe extern "C" fn(u64, Handle, u8) -> *mut i32>("mgpuMemAlloc")?;
        let copy = library
            .get::<unsafe extern "C" fn(*mut i32, *const i32, usize, Handle)>("mgpuMemcpy")?;
        let launch = library.get::<Launch>("mgpuLaunchKernel")?;
        let free = library.get::<unsafe extern "C" fn(*mut i32, Handle)>("mgpuMemFree")?;
        let wait = library.get::<unsafe extern "C" fn(Handle)>("mgpuStreamSynchronize")?;

        let kernel = find(load(MODULE.as_ptr(), MODULE.len()), c"scale_and_number".as_ptr());
        let stream = create_stream();
        let data = allocate(bytes as u64, stream, 0);
        let arguments = [(&raw const data).cast(), (&raw const factor).cast()];
        copy(data, input.as_ptr(), bytes, stream);
        launch(
            kernel,
            BLOCKS,
            1,
            1,
            THREADS,
            1,
            1,
            0,
            stream,
            arguments.as_ptr(),
            null(),
            arguments.len(),
        );
        copy(output.as_mut_ptr(), data, bytes, stream);
        free(data, stream);
        wait(stream);
    }
    for (i, (given, found)) in (0..).zip(input.into_iter().zip(output)) {
        let expected = given * factor + i;
        ensure!(
            found == expected,
            "element {i} of the result is {found}, and should be {expected}"
        );
    }
    Ok(())
}
