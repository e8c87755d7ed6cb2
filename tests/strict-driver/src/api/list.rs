//! Immediate command lists. An append checks and records its command; `schedule` runs it.

use std::sync::Arc;

use level_zero_sys::*;

use super::device::QUEUE_GROUPS;
use super::{check_type, items, kernel};
use crate::access::{check_reach, check_system_usm};
use crate::arena;
use crate::call::{Exclusive, Outcome, call, is_lost, require, require_device, trace};
use crate::schedule::{self, CHANGED, Goal};
use crate::settings::SETTINGS;
use crate::state::{self, Command, Handle, Kind, List, Place, Point, State, Work, device_index};

pub extern "C" fn zeCommandListCreateImmediate(
    context: Handle,
    device: Handle,
    description: &ze_command_queue_desc_t,
    list: &mut Handle,
) -> ze_result_t {
    call("zeCommandListCreateImmediate", || {
        check_type(description.stype, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
        require_device()?;
        let group = description.ordinal as usize;
        let exists = group < QUEUE_GROUPS.len() && description.index == 0;
        require(exists, ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
        if description.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER == 0 {
            violation!("only in-order lists are modelled");
        }
        let mut state = state::lock();
        state.check_context(context);
        *list = state.lists.add(List {
            place: Place { context, device: device_index(device) },
            group,
            synchronous: description.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
            pending: Default::default(),
            finished: 0,
            running: false,
            polls: 0,
            in_background: false,
            output: Vec::new(),
        });
        Ok(())
    })
}

pub extern "C" fn zeCommandListDestroy(list: Handle) -> ze_result_t {
    call("zeCommandListDestroy", || {
        let _alone = Exclusive::enter(list, "command list");
        if !state::lock().lists.remove(list).pending.is_empty() && !is_lost() {
            violation!("the list is destroyed with unfinished work");
        }
        Ok(())
    })
}

fn synchronize(list: Handle, timeout: u64) -> Outcome {
    let mut state = state::lock();
    let end = Point { list, count: state.lists.get(list).appended() };
    let mut state = schedule::wait(state, Goal::List(end), timeout)?;
    schedule::flush_output(&mut state, list, None);
    Ok(())
}

pub extern "C" fn zeCommandListHostSynchronize(list: Handle, timeout: u64) -> ze_result_t {
    call("zeCommandListHostSynchronize", || {
        // The specification allows a race here, but Intel's driver changes the list with no lock.
        let _alone = Exclusive::enter(list, "command list");
        synchronize(list, timeout)
    })
}

/// Appends the work that `prepare` returns, together with the blocks that it names.
fn append(
    handle: Handle,
    signal: Handle,
    waits: &[Handle],
    prepare: impl FnOnce(&mut State, Place, usize) -> Outcome<(Work, Vec<usize>)>,
) -> Outcome {
    let alone = Exclusive::enter(handle, "command list");
    alone.linger();
    require_device()?;
    let mut state = state::lock();
    let list = state.lists.get(handle);
    let (place, group, synchronous) = (list.place, list.group, list.synchronous);
    let point = Point { list: handle, count: list.appended() + 1 };
    let (work, blocks) = prepare(&mut state, place, group)?;

    let signal = (signal != 0).then_some(signal);
    for &event in waits.iter().chain(&signal) {
        let pool = state.events.get(event).pool;
        let pool = state.pools.get(pool);
        if pool.context != place.context {
            violation!("the event belongs to another context");
        }
        if !pool.devices.is_empty() && !pool.devices.contains(&place.device) {
            violation!("the event's pool was not created for this device");
        }
    }
    if signal.is_some_and(|event| state.events.get(event).signaller.replace(point).is_some()) {
        violation!("the event is signalled a second time with no reset");
    }
    waits.iter().for_each(|&event| state.events.get(event).waiters += 1);
    blocks.iter().for_each(|start| state.blocks.get_mut(start).unwrap().users += 1);
    let command = Command { waits: waits.to_vec(), signal, blocks, work };
    state.lists.get(handle).pending.push_back(Arc::new(command));
    drop(state);
    CHANGED.notify_all();
    if synchronous { synchronize(handle, u64::MAX) } else { Ok(()) }
}

/// Checks one side of a copy or fill, and returns its block; plain host memory has none.
fn operand(state: &State, place: Place, address: usize, size: usize, write: bool) -> Option<usize> {
    let Some(block) = state.block_at(address) else {
        if arena::contains(address) {
            violation!("{address:#x} is freed memory, or past the end of a block");
        }
        if SETTINGS.system_usm {
            check_system_usm(address..address + size)
                .unwrap_or_else(|what| violation!("{address:#x} is {what}"));
        }
        return None;
    };
    if address + size > block.end() {
        // The pages after a mapping are ordinary host memory, and then so is the whole range.
        if matches!(block.kind, Kind::Mapped { .. }) {
            return None;
        }
        violation!("{size} bytes at {address:#x} run past the end of the block");
    }
    check_reach(block, place, write).unwrap_or_else(|what| violation!("{address:#x} is {what}"));
    Some(block.start)
}

fn append_marker(list: Handle, signal: Handle, waits: &[Handle]) -> Outcome {
    append(list, signal, waits, |_, _, _| Ok((Work::Nothing, Vec::new())))
}

pub unsafe extern "C" fn zeCommandListAppendBarrier(
    list: Handle,
    signal: Handle,
    wait_count: u32,
    waits: *const Handle,
) -> ze_result_t {
    // SAFETY: the caller's array holds that many handles.
    let waits = unsafe { items(waits, wait_count as usize) };
    call("zeCommandListAppendBarrier", || append_marker(list, signal, waits))
}

pub extern "C" fn zeCommandListAppendSignalEvent(list: Handle, event: Handle) -> ze_result_t {
    call("zeCommandListAppendSignalEvent", || append_marker(list, event, &[]))
}

pub unsafe extern "C" fn zeCommandListAppendWaitOnEvents(
    list: Handle,
    wait_count: u32,
    waits: *const Handle,
) -> ze_result_t {
    // SAFETY: the caller's array holds that many handles.
    let waits = unsafe { items(waits, wait_count as usize) };
    call("zeCommandListAppendWaitOnEvents", || append_marker(list, 0, waits))
}

pub unsafe extern "C" fn zeCommandListAppendMemoryCopy(
    list: Handle,
    to: usize,
    from: usize,
    size: usize,
    signal: Handle,
    wait_count: u32,
    waits: *const Handle,
) -> ze_result_t {
    // SAFETY: the caller's array holds that many handles.
    let waits = unsafe { items(waits, wait_count as usize) };
    call("zeCommandListAppendMemoryCopy", || {
        append(list, signal, waits, |state, place, _| {
            if to.abs_diff(from) < size {
                violation!("the source and the destination overlap");
            }
            let blocks = [(to, true), (from, false)]
                .map(|(address, write)| operand(state, place, address, size, write));
            Ok((Work::Copy { to, from, size }, blocks.into_iter().flatten().collect()))
        })
    })
}

/// Off its quick path, Intel's driver gives each word a work-item. It counts them in 32 bits, and
/// makes its work-groups of a size that divides the count.
fn check_fill_shape(to: usize, pattern_size: usize, size: usize) {
    const FEWEST_IN_A_GROUP: usize = 16;
    let is_quick = to.is_multiple_of(4) && size.is_multiple_of(16 << 10);
    if pattern_size == 1 || pattern_size <= 4 && is_quick {
        return;
    }
    let items = if to.is_multiple_of(4) { size / 4 } else { size };
    if u32::try_from(items).is_err() {
        violation!("a fill of {size} bytes would silently be cut short");
    }
    if items > FEWEST_IN_A_GROUP && !items.is_multiple_of(FEWEST_IN_A_GROUP) {
        violation!("a fill of {size} bytes would run in work-groups that are not full");
    }
}

pub unsafe extern "C" fn zeCommandListAppendMemoryFill(
    list: Handle,
    to: usize,
    pattern: *const u8,
    pattern_size: usize,
    size: usize,
    signal: Handle,
    wait_count: u32,
    waits: *const Handle,
) -> ze_result_t {
    // SAFETY: the caller's arrays have these lengths.
    let (pattern, waits) =
        unsafe { (items(pattern, pattern_size), items(waits, wait_count as usize)) };
    call("zeCommandListAppendMemoryFill", || {
        append(list, signal, waits, |state, place, group| {
            let fits = pattern_size <= QUEUE_GROUPS[group].widest_pattern;
            require(fits && pattern_size.is_power_of_two(), ZE_RESULT_ERROR_INVALID_SIZE)?;
            if size == 0 || !size.is_multiple_of(pattern_size) {
                violation!("{size} bytes are not a positive number of patterns");
            }
            check_fill_shape(to, pattern_size, size);
            let block = operand(state, place, to, size, true);
            let block =
                block.unwrap_or_else(|| violation!("a fill cannot reach plain host memory"));
            Ok((Work::Fill { to, pattern: pattern.to_vec(), size }, vec![block]))
        })
    })
}

pub unsafe extern "C" fn zeCommandListAppendLaunchKernel(
    list: Handle,
    kernel: Handle,
    groups: &ze_group_count_t,
    signal: Handle,
    wait_count: u32,
    waits: *const Handle,
) -> ze_result_t {
    // SAFETY: the caller's array holds that many handles.
    let waits = unsafe { items(waits, wait_count as usize) };
    call("zeCommandListAppendLaunchKernel", || launch(list, kernel, groups, signal, waits))
}

pub unsafe extern "C" fn zeCommandListAppendLaunchCooperativeKernel(
    list: Handle,
    kernel: Handle,
    groups: &ze_group_count_t,
    signal: Handle,
    wait_count: u32,
    waits: *const Handle,
) -> ze_result_t {
    // SAFETY: the caller's array holds that many handles.
    let waits = unsafe { items(waits, wait_count as usize) };
    call("zeCommandListAppendLaunchCooperativeKernel", || {
        let most = state::lock().kernels.get(kernel).most_cooperating_groups();
        if groups.groupCountX * groups.groupCountY * groups.groupCountZ > most {
            violation!("a cooperative launch of more than {most} work-groups would hang");
        }
        launch(list, kernel, groups, signal, waits)
    })
}

fn launch(
    list: Handle,
    kernel: Handle,
    groups: &ze_group_count_t,
    signal: Handle,
    waits: &[Handle],
) -> Outcome {
    let _alone = Exclusive::enter(kernel, "kernel");
    append(list, signal, waits, |state, place, group| {
        if QUEUE_GROUPS[group].copy_only {
            violation!("a copy engine cannot run kernels");
        }
        let count = [groups.groupCountX, groups.groupCountY, groups.groupCountZ];
        let (launch, blocks) = kernel::capture(state, kernel, place, count)?;
        if launch.indirect_access & ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED != 0 {
            let shared = state.blocks.values().filter(|it| matches!(it.kind, Kind::Shared(_)));
            shared
                .filter(|it| !blocks.contains(&it.start))
                .for_each(|it| trace("migration", it.size as u64));
        }
        Ok((Work::Launch(launch), blocks))
    })
}
