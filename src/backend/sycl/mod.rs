//! The SYCL back end, over the C++ shim.

mod event;
mod platform;
mod queue;
mod shim;
mod version;

use std::ffi::c_void;

use super::{DeviceInfo, Offer, diagnosis, level_zero, opencl};
use crate::error::{Error, Result};
use shim::mgpu_sycl_device;

pub fn discover() -> Result<Vec<Offer>> {
    let shim = shim::load()?;
    let mut found = visit_devices(shim).map_err(diagnosis::sycl_listing_failed)?;
    // A GPU shows under both drivers; Level Zero also loads native binaries.
    found.sort_by_key(|device| !device.is_level_zero);

    let mut offers = Vec::new();
    let mut refusals = Vec::new();
    for candidates in found.chunk_by(|a, b| a.platform == b.platform) {
        let (mut usable, mut devices) = (Vec::new(), Vec::new());
        for device in candidates {
            match describe(device) {
                Ok(info) => {
                    usable.push(*device);
                    devices.push(info);
                }
                Err(why) => refusals.push(why.to_string()),
            }
        }
        if !devices.is_empty() {
            let open = Box::new(move || platform::open(shim, &usable));
            offers.push(Offer { devices, open });
        }
    }
    if !offers.is_empty() {
        return Ok(offers);
    }
    if refusals.is_empty() {
        return Err(diagnosis::sycl());
    }
    Err(Error::new(
        format!("the SYCL runtime lists no usable device: {}", refusals.join("; ")),
        "SYCL needs a Level Zero or OpenCL driver with SPIR-V and unified shared memory",
    ))
}

fn visit_devices(shim: &shim::Shim) -> Result<Vec<mgpu_sycl_device>> {
    unsafe extern "C" fn collect(found: *mut c_void, device: *const mgpu_sycl_device) {
        // SAFETY: the shim passes back our vector, with a device that is valid during the call.
        unsafe { (*found.cast::<Vec<mgpu_sycl_device>>()).push(*device) }
    }
    let mut found = Vec::new();
    // SAFETY: `found` has the type that `collect` expects.
    unsafe {
        let message = shim.mgpu_sycl_visit_devices(Some(collect), (&raw mut found).cast());
        shim::check("list devices", message)?;
    }
    Ok(found)
}

fn describe(device: &mgpu_sycl_device) -> Result<DeviceInfo> {
    if device.is_level_zero {
        let driver = level_zero::Driver::new(device.native_platform.cast())?;
        level_zero::describe(&driver, device.native_device.cast())
    } else {
        opencl::describe(device.native_device)
    }
}
