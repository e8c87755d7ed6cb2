//! The devices that tests run on. None is ever skipped: one that is missing fails its tests.

use std::ffi::OsString;
use std::path::PathBuf;

use mgpu_oneapi::DeviceKind;

#[derive(Clone)]
pub struct Target {
    pub name: String,
    /// The value of `MGPU_DEVICE`.
    pub device: String,
}

impl Target {
    /// The CPU device on two back ends, the strict driver, and each back end that has a real GPU.
    /// `MGPU_TEST_DEVICE` replaces the list by that one device.
    pub fn all() -> Vec<Self> {
        let target = |name: &str, device: &str| Self { name: name.into(), device: device.into() };
        if let Ok(device) = std::env::var("MGPU_TEST_DEVICE") {
            return vec![target(&device.replace(':', "_"), &device)];
        }
        let mut all = vec![
            target("sycl_cpu", "sycl:cpu"),
            target("opencl_cpu", "opencl:cpu"),
            target("strict", "level_zero"),
        ];
        for (backend, devices) in mgpu_oneapi::devices() {
            if devices.unwrap_or_default().iter().any(|it| it.kind == DeviceKind::Gpu) {
                let name = backend.name();
                all.push(target(&format!("{name}_gpu"), &format!("{name}:gpu")));
            }
        }
        all
    }

    pub fn is_strict(&self) -> bool {
        self.name == "strict"
    }

    pub fn is_cpu(&self) -> bool {
        self.device.ends_with(":cpu")
    }

    /// For a case that no back end affects, and that one run settles.
    pub fn is_opencl_cpu(&self) -> bool {
        self.device == "opencl:cpu"
    }

    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        let mut variables = vec![("MGPU_DEVICE".into(), self.device.clone().into())];
        if self.is_strict() {
            let fixed = include_str!("../strict-driver/environment").lines();
            let fixed = fixed.filter_map(|line| line.split_once('='));
            variables.extend(fixed.map(|(name, value)| (name.into(), value.into())));
            let mut path = std::env::var_os("MGPU_TEST_ZE_LOADER_DIR")
                .expect("MGPU_TEST_ZE_LOADER_DIR is not set: run the tests through ./dev test");
            path.push(":");
            path.push(std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default());
            variables.push(("LD_LIBRARY_PATH".into(), path));
            let driver = build_folder().join("libstrict_driver.so");
            variables.push(("ZE_ENABLE_ALT_DRIVERS".into(), driver.into()));
        }
        variables
    }
}

/// `target/PROFILE`, of which this executable is in `deps`.
pub fn build_folder() -> PathBuf {
    let executable = std::env::current_exe().unwrap();
    executable.ancestors().nth(2).unwrap().to_owned()
}
