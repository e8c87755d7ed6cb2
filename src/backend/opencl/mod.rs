//! The OpenCL back end. SYCL uses its device facts and its context too, on the handles beneath its
//! own.
//!
//! Handles are released by our own types, because `opencl3`'s `Drop`s panic on failure.

mod context;
mod device;
mod event;
mod loader;
mod platform;
mod program;
mod queue;

use opencl3::device::CL_DEVICE_TYPE_ALL;

use super::foreign::Handle;
use super::{Offer, diagnosis};
use crate::error::{Error, Result};
pub use context::Context;
pub use device::describe;
use loader::loader;

pub fn discover() -> Result<Vec<Offer>> {
    super::environment::offer_opencl();
    loader()?;
    let mut offers = Vec::new();
    let mut refusals = Vec::new();
    // With no driver, the loader answers with an error.
    for platform in opencl3::platform::get_platforms().unwrap_or_default() {
        let (mut handles, mut devices) = (Vec::new(), Vec::new());
        for id in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            match describe(id) {
                Ok(device) => {
                    handles.push(Handle(id));
                    devices.push(device);
                }
                Err(why) => refusals.push(why.to_string()),
            }
        }
        if !devices.is_empty() {
            let id = Handle(platform.id());
            let open = Box::new(move || platform::open(id, handles.into_iter().collect()));
            offers.push(Offer { devices, open });
        }
    }
    if !offers.is_empty() {
        return Ok(offers);
    }
    if refusals.is_empty() {
        return Err(diagnosis::opencl());
    }
    Err(Error::new(
        refusals.join("; "),
        "install intel-opencl-icd for a GPU; for the CPU device, install Intel's CPU runtime and \
         set OCL_ICD_FILENAMES to its libintelocl.so",
    ))
}
