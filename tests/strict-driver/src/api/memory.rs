//! Allocation, and the mapping of host pages.

use std::ffi::c_void;
use std::ops::Range;

use level_zero_sys::*;

use super::{chain, check_type, unoffered};
use crate::access::host_permits;
use crate::arena::{self, ARENA, PAGE};
use crate::call::{Outcome, call, is_lost, require, require_device};
use crate::settings::{Feature, SETTINGS};
use crate::state::{self, Block, FIRST_DEVICE, Handle, Kind, device_index, new_handle};

/// What the chain of an allocation asks for.
#[derive(Default)]
struct Extensions {
    relaxed: bool,
    host_pages: Option<Range<usize>>,
}

impl Extensions {
    /// # Safety
    /// `first` is null, or starts a chain.
    unsafe fn read(first: *const c_void) -> Outcome<Self> {
        let mut found = Self::default();
        // SAFETY: the chain is the caller's, and a structure is what its type says.
        unsafe {
            for (stype, extension) in chain(first) {
                match stype {
                    ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC
                        if SETTINGS.has(Feature::RelaxedLimits) =>
                    {
                        let limits = *extension.cast::<ze_relaxed_allocation_limits_exp_desc_t>();
                        found.relaxed =
                            limits.flags == ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE;
                        require(found.relaxed, ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
                    }
                    ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC
                        if SETTINGS.has(Feature::PageMapping) =>
                    {
                        let pages = *extension.cast::<ze_external_memmap_sysmem_ext_desc_t>();
                        let start = pages.pSystemMemory as usize;
                        found.host_pages = Some(start..start + pages.size as usize);
                    }
                    _ => unoffered(stype),
                }
            }
        }
        Ok(found)
    }

    fn check_size(&self, size: usize) -> Outcome {
        let allowed = size != 0 && (self.relaxed || size <= SETTINGS.largest_block());
        require(allowed, ZE_RESULT_ERROR_UNSUPPORTED_SIZE)
    }
}

fn allocate(
    context: Handle,
    kind: Kind,
    size: usize,
    alignment: usize,
    extensions: &Extensions,
) -> Outcome<usize> {
    const MOST_HOST_MEMORY: usize = 64 << 30;
    require_device()?;
    extensions.check_size(size)?;
    let mut state = state::lock();
    state.check_context(context);
    let mut block = Block { id: new_handle(), context, kind, start: 0, size, users: 0 };
    if let Some(device) = block.device() {
        require(size <= SETTINGS.memory, ZE_RESULT_ERROR_UNSUPPORTED_SIZE)?;
        let used = state.used.entry(device).or_default();
        require(*used + size <= SETTINGS.memory, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)?;
        *used += size;
    } else {
        require(size <= MOST_HOST_MEMORY, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY)?;
    }
    // The specification promises no alignment that was not asked for.
    let start = ARENA.allocate(matches!(kind, Kind::Device(_)), size, alignment.max(8));
    block.start = start.unwrap_or_else(|| violation!("every address has been used once"));
    state.blocks.insert(block.start, block);
    Ok(block.start)
}

fn map_pages(context: Handle, pages: &Range<usize>, writable: bool) -> Outcome<usize> {
    require_device()?;
    if pages.is_empty() || !(pages.start | pages.end).is_multiple_of(PAGE) {
        violation!("{pages:#x?} is not a range of whole pages");
    }
    let mut state = state::lock();
    state.check_context(context);
    let below_end = state.blocks.range(..pages.end).next_back();
    if arena::contains(pages.start) || below_end.is_some_and(|(_, block)| block.end() > pages.start)
    {
        violation!("{:#x}..{:#x} overlaps memory that the driver has", pages.start, pages.end);
    }
    // Intel's driver has this one answer to pages that Linux will not pin.
    require(host_permits(pages, writable), ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY)?;
    let (kind, start, size) = (Kind::Mapped { writable }, pages.start, pages.len());
    state.blocks.insert(start, Block { id: new_handle(), context, kind, start, size, users: 0 });
    Ok(start)
}

pub unsafe extern "C" fn zeMemAllocDevice(
    context: Handle,
    description: &ze_device_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    device: Handle,
    address: &mut usize,
) -> ze_result_t {
    call("zeMemAllocDevice", || {
        check_type(description.stype, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
        // SAFETY: the chain is the caller's.
        let extensions = unsafe { Extensions::read(description.pNext) }?;
        let kind = Kind::Device(device_index(device));
        *address = allocate(context, kind, size, alignment, &extensions)?;
        Ok(())
    })
}

pub unsafe extern "C" fn zeMemAllocShared(
    context: Handle,
    for_device: &ze_device_mem_alloc_desc_t,
    for_host: &ze_host_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    device: Handle,
    address: &mut usize,
) -> ze_result_t {
    call("zeMemAllocShared", || {
        check_type(for_device.stype, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
        check_type(for_host.stype, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
        // SAFETY: the chain is the caller's. Intel's driver takes the limits from this one only.
        let extensions = unsafe { Extensions::read(for_device.pNext) }?;
        let kind = Kind::Shared((device != 0).then(|| device_index(device)));
        *address = allocate(context, kind, size, alignment, &extensions)?;
        Ok(())
    })
}

pub unsafe extern "C" fn zeMemAllocHost(
    context: Handle,
    description: &ze_host_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    address: &mut usize,
) -> ze_result_t {
    call("zeMemAllocHost", || {
        check_type(description.stype, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
        // SAFETY: the chain is the caller's.
        let extensions = unsafe { Extensions::read(description.pNext) }?;
        *address = if let Some(pages) = &extensions.host_pages {
            extensions.check_size(size)?;
            let writable = description.flags & ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY == 0;
            map_pages(context, pages, writable)?
        } else {
            allocate(context, Kind::Host, size, alignment, &extensions)?
        };
        Ok(())
    })
}

pub extern "C" fn zeMemFree(context: Handle, address: usize) -> ze_result_t {
    call("zeMemFree", || {
        let mut state = state::lock();
        let block = state.blocks.remove(&address).filter(|block| block.context == context);
        let Some(block) = block else {
            violation!("{address:#x} is not the start of a live block of this context")
        };
        if block.users != 0 && !is_lost() {
            violation!("the block at {address:#x} is freed while unfinished work uses it");
        }
        if let Some(device) = block.device() {
            *state.used.entry(device).or_default() -= block.size;
        }
        if arena::contains(address) {
            ARENA.release(address, block.size);
        }
        Ok(())
    })
}

fn find(context: Handle, address: usize) -> Option<Block> {
    let mut state = state::lock();
    state.check_context(context);
    state.block_at(address).filter(|block| block.context == context).copied()
}

pub extern "C" fn zeMemGetAllocProperties(
    context: Handle,
    address: usize,
    properties: &mut ze_memory_allocation_properties_t,
    device: Option<&mut Handle>,
) -> ze_result_t {
    call("zeMemGetAllocProperties", || {
        check_type(properties.stype, ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
        let block = find(context, address);
        properties.type_ = match block.map(|block| block.kind) {
            None => ZE_MEMORY_TYPE_UNKNOWN,
            Some(Kind::Device(_)) => ZE_MEMORY_TYPE_DEVICE,
            Some(Kind::Shared(_)) => ZE_MEMORY_TYPE_SHARED,
            Some(Kind::Host) => ZE_MEMORY_TYPE_HOST,
            Some(Kind::Mapped { .. }) => ZE_MEMORY_TYPE_HOST_IMPORTED,
        };
        if let Some(block) = block {
            (properties.id, properties.pageSize) = (block.id as u64, PAGE as u64);
            if let Some(device) = device {
                *device = block.device().map_or(0, |index| FIRST_DEVICE + index);
            }
        }
        Ok(())
    })
}

pub extern "C" fn zeMemGetAddressRange(
    context: Handle,
    address: usize,
    start: Option<&mut usize>,
    size: Option<&mut usize>,
) -> ze_result_t {
    call("zeMemGetAddressRange", || {
        let block = find(context, address).ok_or(ZE_RESULT_ERROR_ADDRESS_NOT_FOUND)?;
        for (slot, value) in [(start, block.start), (size, block.size)] {
            if let Some(slot) = slot {
                *slot = value;
            }
        }
        Ok(())
    })
}
