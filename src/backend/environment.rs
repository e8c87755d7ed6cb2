//! Finds the SYCL runtime and the CPU driver in the folder that this library is installed in.
//!
//! Intel's wheels put them in a virtual environment's `lib`, where neither the dynamic linker nor
//! the OpenCL loader looks. Whatever the user has named or loaded goes first.

use std::env;
use std::ffi::{CStr, OsStr, c_int};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Once;

use libloading::os::unix::{Library, RTLD_LAZY};

use super::diagnosis;

const CPU_DRIVER: &str = "libintelocl.so";
/// Intel's OpenCL loader has no search path of its own, so what it needs comes before it.
const OPENCL_LOADER: [&str; 5] =
    ["libintlc.so.5", "libsvml.so", "libirng.so", "libimf.so", "libOpenCL.so.1"];

/// Makes the environment's CPU driver visible to OpenCL, and so to SYCL.
pub fn offer_opencl() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let Some(folder) = folder_with(CPU_DRIVER) else { return };
        for name in OPENCL_LOADER {
            load(&folder, name);
        }
        let is_chosen = ["OCL_ICD_FILENAMES", "OCL_ICD_VENDORS"]
            .iter()
            .any(|name| env::var_os(name).is_some_and(|value| !value.is_empty()));
        // Two copies of the driver would list the CPU twice.
        let is_registered = (diagnosis::opencl_drivers().iter())
            .any(|file| file.contains(CPU_DRIVER) && Path::new(file).is_file());
        if !is_chosen && !is_registered {
            // SAFETY: this races with a `getenv` of C code in another thread, as the `setenv`
            // calls of the SYCL runtime's own start do. The loader offers no other way in.
            unsafe { env::set_var("OCL_ICD_FILENAMES", folder.join(CPU_DRIVER)) };
        }
    });
}

/// Loads the environment's SYCL runtime, so that the shim binds to it.
#[cfg(has_sycl)]
pub fn offer_sycl() {
    const RUNTIME: &str = concat!("libsycl.so.", env!("MGPU_SYCL_MAJOR"));
    offer_opencl();
    if let Some(folder) = folder_with(RUNTIME) {
        load(&folder, RUNTIME);
    }
}

/// The library's own folder, or the `lib` beside the tool's `bin`, if it holds `name`.
fn folder_with(name: &str) -> Option<PathBuf> {
    let beside_library = own_file().and_then(|file| Some(file.parent()?.to_owned()));
    let beside_program = env::current_exe().ok().and_then(|program| {
        let lib = program.parent()?.parent()?.join("lib");
        lib.join("libmgpu_oneapi.so").is_file().then_some(lib)
    });
    [beside_library, beside_program].into_iter().flatten().find(|it| it.join(name).is_file())
}

/// With links resolved, so that a link under one of upstream's names works too.
fn own_file() -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` fills in `info`, whose file name lives as long as this library.
    let name = unsafe {
        libc::dladdr(CPU_DRIVER.as_ptr().cast(), info.as_mut_ptr());
        CStr::from_ptr(info.assume_init().dli_fname.as_ref()?)
    };
    // A program is known by its first argument, which need not be a path.
    let path = Path::new(OsStr::from_bytes(name.to_bytes()));
    path.canonicalize().ok().filter(|_| path.components().count() > 1)
}

/// A failure is left to the back end, which then misses the library and says so.
fn load(folder: &Path, name: &str) {
    let open = |file: &Path, flags: c_int| {
        // SAFETY: Intel's libraries have no precondition but `load_libm`. They are never closed.
        unsafe { Library::open(Some(file), RTLD_LAZY | flags) }.map(Library::into_raw).is_ok()
    };
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let is_named =
        env::split_paths(&search_path).any(|it| it.is_absolute() && it.join(name).is_file());
    if !is_named && !open(name.as_ref(), libc::RTLD_NOLOAD) {
        open(&folder.join(name), 0);
    }
}
