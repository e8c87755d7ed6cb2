//! Turns the program's argument values into the driver's.

use super::{Launcher, Obstacle};
use crate::backend::{Address, DeviceIndex};
use crate::error::{Error, Result};
use crate::runtime::address_space::Reach;
use crate::runtime::memory::Block;
use crate::runtime::programs::{Instance, Parameters, Slot};
use crate::runtime::registration::Pin;
use crate::runtime::schedule::Fence;

/// What a launch's pointers lead to, where that needs something done around the launch.
#[derive(Default)]
pub(super) struct Reached {
    pub pins: Vec<Pin>,
    /// The points at which its blocks are ready.
    pub ready_at: Fence,
    /// For the checker: our blocks, each with the first argument that points into it.
    pub blocks: Vec<(usize, Block)>,
    /// Memory that is neither ours nor registered.
    pub has_other: bool,
}

impl Launcher {
    /// Fills in the instance's arguments. `reached` stays empty if all pointers are known ones.
    ///
    /// # Safety
    /// `parameters` has a valid value, or NULL, for each parameter that is not a local pointer.
    #[inline(always)]
    pub(super) unsafe fn bind(
        &self,
        instance: &mut Instance,
        parameters: Parameters,
        device: DeviceIndex,
        reached: &mut Option<Reached>,
    ) -> Result<(), Obstacle> {
        let known = self.allocator.blocks.known_to(device);
        let Instance { slots, arguments, .. } = instance;
        for (index, (slot, argument)) in slots.iter_mut().zip(arguments).enumerate() {
            if matches!(slot, Slot::Local { .. } | Slot::UnusedPointer) {
                continue;
            }
            // SAFETY: the caller's promise.
            let value = unsafe { *parameters.values.add(index) };
            if value.is_null() {
                return Err(no_value(index).into());
            }
            argument.address = match slot {
                Slot::Pointer => {
                    // SAFETY: the value is a pointer.
                    let address = unsafe { value.cast::<Address>().read_unaligned() };
                    match known.contains(address) {
                        true => address.0,
                        false => self.bind_pointer(address, index, device, reached)?.0,
                    }
                }
                Slot::Value => value as usize,
                // SAFETY: the caller's promise.
                _ => unsafe { self.bind_unusual(slot, Address::of(value), device, reached) }?,
            };
        }
        Ok(())
    }

    /// # Safety
    /// `value` is the address of a value for `slot`.
    #[inline(never)]
    unsafe fn bind_unusual(
        &self,
        slot: &mut Slot,
        value: Address,
        device: DeviceIndex,
        reached: &mut Option<Reached>,
    ) -> Result<usize, Obstacle> {
        match slot {
            Slot::Padded { host_bytes, buffer } => {
                // SAFETY: the value has `host_bytes`, and the buffer more.
                unsafe { buffer.as_mut_ptr().copy_from(value.pointer(), *host_bytes) };
                Ok(buffer.as_ptr() as usize)
            }
            Slot::Opaque { value: bound } => {
                // SAFETY: the value has eight bytes.
                let address = unsafe { value.pointer::<Address>().read_unaligned() };
                *bound = match self.addresses.reach_if_registered(address, device)? {
                    Reach::Registered(pin) => reached.get_or_insert_default().hold(pin, address),
                    Reach::Unbacked => return Err(Obstacle::Unbacked(address)),
                    Reach::Block(_) | Reach::Other => address,
                };
                Ok(std::ptr::from_ref(bound) as usize)
            }
            _ => Ok(value.0),
        }
    }

    /// The address that the kernel is to be given for `address`.
    #[inline(never)]
    fn bind_pointer(
        &self,
        address: Address,
        index: usize,
        device: DeviceIndex,
        reached: &mut Option<Reached>,
    ) -> Result<Address, Obstacle> {
        if address == Address::NULL {
            return Ok(address);
        }
        let reach = self.addresses.reach(address, device);
        match reach.map_err(|error| error.context(format_args!("argument {index}")))? {
            Reach::Block(block) => match block.ready_at.and_then(|point| point.unless_reached()) {
                None if self.checker.is_none() => {
                    self.allocator.blocks.make_known(address, &block, device)
                }
                ready_at => {
                    let reached = reached.get_or_insert_default();
                    reached.ready_at.extend(ready_at);
                    let is_new = reached.blocks.iter().all(|(_, it)| it.start != block.start);
                    reached
                        .blocks
                        .extend((self.checker.is_some() && is_new).then_some((index, block)));
                }
            },
            Reach::Registered(pin) => {
                return Ok(reached.get_or_insert_default().hold(pin, address));
            }
            Reach::Unbacked => return Err(Obstacle::Unbacked(address)),
            Reach::Other => reached.get_or_insert_default().has_other = true,
        }
        Ok(address)
    }
}

impl Reached {
    fn hold(&mut self, pin: Pin, address: Address) -> Address {
        let translated = pin.translate(address);
        if !self.pins.iter().any(|held| held.key() == pin.key()) {
            self.pins.push(pin);
        }
        translated
    }
}

#[cold]
fn no_value(index: usize) -> Error {
    Error::new(
        format!("the address of argument {index} is NULL"),
        "each entry of the argument array points at a value, also when that value is a pointer",
    )
}
