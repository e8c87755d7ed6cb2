//! Finds out why a back end has no device. Loaders say only that they found none.

mod render_nodes;

use std::path::{Path, PathBuf};
use std::{env, fs};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use super::foreign::with_sources;
use crate::error::Error;

const LEVEL_ZERO_DRIVERS: [&str; 2] = ["libze_intel_gpu.so.1", "libze_intel_gpu_legacy1.so.1"];
const OPENCL_VENDORS: &str = "/etc/OpenCL/vendors";

/// `message` is the dynamic linker's, for the loader `file` of `api`.
pub fn unusable_loader(api: &str, file: &str, message: &str, install: &str) -> Error {
    if is_absent(file, message) {
        Error::new(format!("no {api} loader: {message}"), install)
    } else {
        unloadable(&format!("the {api} loader"), message)
    }
}

/// `details` holds what the loader and the driver said.
pub fn level_zero(details: &[String]) -> Error {
    let named = variable("ZE_ENABLE_ALT_DRIVERS");
    let drivers = match &named {
        Some(list) => list.split(',').collect(),
        None => LEVEL_ZERO_DRIVERS.to_vec(),
    };
    let failures: Vec<_> =
        drivers.iter().filter_map(|&file| Some((file, load_failure(file)?))).collect();
    let broken =
        failures.iter().find(|(file, message)| named.is_some() || !is_absent(file, message));
    if let Some((file, message)) = broken {
        return unloadable(&format!("the Level Zero driver {file}"), message);
    }
    if failures.len() == drivers.len() {
        let cause = format!("no Level Zero driver: {} is not installed", drivers[0]);
        return Error::new(cause, "for an Intel GPU, install libze-intel-gpu1");
    }
    if let Some(mask) = variable("ZE_AFFINITY_MASK") {
        let cause = format!("no GPU is left by the selector ZE_AFFINITY_MASK={mask}");
        return Error::new(cause, "unset ZE_AFFINITY_MASK, or name a GPU that exists");
    }
    let in_the_way = render_nodes::obstacle().filter(|_| named.is_none());
    in_the_way.unwrap_or_else(|| {
        Error::new(
            format!("the Level Zero driver offers no usable GPU{}", in_brackets(details)),
            "install a libze-intel-gpu1 that is new enough for this GPU, and see dmesg",
        )
    })
}

/// For a loader that lists no device at all.
pub fn opencl() -> Error {
    let drivers = opencl_drivers();
    if drivers.is_empty() {
        let vendors = variable("OCL_ICD_VENDORS").unwrap_or_else(|| OPENCL_VENDORS.into());
        return Error::new(
            format!("no OpenCL driver: {vendors} names none, and OCL_ICD_FILENAMES is not set"),
            "for an Intel GPU, install intel-opencl-icd; for the CPU device, install Intel's CPU \
             runtime and set OCL_ICD_FILENAMES to its libintelocl.so",
        );
    }
    if let Some((file, message)) = drivers.iter().find_map(|file| Some((file, load_failure(file)?)))
    {
        return unloadable(&format!("the OpenCL driver {file}"), &message);
    }
    let has_gpu_driver = drivers.iter().any(|file| file.contains("libigdrcl"));
    if let Some(error) = has_gpu_driver.then(render_nodes::obstacle).flatten() {
        return error;
    }
    Error::new(
        format!("the OpenCL loader gets no device from {}", drivers.join(", ")),
        "check that this is an OpenCL driver for this machine; Debian's loader ignores \
         OCL_ICD_FILENAMES, and takes the driver's path in OCL_ICD_VENDORS",
    )
}

/// For a runtime that lists no device at all.
#[cfg(has_sycl)]
pub fn sycl() -> Error {
    if let Some(selector) = variable("ONEAPI_DEVICE_SELECTOR") {
        return Error::new(
            format!("no device is left by the selector ONEAPI_DEVICE_SELECTOR={selector}"),
            "unset ONEAPI_DEVICE_SELECTOR, or make it match a device, as *:* does",
        );
    }
    for file in ["libur_adapter_opencl.so.0", "libur_adapter_level_zero.so.0"] {
        // An adapter that lacks its driver's loader is explained by that back end.
        let is_explained = |message: &String| {
            [file, "libOpenCL.so", "libze_loader.so"].iter().any(|it| is_absent(it, message))
        };
        if let Some(message) = load_failure(file).filter(|message| !is_explained(message)) {
            return unloadable(&format!("SYCL's adapter {file}"), &message);
        }
    }
    Error::new(
        "the SYCL runtime finds no Level Zero or OpenCL device",
        "SYCL runs on those two drivers; make one of their back ends work",
    )
}

#[cfg(has_sycl)]
pub fn sycl_listing_failed(error: Error) -> Error {
    let advice = match variable("ONEAPI_DEVICE_SELECTOR") {
        Some(_) => {
            "correct ONEAPI_DEVICE_SELECTOR, which takes values such as level_zero:gpu, or unset it"
        }
        None => "update the driver that the message names, or hide it with ONEAPI_DEVICE_SELECTOR",
    };
    Error::new(error.to_string(), advice)
}

/// The libraries that an OpenCL loader would try.
pub fn opencl_drivers() -> Vec<String> {
    let named = variable("OCL_ICD_FILENAMES").unwrap_or_default();
    let mut drivers: Vec<String> = named.split(':').map(str::to_owned).collect();
    let vendors =
        PathBuf::from(variable("OCL_ICD_VENDORS").unwrap_or_else(|| OPENCL_VENDORS.into()));
    let is_icd = |path: &Path| path.extension().is_some_and(|it| it == "icd");
    let files: Vec<PathBuf> = match fs::read_dir(&vendors) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) if vendors.is_file() && !is_icd(&vendors) => {
            drivers.push(vendors.display().to_string());
            Vec::new()
        }
        Err(_) => vec![vendors],
    };
    let contents = files.iter().filter(|path| is_icd(path)).flat_map(fs::read_to_string);
    drivers.extend(contents.map(|text| text.trim().to_owned()));
    drivers.retain(|driver| !driver.is_empty());
    drivers
}

/// The `dlerror` text, if `file` does not load.
fn load_failure(file: &str) -> Option<String> {
    // SAFETY: the loader has just tried the same library, and so has run its initialisers.
    let library = unsafe { Library::open(Some(file), RTLD_LAZY | RTLD_LOCAL) };
    // Drivers do not survive being closed.
    library.map(std::mem::forget).err().map(|error| match std::error::Error::source(&error) {
        Some(dlerror) => dlerror.to_string(),
        None => with_sources(&error),
    })
}

/// Whether `message` says that `file` itself is missing, and not something that it needs.
fn is_absent(file: &str, message: &str) -> bool {
    let subject = message.split_once(": cannot open shared object file: No such file");
    subject
        .is_some_and(|(subject, _)| subject.rsplit(": ").next().is_some_and(|it| it.contains(file)))
}

fn unloadable(what: &str, message: &str) -> Error {
    let advice = if message.contains("GLIBC") || message.contains("CXXABI") {
        "it was built for a newer system; use this distribution's build, or preload a newer libstdc++"
    } else {
        "check the path, and install what the message names or put its folder on LD_LIBRARY_PATH"
    };
    Error::new(format!("{what} fails to load: {message}"), advice)
}

fn in_brackets(details: &[String]) -> String {
    match details {
        [] => String::new(),
        _ => format!(" ({})", details.join("; ")),
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}
