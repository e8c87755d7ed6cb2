use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};
use std::sync::{Arc, MutexGuard};

use level_zero_sys as ze;

use super::event::{Event, EventPool};
use crate::backend::native::Handle;
use crate::backend::native::level_zero::{Context, call, enumerate, readiness, status};
use crate::backend::{self, ArgumentKind, Command, Event as _, Launch};
use crate::error::{Error, Result};
use crate::sync::Mutex;

/// How long a wait may keep the list to itself. Beside a longer one, an event costs nothing.
const BRIEF_WAIT_NANOSECONDS: u64 = 1_000_000;

struct List {
    handle: Handle<ze::_ze_command_list_handle_t>,
    /// Unsignalled, and set aside so that a long wait need create nothing.
    spare_event: Option<Event>,
}

/// An in-order immediate command list. Lives as long as the process.
pub struct Queue {
    loader: &'static ze::Loader,
    /// Locked for waits too: Intel's driver ends one by releasing the list's fill patterns and
    /// printf kernels, with no lock of its own against an append or another wait.
    list: Mutex<List>,
    events: Arc<EventPool>,
}

impl Queue {
    pub fn new(context: &Arc<Context>, device: usize, timed: bool) -> Result<Self> {
        let events = EventPool::new(context, device, timed)?;
        let (loader, device) = (context.driver.loader, context.devices[device].0);
        let description = ze::ze_command_queue_desc_t {
            stype: ze::ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            ordinal: compute_group(loader, device)?,
            flags: ze::ZE_COMMAND_QUEUE_FLAG_IN_ORDER,
            mode: ze::ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            ..Default::default()
        };
        let mut list = null_mut();
        // SAFETY: the device belongs to the context.
        unsafe {
            call!(
                loader,
                zeCommandListCreateImmediate(context.handle.0, device, &description, &mut list)
            )
        }?;
        Ok(Self {
            loader,
            list: Mutex::new(List { handle: Handle(list), spare_event: Some(events.take()?) }),
            events,
        })
    }

    /// Whether the list's work has finished within the time.
    #[inline]
    fn synchronize(&self, list: &List, nanoseconds: u64) -> Result<bool> {
        // SAFETY: the list is locked.
        let status = unsafe {
            status!(self.loader, zeCommandListHostSynchronize(list.handle.0, nanoseconds))
        };
        readiness("zeCommandListHostSynchronize", status)
    }

    /// A barrier, unlike a plain signal, promises that earlier writes are visible.
    fn barrier(&self, list: &List, event: &Event) -> Result<()> {
        let signal = event.raw().cast();
        // SAFETY: the event is unsignalled, and the list is locked.
        unsafe {
            call!(self.loader, zeCommandListAppendBarrier(list.handle.0, signal, 0, null_mut()))
        }
    }

    /// Waits with the list unlocked, so that other threads can use it meanwhile.
    #[cold]
    fn wait_long(&self, mut list: MutexGuard<List>) -> Result<()> {
        let event = list.spare_event.take().map_or_else(|| self.events.take(), Ok)?;
        // After a failure the device may still refer to the event, so it is never reused.
        let event = ManuallyDrop::new(event);
        self.barrier(&list, &event)?;
        drop(list);
        event.wait()?;
        // SAFETY: the event is signalled, and no list has been told to wait for it.
        unsafe { event.reset() }?;
        let mut list = self.list.lock();
        list.spare_event = Some(ManuallyDrop::into_inner(event));
        // Lets the driver release what the finished commands held.
        self.synchronize(&list, 0).map(drop)
    }

    /// # Safety
    /// As for [`backend::Queue::submit`].
    #[inline(always)]
    unsafe fn launch(
        &self,
        list: &List,
        launch: &Launch,
        event: ze::ze_event_handle_t,
    ) -> Result<()> {
        let (loader, kernel) = (self.loader, launch.kernel.cast());
        for (index, argument) in (0..).zip(launch.arguments) {
            let value = match argument.kind {
                ArgumentKind::Value => argument.address as _,
                ArgumentKind::Pointer if argument.address != 0 => {
                    (&raw const argument.address).cast()
                }
                ArgumentKind::Pointer | ArgumentKind::Local => null(),
            };
            // SAFETY: the caller has the kernel to itself; the driver copies the value.
            unsafe {
                call!(loader, zeKernelSetArgumentValue(kernel, index, argument.bytes, value))
            }
            .map_err(|error| error.context(format_args!("argument {index}")))?;
        }
        // The sizes are within the device's limits, which are 32-bit.
        let [x, y, z] = launch.block.map(|size| size as u32);
        let groups = ze::ze_group_count_t {
            groupCountX: launch.grid[0] as u32,
            groupCountY: launch.grid[1] as u32,
            groupCountZ: launch.grid[2] as u32,
        };
        // SAFETY: as above, and the list is locked.
        unsafe {
            call!(loader, zeKernelSetGroupSize(kernel, x, y, z))?;
            call!(
                loader,
                zeCommandListAppendLaunchKernel(
                    list.handle.0,
                    kernel,
                    &groups,
                    event,
                    0,
                    null_mut()
                )
            )
        }
    }

    /// Kept apart, so that a plain launch pays nothing for events and transfers.
    ///
    /// # Safety
    /// As for [`backend::Queue::submit`].
    #[inline(never)]
    unsafe fn submit_any(
        &self,
        command: &Command,
        watch: bool,
    ) -> Result<Option<Box<dyn backend::Event>>> {
        let event = watch.then(|| self.events.take()).transpose()?;
        let signal = event.as_ref().map_or(null_mut(), |event| event.raw().cast());
        let (loader, list) = (self.loader, self.list.lock());
        // SAFETY: the caller keeps the memory and the kernel valid; the driver copies the pattern.
        unsafe {
            match *command {
                Command::Launch(ref launch) => self.launch(&list, launch, signal),
                Command::Copy { to, from, bytes } => call!(
                    loader,
                    zeCommandListAppendMemoryCopy(
                        list.handle.0,
                        to as _,
                        from as _,
                        bytes,
                        signal,
                        0,
                        null_mut()
                    )
                ),
                Command::Fill { to, pattern, bytes } => {
                    let (value, width) = (pattern.as_ptr().cast(), pattern.len());
                    call!(
                        loader,
                        zeCommandListAppendMemoryFill(
                            list.handle.0,
                            to as _,
                            value,
                            width,
                            bytes,
                            signal,
                            0,
                            null_mut()
                        )
                    )
                }
            }
        }?;
        Ok(event.map(|event| Box::new(event) as _))
    }
}

/// A compute group also copies, and fills with patterns of any size, which copy engines do not.
fn compute_group(loader: &ze::Loader, device: ze::ze_device_handle_t) -> Result<u32> {
    let blank = ze::ze_command_queue_group_properties_t {
        stype: ze::ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES,
        ..Default::default()
    };
    // SAFETY: `enumerate` passes room for `count` items.
    let groups = enumerate(blank, |count, groups| unsafe {
        call!(loader, zeDeviceGetCommandQueueGroupProperties(device, count, groups))
    })?;
    let computes = ze::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    let ordinal = groups.iter().position(|group| group.flags & computes != 0);
    ordinal
        .map(|ordinal| ordinal as u32)
        .ok_or_else(|| Error::driver("the device has no compute queue"))
}

impl backend::Queue for Queue {
    unsafe fn submit(
        &self,
        command: &Command,
        watch: bool,
    ) -> Result<Option<Box<dyn backend::Event>>> {
        if let (Command::Launch(launch), false) = (command, watch) {
            // SAFETY: the caller's promise.
            return unsafe { self.launch(&self.list.lock(), launch, null_mut()) }.map(|()| None);
        }
        // SAFETY: the caller's promise.
        unsafe { self.submit_any(command, watch) }
    }

    fn mark(&self) -> Result<Box<dyn backend::Event>> {
        let event = self.events.take()?;
        self.barrier(&self.list.lock(), &event)?;
        Ok(Box::new(event))
    }

    unsafe fn wait_for(&self, event: &dyn backend::Event) -> Result<()> {
        let (list, mut handle) = (self.list.lock(), event.raw().cast());
        // SAFETY: the caller keeps the event until this list has passed the wait.
        unsafe {
            call!(self.loader, zeCommandListAppendWaitOnEvents(list.handle.0, 1, &mut handle))
        }
    }

    fn finish(&self) -> Result<()> {
        let list = self.list.lock();
        if self.synchronize(&list, BRIEF_WAIT_NANOSECONDS)? {
            return Ok(());
        }
        self.wait_long(list)
    }

    fn is_idle(&self) -> Result<Option<bool>> {
        self.synchronize(&self.list.lock(), 0).map(Some)
    }
}
