//! What the runtime needs from a driver. A back end only translates calls: pools, caches, checks
//! and ordering live in `runtime`.

mod diagnosis;
mod environment;
#[cfg(test)]
#[cfg_attr(feature = "interleave", allow(dead_code))]
pub mod fake;
mod foreign;
mod ids;
mod info;
mod level_zero;
mod opencl;
mod quirks;
pub mod signals;
#[cfg(has_sycl)]
mod sycl;

use std::ffi::{CStr, c_void};
use std::ops::Range;

use crate::error::{Error, ErrorKind, Result};
pub use ids::{Address, DeviceIndex, PerDevice, RawEvent, RawKernel};
pub use info::{Backend, DeviceInfo, DeviceKind, capability};
pub use quirks::Quirks;

/// Every allocation is aligned to at least this.
pub const ALIGNMENT: usize = 64;
/// Blocks beyond this size need the driver's consent, and kernels built for them.
pub const LARGE_BLOCK: usize = (4 << 30) - (64 << 10);

/// A platform that has been found, but has no context yet.
pub struct Offer {
    /// Never empty.
    pub devices: Vec<DeviceInfo>,
    pub open: Box<dyn FnOnce() -> Result<Box<dyn Platform>>>,
}

/// Lists a back end's usable platforms. With none, the error says why.
pub fn discover(backend: Backend) -> Result<Vec<Offer>> {
    foreign::load_libm();
    let found = signals::keeping_handlers(|| match backend {
        #[cfg(has_sycl)]
        Backend::Sycl => sycl::discover(),
        #[cfg(not(has_sycl))]
        Backend::Sycl => Err(Error::new(
            "this library was built without SYCL headers",
            "rebuild it with MGPU_SYCL_ROOT set to a oneAPI compiler folder",
        )),
        Backend::LevelZero => level_zero::discover(),
        Backend::OpenCl => opencl::discover(),
    });
    let mut offers = found.map_err(|error| error.with_kind(ErrorKind::NoDevice))?;
    let devices = offers.iter_mut().flat_map(|offer| &mut offer.devices);
    for (index, device) in devices.enumerate() {
        device.selector = format!("{}:{index}", backend.name());
    }
    Ok(offers)
}

/// One context over the devices of an [`Offer`], which `device` arguments index.
pub trait Platform: Send + Sync {
    /// Creates an in-order queue. `timed` asks for events that carry device times.
    fn create_queue(&self, device: DeviceIndex, timed: bool) -> Result<Box<dyn DriverQueue>>;

    /// Checks that the host's queue can serve us. Returns its device, and a number that tells it
    /// apart from that device's other queues.
    ///
    /// # Safety
    /// The handles are NULL, or what they are said to be.
    unsafe fn identify_queue(&self, queue: HostQueue) -> Result<(DeviceIndex, u64)> {
        Err(queue.is_of_another_back_end())
    }

    /// # Safety
    /// [`Platform::identify_queue`] has accepted the queue. A list of Level Zero stays valid while
    /// it has work of ours, and the host does not use it during our calls.
    unsafe fn adopt_queue(
        &self,
        queue: HostQueue,
        _: DeviceIndex,
        _timed: bool,
    ) -> Result<Box<dyn DriverQueue>> {
        Err(queue.is_of_another_back_end())
    }

    /// Allocates a non-zero number of bytes. Host memory ignores `device`.
    fn allocate(&self, device: DeviceIndex, kind: MemoryKind, bytes: usize) -> Result<Address> {
        self.context().allocate(device, kind, bytes)
    }

    /// # Safety
    /// `address` came from [`Platform::allocate`], and no queued work uses it.
    unsafe fn free(&self, address: Address) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.context().free(address) }
    }

    /// The services that come straight from the driver, for SYCL too.
    fn context(&self) -> &dyn Context;

    /// Makes a kernel of [`Platform::context`] fit for this platform's queues.
    fn adopt(&self, kernel: Box<dyn Kernel>) -> Result<Box<dyn Kernel>> {
        Ok(kernel)
    }
}

/// An in-order queue that the host made.
#[derive(Clone, Copy)]
#[cfg_attr(not(has_sycl), allow(dead_code))]
pub enum HostQueue {
    /// Points at a `sycl::queue`.
    Sycl(*mut c_void),
    /// An immediate command list, with what it was made for.
    LevelZero { context: *mut c_void, device: *mut c_void, list: *mut c_void },
}

impl HostQueue {
    fn is_of_another_back_end(self) -> Error {
        let name = if matches!(self, Self::Sycl(_)) { "sycl" } else { "level_zero" };
        let cause = format!("the queue is one of {name}, and the library runs on another back end");
        Error::of(ErrorKind::Unsupported, cause, format!("set MGPU_DEVICE={name}"))
    }
}

/// A Level Zero or OpenCL context.
pub trait Context: Send + Sync {
    /// As [`Platform::allocate`], straight from the driver.
    fn allocate(&self, device: DeviceIndex, kind: MemoryKind, bytes: usize) -> Result<Address>;

    /// # Safety
    /// `address` came from [`Context::allocate`], and no queued work uses it.
    unsafe fn free(&self, address: Address) -> Result<()>;

    /// Whether a block of this size needs the driver's limit lifted, which `allocate` asks for.
    fn exceeds_block_limit(&self, device: DeviceIndex, bytes: usize) -> bool;

    /// A failure carries the build log.
    fn build(&self, device: DeviceIndex, source: Source, flags: &CStr) -> Result<Box<dyn Program>>;

    /// Identifies USM that any library allocated in this context; `None` for other memory.
    fn locate(&self, address: Address) -> Result<Option<Usm>>;

    /// Makes whole host pages reachable at their own address, for the devices that have
    /// [`DeviceInfo::maps_host_pages`]; `None` if the driver will not.
    /// Dropping the result unmaps them, which must wait until no queued work uses them.
    fn map_pages(&self, pages: Range<usize>, writable: bool) -> Option<Box<dyn Send + Sync>>;

    /// Whether kernels on `device` can use memory that was allocated for `owner`.
    fn reaches_peer(&self, device: DeviceIndex, owner: DeviceIndex, kind: MemoryKind) -> bool;
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Spirv(&'a [u32]),
    /// What [`Program::binary`] gave for the same device and driver.
    Saved(&'a [u8]),
    /// A user's native binary, or a fat archive of them.
    Native(&'a [u8]),
}

/// A module built for one device.
pub trait Program: Send + Sync {
    fn binary(&self) -> Result<Vec<u8>>;
    fn kernel_names(&self) -> Result<Vec<String>>;
    /// The kernel keeps the program alive. For one that `follows_stored_pointers`, a GPU's driver
    /// moves every shared block to the device at each launch.
    fn kernel(&self, name: &CStr, follows_stored_pointers: bool) -> Result<Box<dyn Kernel>>;
}

/// Dropped only when no queued work uses it.
pub trait Kernel: Send {
    /// The handle for [`Launch::kernel`].
    fn raw(&self) -> RawKernel;
    /// The driver's handle of the kernel's program.
    #[cfg_attr(not(has_sycl), allow(dead_code))]
    fn raw_program(&self) -> *mut c_void;
    fn limits(&self) -> Result<KernelLimits>;
    /// The size of each parameter, for a binary whose signature we cannot read.
    fn parameter_sizes(&self) -> Result<Vec<u32>>;
    /// How many work-groups of `launch` the device can run at once, so that they may wait for each
    /// other. No other thread uses the kernel meanwhile.
    fn most_cooperating_groups(&self, _launch: &Launch) -> Result<u64> {
        Ok(1)
    }
}

#[derive(Clone, Copy)]
pub struct KernelLimits {
    pub max_group_threads: u64,
    pub required_group: Option<[u32; 3]>,
    pub static_local_bytes: u64,
}

/// An in-order queue. The caller never lets two of `submit`, `mark` and `wait_for` race.
pub trait DriverQueue: Send + Sync {
    /// Starts `command` without waiting. An event is made only if `watch` asks for one.
    ///
    /// # Safety
    /// The memory and the kernel that `command` names stay valid until it has run, and no other
    /// thread uses the kernel during the call.
    unsafe fn submit(&self, command: &Command, watch: bool) -> Result<Option<Box<dyn Event>>>;

    /// An event that completes after all work submitted so far.
    fn mark(&self) -> Result<Box<dyn Event>>;

    /// Makes later work wait for `event`, without blocking the host.
    ///
    /// # Safety
    /// `event` is of the same platform, and lives until this queue has passed the wait.
    unsafe fn wait_for(&self, event: &dyn Event) -> Result<()>;

    /// Blocks until all work submitted so far is done.
    fn finish(&self) -> Result<()>;

    /// Whether all work is done; `None` if only an event can tell.
    fn is_idle(&self) -> Result<Option<bool>>;
}

/// Dropped only after it has completed.
pub trait Event: Send + Sync {
    fn raw(&self) -> RawEvent;
    fn is_complete(&self) -> Result<bool>;
    /// Blocks until complete. On a kernel's own event, this also writes out its printf output.
    fn wait(&self) -> Result<()>;
    /// When a completed command of a timed queue ran, in nanoseconds of the device's clock.
    fn device_times(&self) -> Result<Range<u64>>;
}

pub enum Command<'a> {
    Launch(Launch<'a>),
    Copy {
        to: Address,
        from: Address,
        bytes: usize,
        /// One side is host USM, so that a copy engine suits it.
        crosses_bus: bool,
    },
    /// `pattern` has 1, 2 or 4 bytes; `to` and `bytes` are multiples of that.
    Fill {
        to: Address,
        pattern: &'a [u8],
        bytes: usize,
    },
}

/// Sizes are checked and not zero. Index 0 is X.
pub struct Launch<'a> {
    pub kernel: RawKernel,
    /// In work-groups.
    pub grid: [usize; 3],
    /// In work-items.
    pub group: [usize; 3],
    pub arguments: &'a [Argument],
    /// Only for a grid that [`Kernel::most_cooperating_groups`] allows, of several work-groups.
    pub is_cooperative: bool,
}

/// Laid out as the shim's `mgpu_sycl_argument`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Argument {
    pub kind: ArgumentKind,
    pub bytes: usize,
    /// Where a value's bytes are, or the pointer itself.
    pub address: usize,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum ArgumentKind {
    Value,
    Pointer,
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    Device,
    Shared,
    Host,
}

#[derive(Clone, Copy)]
pub struct Usm {
    pub kind: MemoryKind,
    pub device: Option<DeviceIndex>,
    /// The allocation's extent.
    pub base: Address,
    pub bytes: usize,
}
