//! Event pools and events.

use level_zero_sys::*;

use super::{check_type, items};
use crate::call::{call, is_lost, require, require_device};
use crate::schedule::{self, Goal};
use crate::state::{self, Event, Handle, Pool, State, device_index};

pub unsafe extern "C" fn zeEventPoolCreate(
    context: Handle,
    description: &ze_event_pool_desc_t,
    device_count: u32,
    devices: *const Handle,
    pool: &mut Handle,
) -> ze_result_t {
    call("zeEventPoolCreate", || {
        check_type(description.stype, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
        require_device()?;
        // SAFETY: the caller's array holds that many handles.
        let devices = unsafe { items(devices, device_count as usize) };
        let mut state = state::lock();
        state.check_context(context);
        *pool = state.pools.add(Pool {
            context,
            flags: description.flags,
            size: description.count,
            devices: devices.iter().copied().map(device_index).collect(),
            taken: Default::default(),
        });
        Ok(())
    })
}

pub extern "C" fn zeEventPoolDestroy(pool: Handle) -> ze_result_t {
    call("zeEventPoolDestroy", || {
        if !state::lock().pools.remove(pool).taken.is_empty() {
            violation!("the pool is destroyed before its events");
        }
        Ok(())
    })
}

pub extern "C" fn zeEventCreate(
    pool: Handle,
    description: &ze_event_desc_t,
    event: &mut Handle,
) -> ze_result_t {
    call("zeEventCreate", || {
        check_type(description.stype, ZE_STRUCTURE_TYPE_EVENT_DESC);
        let index = description.index;
        let mut state = state::lock();
        let owner = state.pools.get(pool);
        require(index < owner.size, ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
        if !owner.taken.insert(index) {
            violation!("index {index} of the pool already has an event");
        }
        *event = state.events.add(Event {
            pool,
            index,
            reaches_host: (description.signal | description.wait) & ZE_EVENT_SCOPE_FLAG_HOST != 0,
            signaller: None,
            signalled: None,
            waiters: 0,
        });
        Ok(())
    })
}

fn check_unused(event: &Event) {
    if is_lost() {
        return;
    }
    if event.signaller.is_some() && event.signalled.is_none() {
        violation!("unfinished work has yet to signal the event");
    }
    if event.waiters != 0 {
        violation!("unfinished work still waits for the event");
    }
}

fn pool_has(state: &mut State, event: Handle, flag: ze_event_pool_flag_t) -> bool {
    state.pools.get(state.events.get(event).pool).flags & flag != 0
}

fn check_host_visible(state: &mut State, event: Handle) {
    if !pool_has(state, event, ZE_EVENT_POOL_FLAG_HOST_VISIBLE) {
        violation!("the event's pool is not visible to the host");
    }
}

pub extern "C" fn zeEventDestroy(event: Handle) -> ze_result_t {
    call("zeEventDestroy", || {
        let mut state = state::lock();
        let event = state.events.remove(event);
        check_unused(&event);
        state.pools.get(event.pool).taken.remove(&event.index);
        Ok(())
    })
}

pub extern "C" fn zeEventHostReset(handle: Handle) -> ze_result_t {
    call("zeEventHostReset", || {
        let mut state = state::lock();
        check_host_visible(&mut state, handle);
        let event = state.events.get(handle);
        check_unused(event);
        event.signalled = None;
        if let Some(point) = event.signaller.take()
            && let Some(list) = state.lists.live.get_mut(&point.list)
        {
            // From now on only a wait for the list flushes what the event's kernel printed.
            list.output.iter_mut().for_each(|entry| entry.0 = entry.0.filter(|&e| e != handle));
        }
        Ok(())
    })
}

pub extern "C" fn zeEventHostSynchronize(event: Handle, timeout: u64) -> ze_result_t {
    call("zeEventHostSynchronize", || {
        let mut state = state::lock();
        check_host_visible(&mut state, event);
        if !state.events.get(event).reaches_host {
            violation!("the event has no host scope, so the host may not see the results");
        }
        let mut state = schedule::wait(state, Goal::Event(event), timeout)?;
        if let Some(point) = state.events.get(event).signaller {
            schedule::flush_output(&mut state, point.list, Some(event));
        }
        Ok(())
    })
}

pub extern "C" fn zeEventQueryStatus(event: Handle) -> ze_result_t {
    call("zeEventQueryStatus", || {
        let mut state = state::lock();
        check_host_visible(&mut state, event);
        schedule::wait(state, Goal::Event(event), 0).map(drop)
    })
}

pub extern "C" fn zeEventQueryKernelTimestamp(
    event: Handle,
    result: &mut ze_kernel_timestamp_result_t,
) -> ze_result_t {
    call("zeEventQueryKernelTimestamp", || {
        let mut state = state::lock();
        if !pool_has(&mut state, event, ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP) {
            violation!("the event's pool has no timestamps");
        }
        let mut state = schedule::wait(state, Goal::Event(event), 0)?;
        let times = state.events.get(event).signalled.ok_or(ZE_RESULT_NOT_READY)?;
        *result = ze_kernel_timestamp_result_t { global: times, context: times };
        Ok(())
    })
}
