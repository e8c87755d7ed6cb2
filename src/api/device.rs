use std::fmt;

use super::{Stream, runtime};
use crate::backend::{DeviceIndex, DeviceInfo};
use crate::error::Result;
use crate::runtime::Runtime;

/// A device of the platform that the process runs on, which `MGPU_DEVICE` can choose.
///
/// ```
/// let device = mgpu_oneapi::Device::preferred()?;
/// println!("{} has {} bytes", device.info().name, device.info().memory_bytes);
/// # Ok::<(), mgpu_oneapi::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Device {
    pub(super) runtime: &'static Runtime,
    pub(super) index: DeviceIndex,
}

impl Device {
    /// A GPU if there is one. The first call starts the driver.
    pub fn preferred() -> Result<Self> {
        runtime().map(|runtime| Self { runtime, index: runtime.devices.current() })
    }

    /// All devices of the preferred one's platform. A process uses one platform.
    pub fn all() -> Result<Vec<Self>> {
        let runtime = runtime()?;
        Ok(runtime.devices.indices().map(|index| Self { runtime, index }).collect())
    }

    pub fn info(&self) -> &'static DeviceInfo {
        self.runtime.devices.info(self.index)
    }

    /// A new stream, which costs next to nothing.
    #[inline]
    pub fn stream(&self) -> Stream {
        Stream { device: *self, inner: self.runtime.scheduler.create_stream(self.index) }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.info())
    }
}
