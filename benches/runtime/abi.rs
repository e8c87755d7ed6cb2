//! The calls that the library and the plain wrappers have in common.

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;

use libloading::Library;

pub type Handle = usize;
type Launch = unsafe extern "C" fn(
    Handle,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    i32,
    Handle,
    *const *const usize,
    usize,
    usize,
);

pub struct Abi {
    pub library: &'static Library,
    load: unsafe extern "C" fn(*const u8, usize) -> Handle,
    function: unsafe extern "C" fn(Handle, *const c_char) -> Handle,
    launch: Launch,
    pub stream: extern "C" fn() -> Handle,
    pub sync: extern "C" fn(Handle),
    pub destroy: extern "C" fn(Handle),
    pub alloc: extern "C" fn(usize, Handle, u32) -> usize,
    pub free: extern "C" fn(usize, Handle),
    pub copy: extern "C" fn(usize, usize, usize, Handle),
}

impl Abi {
    /// `MGPU_LIBRARY`, or the one that cargo built beside this executable.
    pub fn ours() -> Self {
        let beside = || std::env::current_exe().unwrap().with_file_name("libmgpu_oneapi.so");
        Self::open(&std::env::var_os("MGPU_LIBRARY").map_or_else(beside, PathBuf::from))
    }

    /// The baseline for a back end, which [`build_plain`] has built.
    pub fn plain(backend: &str) -> Self {
        Self::open(&plain_path(backend))
    }

    fn open(path: &Path) -> Self {
        // SAFETY: the libraries are ours, and the types are those of mgpu.h.
        unsafe {
            // Intel's libimf, which the OpenCL loader needs, crashes in a process without libm.
            libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
            let library = Box::leak(Box::new(Library::new(path).unwrap()));
            Self {
                load: *library.get("mgpuModuleLoad").unwrap(),
                function: *library.get("mgpuModuleGetFunction").unwrap(),
                launch: *library.get("mgpuLaunchKernel").unwrap(),
                stream: *library.get("mgpuStreamCreate").unwrap(),
                sync: *library.get("mgpuStreamSynchronize").unwrap(),
                destroy: *library.get("mgpuStreamDestroy").unwrap(),
                alloc: *library.get("mgpuMemAlloc").unwrap(),
                free: *library.get("mgpuMemFree").unwrap(),
                copy: *library.get("mgpuMemcpy").unwrap(),
                library,
            }
        }
    }

    pub fn load(&self, module: &[u8]) -> Handle {
        // SAFETY: the size is the module's.
        unsafe { (self.load)(module.as_ptr(), module.len()) }
    }

    pub fn function(&self, module: Handle, name: &CStr) -> Handle {
        // SAFETY: the name is a C string.
        unsafe { (self.function)(module, name.as_ptr()) }
    }

    /// Launches a kernel whose arguments are all pointers.
    pub fn launch<const N: usize>(
        &self,
        function: Handle,
        [grid, block]: [usize; 2],
        stream: Handle,
        blocks: &[usize; N],
    ) {
        let params = blocks.each_ref().map(std::ptr::from_ref);
        // SAFETY: the benchmarks pass blocks that are large enough for the grid.
        unsafe {
            (self.launch)(function, grid, 1, 1, block, 1, 1, 0, stream, params.as_ptr(), 0, N)
        }
    }

    pub fn upload(&self, values: &[f32], stream: Handle) -> usize {
        let block = (self.alloc)(size_of_val(values), stream, 0);
        (self.copy)(block, values.as_ptr() as usize, size_of_val(values), stream);
        block
    }

    pub fn download(&self, values: &mut [f32], block: usize, stream: Handle) {
        (self.copy)(values.as_mut_ptr() as usize, block, size_of_val(values), stream);
        (self.sync)(stream);
    }
}

fn plain_path(backend: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("libplain_{backend}.so"))
}

/// Compiles `plain/BACKEND.cpp`, linking it to `libraries`.
pub fn build_plain(backend: &str, libraries: &[&str]) {
    let oneapi = PathBuf::from(std::env::var_os("MGPU_SYCL_ROOT").expect("run ./dev bench"));
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/runtime/plain");
    let status = Command::new("g++")
        .args(["-std=c++17", "-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"])
        .args(["-DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING", "-DCL_TARGET_OPENCL_VERSION=300"])
        .arg("-isystem")
        .arg(oneapi.join("include"))
        .arg(sources.join(format!("{backend}.cpp")))
        .arg("-L")
        .arg(oneapi.join("lib"))
        .args(libraries)
        .arg("-o")
        .arg(plain_path(backend))
        .status();
    assert!(status.unwrap().success(), "the plain wrapper failed to build");
}
