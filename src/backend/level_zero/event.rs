use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys as ze;

use crate::backend;
use crate::backend::native::Handle;
use crate::backend::native::level_zero::{Context, call, properties, readiness, status};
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
    stock: Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    /// Complete, and no longer awaited by any list.
    returned: Vec<EventHandle>,
    /// The newest driver pool, and how many of its events exist.
    newest: Option<(Handle<ze::_ze_event_pool_handle_t>, u32)>,
}

impl EventPool {
    pub fn new(context: &Arc<Context>, device: usize, timed: bool) -> Result<Arc<Self>> {
        let (device, _) = properties(&context.driver, context.devices[device].0)?;
        Ok(Arc::new(Self {
            context: context.clone(),
            timed,
            ticks_per_second: device.timerResolution.max(1),
            timestamp_mask: u64::MAX >> (64 - device.kernelTimestampValidBits.clamp(1, 64)),
            stock: Mutex::default(),
        }))
    }

    /// An unsignalled event.
    pub fn take(self: &Arc<Self>) -> Result<Event> {
        let mut stock = self.stock.lock();
        let handle = match stock.returned.pop() {
            Some(handle) => {
                // SAFETY: the device no longer refers to a returned event.
                unsafe { call!(self.context.driver.loader, zeEventHostReset(handle.0)) }?;
                handle
            }
            None => self.create_event(&mut stock)?,
        };
        Ok(Event { handle, pool: self.clone() })
    }

    fn create_event(&self, stock: &mut Stock) -> Result<EventHandle> {
        let (pool, index) = match stock.newest {
            Some((pool, used)) if used < EVENTS_PER_DRIVER_POOL => (pool, used),
            _ => (self.create_driver_pool()?, 0),
        };
        stock.newest = Some((pool, index + 1));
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
    fn raw(&self) -> *mut c_void {
        self.handle.0.cast()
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
        self.pool.stock.lock().returned.push(self.handle);
    }
}
