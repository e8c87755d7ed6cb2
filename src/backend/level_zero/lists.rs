//! The immediate command lists behind one queue: one on a compute engine, and one on a copy engine
//! once a copy has wanted it. Events join them, so that the active list is behind all earlier work.

use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys as ze;

use super::Context;
use super::event::{Event, EventPool};
use super::loader::{call, enumerate, readiness, status};
use crate::backend::foreign::Handle;
use crate::backend::{DeviceIndex, Event as _};
use crate::error::{Error, Result};

/// Below this size, a copy behind running kernels is not worth two changes of engine.
const LARGE_COPY_BYTES: usize = 256 << 10;
/// A program that never waits gets its links back once there are this many.
const LINKS_BEFORE_POLLING: usize = 8;

/// How long a wait may keep a list to itself. Beside a longer one, an event costs nothing.
pub const BRIEF_WAIT_NANOSECONDS: u64 = 1_000_000;

pub type List = Handle<ze::_ze_command_list_handle_t>;

pub struct Lists {
    context: Arc<Context>,
    device: DeviceIndex,
    events: Arc<EventPool>,
    compute: List,
    copy: CopyList,
    active: List,
    /// Nothing has been appended since the last wait that found the lists done.
    is_idle: bool,
    has_barrier_on_compute: bool,
    /// Each is signalled by one list and awaited by the other, oldest first.
    links: VecDeque<Event>,
}

#[derive(Clone, Copy)]
enum CopyList {
    Unavailable,
    /// The ordinal of the engines to create it on.
    Unmade(u32),
    Made(List),
}

const COMPUTES: u32 = ze::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
const COPIES: u32 = ze::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;

/// The flags of each group of engines, by ordinal.
pub fn queue_groups(loader: &ze::Loader, device: ze::ze_device_handle_t) -> Result<Vec<u32>> {
    let blank = ze::ze_command_queue_group_properties_t {
        stype: ze::ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES,
        ..Default::default()
    };
    // SAFETY: `enumerate` passes room for `count` items.
    let groups = enumerate(blank, |count, groups| unsafe {
        call!(loader, zeDeviceGetCommandQueueGroupProperties(device, count, groups))
    })?;
    Ok(groups.iter().map(|group| group.flags).collect())
}

/// The ordinal and the flags of the group that runs our kernels.
pub fn compute_engines(groups: &[u32]) -> Result<(u32, u32)> {
    let found = (0..).zip(groups.iter().copied()).find(|it| it.1 & COMPUTES != 0);
    found.ok_or_else(|| Error::driver("the device has no compute queue"))
}

impl Lists {
    pub fn new(
        context: &Arc<Context>,
        device: DeviceIndex,
        events: &Arc<EventPool>,
        timed: bool,
        adopted: Option<List>,
    ) -> Result<Self> {
        let groups = queue_groups(context.driver.loader, context.devices[device].0)?;
        let (ordinal, _) = compute_engines(&groups)?;
        let compute = adopted.map_or_else(|| create(context, device, ordinal), Ok)?;
        // The engines' clocks differ, and a profile has one track for a queue. The host would not
        // know of a second list behind its own.
        let only_copies = |it: &(u32, &u32)| it.1 & (COMPUTES | COPIES) == COPIES;
        let copy = (0..).zip(&groups).find(only_copies).filter(|_| !timed && adopted.is_none());
        Ok(Self {
            context: context.clone(),
            device,
            events: events.clone(),
            compute,
            copy: copy.map_or(CopyList::Unavailable, |(ordinal, _)| CopyList::Unmade(ordinal)),
            active: compute,
            is_idle: true,
            has_barrier_on_compute: false,
            links: VecDeque::new(),
        })
    }

    /// The list for a barrier or a wait, which any engine can do.
    #[inline(always)]
    pub fn for_anything(&mut self) -> ze::ze_command_list_handle_t {
        self.is_idle = false;
        self.active.0
    }

    /// The list for a kernel or a fill. Copy engines fill only with single bytes.
    #[inline(always)]
    pub fn for_compute(&mut self) -> Result<ze::ze_command_list_handle_t> {
        if self.active.0 != self.compute.0 {
            self.activate(self.compute)?;
        }
        Ok(self.for_anything())
    }

    /// The list for a copy between the host and the device.
    pub fn for_transfer(&mut self, bytes: usize) -> Result<ze::ze_command_list_handle_t> {
        if self.active.0 == self.compute.0 && (self.is_idle || bytes >= LARGE_COPY_BYTES) {
            if let CopyList::Unmade(ordinal) = self.copy {
                // The compute engine can copy too.
                let made = create(&self.context, self.device, ordinal);
                self.copy = made.map_or(CopyList::Unavailable, CopyList::Made);
            }
            if let CopyList::Made(list) = self.copy {
                self.activate(list)?;
            }
        }
        // On a list that has never had a barrier, Intel's driver does a small copy on the host, and
        // waits for the list's kernels inside the append.
        if self.active.0 == self.compute.0 && !self.is_idle && !self.has_barrier_on_compute {
            let event = self.events.take()?;
            self.barrier(&event)?;
            self.links.push_back(event);
            self.has_barrier_on_compute = true;
        }
        Ok(self.for_anything())
    }

    #[inline(never)]
    fn activate(&mut self, next: List) -> Result<()> {
        if !self.is_idle {
            // A later link is signalled behind the wait for the one before it.
            while self.links.len() >= LINKS_BEFORE_POLLING && self.links[1].is_complete()? {
                self.links.pop_front();
            }
            let link = self.events.take()?;
            self.barrier(&link)?;
            let mut handle = link.handle();
            self.links.push_back(link);
            let loader = self.context.driver.loader;
            // SAFETY: `links` keeps the event until the list has passed the wait.
            unsafe { call!(loader, zeCommandListAppendWaitOnEvents(next.0, 1, &mut handle)) }?;
        }
        self.active = next;
        Ok(())
    }

    /// A barrier, unlike a plain signal, promises that earlier writes are visible.
    pub fn barrier(&mut self, event: &Event) -> Result<()> {
        let (loader, list) = (self.context.driver.loader, self.for_anything());
        // SAFETY: the event is unsignalled, and we have the list to ourselves.
        unsafe { call!(loader, zeCommandListAppendBarrier(list, event.handle(), 0, null_mut())) }
    }

    /// Whether all work has finished within the time.
    #[inline(always)]
    pub fn synchronize(&mut self, nanoseconds: u64) -> Result<bool> {
        if !self.synchronize_one(self.active, nanoseconds)? {
            return Ok(false);
        }
        self.is_idle = true;
        if !self.links.is_empty() {
            self.release_links()?;
        }
        Ok(true)
    }

    /// The other list is done too, but the driver releases what it held only when asked about it.
    #[inline(never)]
    fn release_links(&mut self) -> Result<()> {
        self.links.clear();
        let other = match self.copy {
            CopyList::Made(copy) if self.active.0 == self.compute.0 => copy,
            _ => self.compute,
        };
        self.synchronize_one(other, 0).map(drop)
    }

    #[inline(always)]
    fn synchronize_one(&self, list: List, nanoseconds: u64) -> Result<bool> {
        let loader = self.context.driver.loader;
        // SAFETY: we have the list to ourselves.
        let status = unsafe { status!(loader, zeCommandListHostSynchronize(list.0, nanoseconds)) };
        readiness("zeCommandListHostSynchronize", status)
    }
}

/// Waits briefly for a list of SYCL's, and says whether its work is done.
///
/// # Safety
/// `list` is an immediate command list, on which no other call is made meanwhile.
#[cfg(has_sycl)]
pub unsafe fn finishes_soon(list: Handle) -> Result<bool> {
    let (loader, list) = (super::loader()?, list.0.cast());
    // SAFETY: the caller's promise.
    let status =
        unsafe { status!(loader, zeCommandListHostSynchronize(list, BRIEF_WAIT_NANOSECONDS)) };
    readiness("zeCommandListHostSynchronize", status)
}

fn create(context: &Context, device: DeviceIndex, ordinal: u32) -> Result<List> {
    let description = ze::ze_command_queue_desc_t {
        stype: ze::ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        ordinal,
        flags: ze::ZE_COMMAND_QUEUE_FLAG_IN_ORDER,
        mode: ze::ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        ..Default::default()
    };
    let (loader, device, mut list) = (context.driver.loader, context.devices[device].0, null_mut());
    // SAFETY: the device belongs to the context.
    unsafe {
        call!(
            loader,
            zeCommandListCreateImmediate(context.handle.0, device, &description, &mut list)
        )
    }?;
    Ok(Handle(list))
}
