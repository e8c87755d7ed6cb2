use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use level_zero_sys as ze;

use super::Context;
use super::event::{Event, EventPool};
use super::lists::{BRIEF_WAIT_NANOSECONDS, List, Lists};
use super::loader::call;
use crate::backend::{self, ArgumentKind, Command, DeviceIndex, Event as _, Launch};
use crate::error::Result;
use crate::sync::{Mutex, MutexGuard, Rank};

/// An in-order queue over immediate command lists. Lives as long as the process.
pub struct ListQueue {
    loader: &'static ze::Loader,
    /// Locked for waits too: Intel's driver ends one by releasing the list's fill patterns and
    /// printf kernels, with no lock of its own against an append or another wait.
    lists: Mutex<Lists>,
    events: Arc<EventPool>,
    /// Unsignalled, and set aside so that a long wait need create nothing.
    spare_event: Mutex<Option<Event>>,
}

impl ListQueue {
    pub fn new(
        context: &Arc<Context>,
        device: DeviceIndex,
        timed: bool,
        adopted: Option<List>,
    ) -> Result<Self> {
        let events = EventPool::new(context, device, timed)?;
        Ok(Self {
            loader: context.driver.loader,
            spare_event: Mutex::new(Rank::Table, Some(events.take()?)),
            lists: Mutex::new(
                Rank::DriverQueue,
                Lists::new(context, device, &events, timed, adopted)?,
            ),
            events,
        })
    }

    /// Waits with the lists unlocked, so that other threads can use them meanwhile.
    #[cold]
    fn wait_long(&self, mut lists: MutexGuard<Lists>) -> Result<()> {
        let spare = self.spare_event.lock().take();
        // After a failure the device may still refer to the event, so it is never reused.
        let event = ManuallyDrop::new(spare.map_or_else(|| self.events.take(), Ok)?);
        lists.barrier(&event)?;
        drop(lists);
        event.wait()?;
        // SAFETY: the event is signalled, and no list has been told to wait for it.
        unsafe { event.reset() }?;
        let surplus = self.spare_event.lock().replace(ManuallyDrop::into_inner(event));
        drop(surplus);
        // Lets the driver release what the finished commands held.
        self.lists.lock().synchronize(0).map(drop)
    }

    /// # Safety
    /// As for [`backend::DriverQueue::submit`].
    #[inline(always)]
    unsafe fn launch(&self, launch: &Launch, event: ze::ze_event_handle_t) -> Result<()> {
        let (loader, kernel) = (self.loader, launch.kernel.0.cast());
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
        let [x, y, z] = launch.group.map(|size| size as u32);
        let groups = ze::ze_group_count_t {
            groupCountX: launch.grid[0] as u32,
            groupCountY: launch.grid[1] as u32,
            groupCountZ: launch.grid[2] as u32,
        };
        let mut lists = self.lists.lock();
        let list = lists.for_compute()?;
        // SAFETY: as above, and the list is locked.
        unsafe {
            call!(loader, zeKernelSetGroupSize(kernel, x, y, z))?;
            if launch.is_cooperative {
                let none = null_mut();
                return call!(
                    loader,
                    zeCommandListAppendLaunchCooperativeKernel(
                        list, kernel, &groups, event, 0, none
                    )
                );
            }
            call!(
                loader,
                zeCommandListAppendLaunchKernel(list, kernel, &groups, event, 0, null_mut())
            )
        }
    }

    /// Kept apart, so that a plain launch pays nothing for events and transfers.
    ///
    /// # Safety
    /// As for [`backend::DriverQueue::submit`].
    #[inline(never)]
    unsafe fn submit_any(
        &self,
        command: &Command,
        watch: bool,
    ) -> Result<Option<Box<dyn backend::Event>>> {
        let event = watch.then(|| self.events.take()).transpose()?;
        let (loader, signal) = (self.loader, event.as_ref().map_or(null_mut(), Event::handle));
        match *command {
            // SAFETY: the caller's promise.
            Command::Launch(ref launch) => unsafe { self.launch(launch, signal) },
            Command::Copy { to, from, bytes, crosses_bus } => {
                let mut lists = self.lists.lock();
                let list =
                    if crosses_bus { lists.for_transfer(bytes) } else { lists.for_compute() }?;
                let (to, from, none) = (to.pointer(), from.pointer(), null_mut());
                // SAFETY: the caller keeps both ranges valid, and the list is locked.
                unsafe {
                    call!(
                        loader,
                        zeCommandListAppendMemoryCopy(list, to, from, bytes, signal, 0, none)
                    )
                }
            }
            Command::Fill { to, pattern, bytes } => {
                let mut lists = self.lists.lock();
                let (list, to, none) = (lists.for_compute()?, to.pointer(), null_mut());
                let (value, width) = (pattern.as_ptr().cast(), pattern.len());
                // SAFETY: the caller keeps the range valid; the driver copies the pattern.
                unsafe {
                    call!(
                        loader,
                        zeCommandListAppendMemoryFill(
                            list, to, value, width, bytes, signal, 0, none
                        )
                    )
                }
            }
        }?;
        Ok(event.map(|event| Box::new(event) as _))
    }
}

impl backend::DriverQueue for ListQueue {
    unsafe fn submit(
        &self,
        command: &Command,
        watch: bool,
    ) -> Result<Option<Box<dyn backend::Event>>> {
        if let (Command::Launch(launch), false) = (command, watch) {
            // SAFETY: the caller's promise.
            return unsafe { self.launch(launch, null_mut()) }.map(|()| None);
        }
        // SAFETY: the caller's promise.
        unsafe { self.submit_any(command, watch) }
    }

    fn mark(&self) -> Result<Box<dyn backend::Event>> {
        let event = self.events.take()?;
        self.lists.lock().barrier(&event)?;
        Ok(Box::new(event))
    }

    unsafe fn wait_for(&self, event: &dyn backend::Event) -> Result<()> {
        let (mut lists, mut handle) = (self.lists.lock(), event.raw().0.cast());
        let list = lists.for_anything();
        // SAFETY: the caller keeps the event until this list has passed the wait.
        unsafe { call!(self.loader, zeCommandListAppendWaitOnEvents(list, 1, &mut handle)) }
    }

    fn finish(&self) -> Result<()> {
        let mut lists = self.lists.lock();
        if lists.synchronize(BRIEF_WAIT_NANOSECONDS)? {
            return Ok(());
        }
        self.wait_long(lists)
    }

    fn is_idle(&self) -> Result<Option<bool>> {
        self.lists.lock().synchronize(0).map(Some)
    }
}
