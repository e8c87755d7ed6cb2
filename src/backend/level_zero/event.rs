use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys as ze;

use super::Context;
use super::device::properties;
use super::loader::{call, readiness, status};
use crate::backend::foreign::Handle;
use crate::backend::{self, DeviceIndex, RawEvent};
use crate::error::Result;
use crate::sync::Mutex;

const EVENTS_PER_DRIVER_POOL: u32 = 64;

type EventHandle = Handle<ze::_ze_event_handle_t>;

/// The events of one queue. They are reused, and never destroyed.
pub struct EventPool {
    context: Arc<Context>,
    timed: bool,
    ticks_per_second: u64,
    timestamp_mask: u64,
    /// Complete, and no longer awaited by any list.
    returned: Mutex<Vec<EventHandle>>,
    /// Driver pools with room, and how many of their events exist.
    unfilled: Mutex<Vec<(Handle<ze::_ze_event_pool_handle_t>, u32)>>,
}

impl EventPool {
    pub fn new(context: &Arc<Context>, device: DeviceIndex, timed: bool) -> Result<Arc<Self>> {
        let (device, _) = properties(&context.driver, context.devices[device].0)?;
        Ok(Arc::new(Self {
            context: context.clone(),
            timed,
            ticks_per_second: device.timerResolution.max(1),
            timestamp_mask: u64::MAX >> (64 - device.kernelTimestampValidBits.clamp(1, 64)),
            returned: Mutex::default(),
            unfilled: Mutex::default(),
        }))
    }

    /// An unsignalled event.
    pub fn take(self: &Arc<Self>) -> Result<Event> {
        let returned = self.returned.lock().pop();
        let handle = match returned {
            Some(handle) => {
                // SAFETY: the device no longer refers to a returned event.
                unsafe { call!(self.context.driver.loader, zeEventHostReset(handle.0)) }?;
                handle
            }
            None => self.create_event()?,
        };
        Ok(Event { handle, pool: self.clone() })
    }

    fn create_event(&self) -> Result<EventHandle> {
        let unfilled = self.unfilled.lock().pop();
        let (pool, index) = match unfilled {
            Some(unfilled) => unfilled,
            None => (self.create_driver_pool()?, 0),
        };
        if index + 1 < EVENTS_PER_DRIVER_POOL {
            self.unfilled.lock().push((pool, index + 1));
        }
        let description = ze::ze_event_desc_t {
            stype: ze::ZE_STRUCTURE_TYPE_EVENT_DESC,
            index,
            // The widest scope: the host and other devices must see the work before the event.
            signal: ze::ZE_EVENT_SCOPE_FLAG_HOST,
            wait: ze::ZE_EVENT_SCOPE_FLAG_HOST,
            ..Default::default()
        };
        let mut handle = null_mut();
        // SAFETY: the index is unused, and within the pool.
        unsafe {
            call!(self.context.driver.loader, zeEventCreate(pool.0, &description, &mut handle))
        }?;
        Ok(Handle(handle))
    }

    fn create_driver_pool(&self) -> Result<Handle<ze::_ze_event_pool_handle_t>> {
        let timestamps = if self.timed { ze::ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 };
        let description = ze::ze_event_pool_desc_t {
            stype: ze::ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
            flags: ze::ZE_EVENT_POOL_FLAG_HOST_VISIBLE | timestamps,
            count: EVENTS_PER_DRIVER_POOL,
            ..Default::default()
        };
        let (loader, context) = (self.context.driver.loader, self.context.handle.0);
        let mut pool = null_mut();
        // SAFETY: with no device list, every device of the context sees the pool.
        unsafe {
            call!(loader, zeEventPoolCreate(context, &description, 0, null_mut(), &mut pool))
        }?;
        Ok(Handle(pool))
    }
}

pub struct Event {
    handle: EventHandle,
    pool: Arc<EventPool>,
}

impl Event {
    pub fn handle(&self) -> ze::ze_event_handle_t {
        self.handle.0
    }

    /// # Safety
    /// No list has yet to signal the event, or to pass a wait for it.
    pub unsafe fn reset(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.loader(), zeEventHostReset(self.handle.0)) }
    }

    fn loader(&self) -> &'static ze::Loader {
        self.pool.context.driver.loader
    }
}

impl backend::Event for Event {
    fn raw(&self) -> RawEvent {
        RawEvent(self.handle.0.cast())
    }

    fn is_complete(&self) -> Result<bool> {
        // SAFETY: the event is host-visible, and any thread may query it.
        let status = unsafe { status!(self.loader(), zeEventQueryStatus(self.handle.0)) };
        readiness("zeEventQueryStatus", status)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is host-visible, and any thread may wait on it.
        unsafe { call!(self.loader(), zeEventHostSynchronize(self.handle.0, u64::MAX)) }
    }

    fn device_times(&self) -> Result<Range<u64>> {
        let mut stamps = ze::ze_kernel_timestamp_result_t::default();
        // SAFETY: a timed queue's events come from timestamp pools.
        unsafe { call!(self.loader(), zeEventQueryKernelTimestamp(self.handle.0, &mut stamps)) }?;
        let (start, end) = (stamps.global.kernelStart, stamps.global.kernelEnd);
        let nanoseconds = |ticks: u64| {
            // The counter is narrower than 64 bits, and wraps.
            let ticks = u128::from(ticks & self.pool.timestamp_mask);
            (ticks * 1_000_000_000 / u128::from(self.pool.ticks_per_second)) as u64
        };
        let begin = nanoseconds(start);
        Ok(begin..begin.saturating_add(nanoseconds(end.wrapping_sub(start))))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.pool.returned.lock().push(self.handle);
    }
}
