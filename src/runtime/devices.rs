//! The chosen platform: its devices, the one that each thread has picked, and the driver's memory.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::backend::{
    Address, DeviceIndex, DeviceInfo, LARGE_BLOCK, MemoryKind, PerDevice, Platform, Usm,
};
use crate::error::{Error, ErrorKind, Result};

pub struct Devices {
    platform: Box<dyn Platform>,
    infos: PerDevice<DeviceInfo>,
    /// The device of threads that never chose one.
    latest_choice: AtomicUsize,
    has_large_blocks: AtomicBool,
    visitors: AtomicUsize,
    is_closed: AtomicBool,
}

thread_local! {
    // Has no destructor, so exit handlers may read it.
    static CHOSEN_DEVICE: Cell<Option<DeviceIndex>> = const { Cell::new(None) };
}

/// A thread's stay in the driver, which the exit handler lets end before the driver goes.
pub struct Visit<'a>(&'a Devices);

impl Devices {
    pub fn new(platform: Box<dyn Platform>, infos: Vec<DeviceInfo>, default: DeviceIndex) -> Self {
        Self {
            platform,
            infos: infos.into_iter().collect(),
            latest_choice: AtomicUsize::new(default.0),
            has_large_blocks: AtomicBool::new(false),
            visitors: AtomicUsize::new(0),
            is_closed: AtomicBool::new(false),
        }
    }

    pub fn all(&self) -> &PerDevice<DeviceInfo> {
        &self.infos
    }

    pub fn indices(&self) -> impl Iterator<Item = DeviceIndex> + use<> {
        (0..self.infos.len()).map(DeviceIndex)
    }

    #[inline]
    pub fn info(&self, device: DeviceIndex) -> &DeviceInfo {
        &self.infos[device]
    }

    /// The calling thread's device.
    #[inline]
    pub fn current(&self) -> DeviceIndex {
        // In a shared object, reading a thread-local is a call.
        if self.infos.len() == 1 {
            return DeviceIndex::FIRST;
        }
        CHOSEN_DEVICE.get().unwrap_or_else(|| DeviceIndex(self.latest_choice.load(Relaxed)))
    }

    pub fn choose(&self, index: i32) -> Result<()> {
        let count = self.infos.len();
        let Some(device) = usize::try_from(index).ok().filter(|&it| it < count) else {
            return Err(Error::new(
                format!("device index {index} is out of range: the platform has {count} device(s)"),
                format!("use an index from 0 to {}; `mgpu devices` lists them", count - 1),
            ));
        };
        CHOSEN_DEVICE.set(Some(DeviceIndex(device)));
        self.latest_choice.store(device, Relaxed);
        Ok(())
    }

    /// Names `device` in an error, for `map_err`.
    #[inline]
    pub fn blame(&self, device: DeviceIndex) -> impl Fn(Error) -> Error {
        move |error| error.on(self.info(device))
    }

    /// The way to the driver, for all but submissions and waits.
    pub fn visit(&self) -> Result<Visit<'_>> {
        self.visitors.fetch_add(1, SeqCst);
        let visit = Visit(self);
        if self.is_closed.load(SeqCst) { Err(exiting()) } else { Ok(visit) }
    }

    pub fn close(&self) {
        self.is_closed.store(true, SeqCst);
    }

    pub fn has_visitors(&self) -> bool {
        self.visitors.load(SeqCst) > 0
    }

    pub fn allocate(&self, device: DeviceIndex, kind: MemoryKind, bytes: usize) -> Result<Address> {
        /// A GPU's new pages happen to hold zeros, and some of IMEX's tests print them. A CPU
        /// driver's small blocks come from the heap.
        const LARGEST_CLEARED: usize = 16 << 10;
        let address = self.visit()?.allocate(device, kind, bytes)?;
        if bytes <= LARGEST_CLEARED && self.info(device).quirks.runs_in_this_process {
            // SAFETY: the block is new, and such a device's memory is the host's.
            unsafe { address.pointer::<u8>().write_bytes(0, bytes) };
        }
        Ok(address)
    }

    /// # Safety
    /// `address` came from [`Devices::allocate`], and no queued work uses it.
    pub unsafe fn free(&self, address: Address) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.visit()?.free(address) }
    }

    /// The USM at `address`, whichever library allocated it.
    pub fn locate(&self, address: Address) -> Result<Option<Usm>> {
        let found = self.visit()?.context().locate(address)?;
        self.note_block_size(found.map_or(0, |usm| usm.bytes));
        Ok(found)
    }

    /// Called for all memory that kernels may reach, before any is launched on it.
    pub fn note_block_size(&self, bytes: usize) {
        if bytes > LARGE_BLOCK {
            self.has_large_blocks.store(true, Relaxed);
        }
    }

    /// A block beyond [`LARGE_BLOCK`] has been seen, so kernels must be built for such blocks.
    #[inline(always)]
    pub fn has_large_blocks(&self) -> bool {
        self.has_large_blocks.load(Relaxed)
    }
}

impl std::ops::Deref for Visit<'_> {
    type Target = dyn Platform;

    fn deref(&self) -> &Self::Target {
        &*self.0.platform
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.0.visitors.fetch_sub(1, SeqCst);
    }
}

#[cold]
pub fn exiting() -> Error {
    Error::of(
        ErrorKind::Closed,
        "the process is exiting, and the driver may be gone",
        "finish GPU work before main returns, not in a destructor or an exit handler",
    )
}
