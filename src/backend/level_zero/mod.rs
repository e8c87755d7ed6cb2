//! The Level Zero back end. SYCL uses its device facts and its context too, on the handles beneath
//! its own.

mod context;
mod device;
mod event;
mod lists;
mod loader;
mod platform;
mod program;
mod queue;

use std::ptr::null_mut;

use level_zero_sys as ze;

use super::foreign::Handle;
use super::{Offer, diagnosis};
use crate::error::Result;
pub use context::Context;
pub use device::{Driver, describe};
#[cfg(has_sycl)]
pub use lists::finishes_soon;
use loader::{call, enumerate, loader};

pub fn discover() -> Result<Vec<Offer>> {
    let mut offers = Vec::new();
    let mut refusals = Vec::new();
    match drivers(loader()?) {
        Ok(drivers) => {
            for driver in drivers {
                match offer(driver, &mut refusals) {
                    Ok(offer) => offers.extend(offer),
                    Err(why) => refusals.push(why.to_string()),
                }
            }
        }
        Err(why) => refusals.push(why.to_string()),
    }
    if !offers.is_empty() {
        return Ok(offers);
    }
    Err(diagnosis::level_zero(&refusals))
}

fn drivers(loader: &ze::Loader) -> Result<Vec<ze::ze_driver_handle_t>> {
    let mut wanted = ze::ze_init_driver_type_desc_t {
        stype: ze::ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC,
        flags: ze::ZE_INIT_DRIVER_TYPE_FLAG_GPU,
        ..Default::default()
    };
    // SAFETY: `enumerate` passes room for `count` items.
    unsafe {
        let found = enumerate(null_mut(), |count, drivers| {
            call!(loader, zeInitDrivers(count, drivers, &mut wanted))
        });
        if found.as_ref().is_ok_and(|drivers| !drivers.is_empty()) {
            return found;
        }
        // Either the loader or the driver predates `zeInitDrivers`.
        call!(loader, zeInit(ze::ZE_INIT_FLAG_GPU_ONLY))?;
        enumerate(null_mut(), |count, drivers| call!(loader, zeDriverGet(count, drivers)))
    }
}

fn offer(handle: ze::ze_driver_handle_t, refusals: &mut Vec<String>) -> Result<Option<Offer>> {
    let driver = Driver::new(handle)?;
    let (mut handles, mut devices) = (Vec::new(), Vec::new());
    for device in driver.devices()? {
        match describe(&driver, device) {
            Ok(info) => {
                handles.push(Handle(device));
                devices.push(info);
            }
            Err(why) => refusals.push(why.to_string()),
        }
    }
    let open = Box::new(move || platform::open(driver, handles.into_iter().collect()));
    Ok((!devices.is_empty()).then(|| Offer { devices, open }))
}
