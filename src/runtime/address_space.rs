//! Answers "what memory is this?", for launches, transfers and registration alike.

use super::checker::Checker;
use super::devices::Devices;
use super::host_pages::{is_readable, is_writable};
use super::memory::{Block, Blocks};
use super::probes::Probes;
use super::registration::{HostRange, Lookup, Pin, Registry};
use crate::backend::{Address, DeviceIndex, MemoryKind, Usm};
use crate::error::{Error, Result};

pub struct AddressSpace {
    devices: &'static Devices,
    blocks: &'static Blocks,
    registry: &'static Registry,
    checker: Option<&'static Checker>,
    probes: Probes,
}

enum Memory {
    /// Live or freed.
    Ours(Block),
    /// Another library's.
    Usm(Usm),
    /// Registered or not, and perhaps no memory at all.
    Host,
}

/// What a kernel's pointer leads to.
pub enum Reach {
    Block(Block),
    Registered(Pin),
    /// Registered, and the registry has to back it first.
    Unbacked,
    /// Usable as it is, and perhaps host memory.
    Other,
}

/// One side of a transfer.
#[derive(Clone, Copy)]
pub struct Place {
    pub address: Address,
    /// The device whose queues can reach it; `None` for host memory.
    pub device: Option<DeviceIndex>,
    pub block: Option<Block>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Source,
    Destination,
}

impl AddressSpace {
    pub fn new(
        devices: &'static Devices,
        blocks: &'static Blocks,
        registry: &'static Registry,
        checker: Option<&'static Checker>,
    ) -> Self {
        Self { devices, blocks, registry, checker, probes: Probes::default() }
    }

    /// USM comes before a registration: it may lie where one was freed without being undone.
    fn classify(&self, address: Address) -> Result<Memory> {
        if let Some(block) = self.blocks.find(address) {
            return Ok(Memory::Ours(block));
        }
        let foreign = || match address == Address::NULL || self.registry.maps(address) {
            true => Ok(None),
            false => self.devices.locate(address),
        };
        let found = match foreign()? {
            // It may be a mapping that another thread has only just made.
            Some(Usm { kind: MemoryKind::Host, .. }) => self.registry.while_still(foreign)?,
            found => found,
        };
        Ok(found.map_or(Memory::Host, Memory::Usm))
    }

    pub fn register(&self, range: HostRange) -> Result<()> {
        match self.classify(Address(range.start))? {
            Memory::Host => return self.registry.register(range),
            Memory::Ours(_) | Memory::Usm(_) => self.registry.register_usm(Address(range.start)),
        }
        Ok(())
    }

    /// Lets the host see what finished work has done, and not what it may not see.
    #[inline(always)]
    pub fn after_host_wait(&self) -> Result<()> {
        if let Some(checker) = self.checker {
            checker.after_host_wait();
        }
        self.registry.after_host_wait()
    }

    /// Decides whether a kernel on `device` may be given `address`, which is not NULL.
    pub fn reach(&self, address: Address, device: DeviceIndex) -> Result<Reach> {
        let info = self.devices.info(device);
        let is_lenient = info.system_memory && self.checker.is_none();
        match self.classify(address)? {
            Memory::Ours(block) => return self.reach_block(block, device),
            Memory::Usm(usm) => {
                self.check_owner(usm.device, usm.kind, device, &address)?;
                return Ok(Reach::Other);
            }
            Memory::Host => {}
        }
        match self.registry.look_up(address, device) {
            Lookup::Pinned(pin) => return Ok(Reach::Registered(pin)),
            Lookup::Unbacked => return Ok(Reach::Unbacked),
            Lookup::Unregistered => {}
        }
        if let Some(block) = self.blocks.find(address - 1).filter(|block| block.end() == address) {
            return self.reach_block(block, device);
        }
        let byte = || address.0..address.0.saturating_add(1);
        let is_read_only = || !is_writable(byte()) && is_readable(byte());
        let (what, whom) = if !info.system_memory {
            ("host", "the device")
        } else if info.quirks.faults_on_read_only_pages && is_read_only() {
            ("read-only host", "the device")
        } else if is_lenient {
            return Ok(Reach::Other);
        } else {
            ("host", "a GPU without system USM")
        };
        Err(Error::new(
            format!("{address} is unregistered {what} memory, which {whom} cannot reach"),
            "register the memref with gpu.host_register, or allocate it with gpu.alloc",
        ))
    }

    /// As [`AddressSpace::reach`], for eight bytes that may be no pointer at all.
    pub fn reach_if_registered(&self, value: Address, device: DeviceIndex) -> Result<Reach> {
        // An empty memref may be registered at NULL, and a zero must stay one.
        if value.0 <= 1 {
            return Ok(Reach::Other);
        }
        let found = match self.registry.look_up(value, device) {
            Lookup::Unregistered => return Ok(Reach::Other),
            Lookup::Unbacked => Reach::Unbacked,
            Lookup::Pinned(pin) => Reach::Registered(pin),
        };
        Ok(if matches!(self.classify(value)?, Memory::Host) { found } else { Reach::Other })
    }

    fn reach_block(&self, block: Block, device: DeviceIndex) -> Result<Reach> {
        if !block.freed {
            self.check_owner(Some(block.allocation.device), block.allocation.kind, device, &block)?;
            return Ok(Reach::Block(block));
        }
        // There the address is as good as any other.
        let is_alone = self.devices.all().len() == 1;
        if is_alone && self.devices.info(device).system_memory && self.checker.is_none() {
            return Ok(Reach::Other);
        }
        Err(Error::new(
            format!("it points into {block}, which has been freed"),
            "move the gpu.dealloc behind the last launch that uses the memref",
        ))
    }

    fn check_owner(
        &self,
        owner: Option<DeviceIndex>,
        kind: MemoryKind,
        device: DeviceIndex,
        name: &dyn std::fmt::Display,
    ) -> Result<()> {
        let Some(owner) = owner.filter(|&owner| owner != device) else { return Ok(()) };
        if self.devices.visit()?.context().reaches_peer(device, owner, kind) {
            return Ok(());
        }
        Err(Error::new(
            format!("{name} belongs to device {owner}, which device {device} cannot reach"),
            "copy it to a block of the device that runs the kernel",
        ))
    }

    /// Finds out where a transfer's range lies, and refuses one that is clearly wrong. USM that
    /// belongs to no device counts as that of `device`.
    pub fn place(
        &self,
        address: Address,
        bytes: usize,
        role: Role,
        device: DeviceIndex,
    ) -> Result<Place> {
        let refuse = |problem: String| {
            let role = if role == Role::Source { "source" } else { "destination" };
            Err(Error::new(
                format!("the {role}, {bytes} bytes at {address}, {problem}"),
                "check the memref's size, and that it is allocated at this point",
            ))
        };
        let (start, end) = (address.0, address.0.saturating_add(bytes));
        match self.classify(address)? {
            Memory::Ours(block) if block.freed => {
                refuse(format!("lies in {block}, which has been freed"))
            }
            Memory::Ours(block) if address < block.start => {
                refuse(format!("starts before {block}"))
            }
            Memory::Ours(block) if end > block.end().0 => {
                refuse(format!("runs past the end of {block}"))
            }
            Memory::Ours(block) => {
                Ok(Place { address, device: Some(block.allocation.device), block: Some(block) })
            }
            Memory::Usm(usm) if usm.kind != MemoryKind::Host => {
                match end > usm.base.0 + usm.bytes {
                    true => refuse("runs past the end of another library's allocation".to_owned()),
                    false => {
                        Ok(Place { address, device: usm.device.or(Some(device)), block: None })
                    }
                }
            }
            Memory::Usm(_) | Memory::Host => {
                let writing = role == Role::Destination;
                let ability = if writing { "writable" } else { "readable" };
                match end > start && self.probes.allow(start..end, writing) {
                    true => Ok(Place { address, device: None, block: None }),
                    false => refuse(format!("is neither device memory nor {ability} host memory")),
                }
            }
        }
    }
}
