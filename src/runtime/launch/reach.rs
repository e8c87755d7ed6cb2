//! Decides whether a device can use a pointer, and at which address.

use std::sync::Arc;

use crate::backend::{MemoryKind, Usm};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::runtime::memory::Block;
use crate::runtime::registration::{Backing, Mirror, Regions};

pub(super) enum Reach<'a> {
    Ours(Block),
    Mirrored(&'a Arc<Mirror>),
    /// Usable as it is.
    Other,
    /// Its registration is being changed; the launch starts again.
    Later,
}

/// What the pointers of the launch in progress lead to.
#[derive(Default)]
pub(super) struct Reached {
    pub mirrors: Vec<Arc<Mirror>>,
    /// With `MGPU_CHECK`: our blocks, each with the first argument that points into it.
    pub blocks: Vec<(usize, Block)>,
}

impl Reached {
    pub fn add_mirror(&mut self, mirror: &Arc<Mirror>) {
        if !self.mirrors.iter().any(|known| Arc::ptr_eq(known, mirror)) {
            self.mirrors.push(mirror.clone());
        }
    }

    pub fn add_block(&mut self, argument: usize, block: Block) {
        if !self.blocks.iter().any(|(_, known)| known.start == block.start) {
            self.blocks.push((argument, block));
        }
    }
}

/// How a registration lets kernels use `address`; `None` if there is none.
fn look_up(regions: &Regions, address: usize) -> Option<Reach<'_>> {
    // A pointer may stand just past its range's end, as that of an empty tail does.
    [address, address.wrapping_sub(1)].into_iter().find_map(|inside| {
        let region = regions.holding(inside)?;
        let is_member = || region.members.iter().any(|it| it.range.reach().contains(&inside));
        match &region.backing {
            Backing::Changing => Some(Reach::Later),
            Backing::Mirrored(mirror) => is_member().then_some(Reach::Mirrored(mirror)),
            Backing::Direct | Backing::Mapped { .. } => is_member().then_some(Reach::Other),
        }
    })
}

impl Runtime {
    /// Whether any pointer will do on `device`, so that launches need not look at them.
    #[inline]
    pub(super) fn reaches_everything(&self, device: usize) -> bool {
        self.devices.len() == 1 && self.device_info(device).system_memory && !self.settings.check
    }

    /// Another library's USM at `address`.
    pub(in crate::runtime) fn locate(&self, address: usize) -> Result<Option<Usm>> {
        if address == 0 {
            return Ok(None);
        }
        let found = self.platform.context().locate(address)?;
        self.memory.note_block_size(found.map_or(0, |usm| usm.bytes));
        Ok(found)
    }

    /// As [`look_up`], but USM is never redirected: it may lie right behind a mirrored range, or
    /// where one was freed without being unregistered.
    pub(super) fn registered<'a>(
        &self,
        regions: &'a Regions,
        address: usize,
    ) -> Result<Option<Reach<'a>>> {
        let found = look_up(regions, address);
        let is_usm = matches!(found, Some(Reach::Mirrored(_))) && self.locate(address)?.is_some();
        Ok(found.filter(|_| !is_usm))
    }

    /// `address` is not NULL.
    #[cold]
    pub(super) fn reach<'a>(
        &self,
        address: usize,
        device: usize,
        regions: Option<&'a Regions>,
    ) -> Result<Reach<'a>> {
        let blocks = &self.memory.blocks;
        if let Some(block) = blocks.find(address) {
            return self.reach_block(block, device);
        }
        if let Some(regions) = regions
            && let Some(reach) = self.registered(regions, address)?
        {
            return Ok(reach);
        }
        if self.reaches_everything(device) {
            return Ok(Reach::Other);
        }
        // The rest of a page that we have mapped looks like USM, but is not registered.
        let is_ours = regions
            .and_then(|regions| regions.holding(address))
            .is_some_and(|region| matches!(region.backing, Backing::Mapped { .. }));
        if !is_ours && let Some(usm) = self.locate(address)? {
            self.check_owner(usm.device, usm.kind, device, || format!("{address:#x}"))?;
            return Ok(Reach::Other);
        }
        if let Some(block) = blocks.find(address - 1).filter(|block| block.end() == address) {
            return self.reach_block(block, device);
        }
        let lenient = self.device_info(device).system_memory;
        if lenient && !self.settings.check {
            return Ok(Reach::Other);
        }
        let device = if lenient { "a GPU without system USM" } else { "the device" };
        Err(Error::new(
            format!("{address:#x} is unregistered host memory, which {device} cannot reach"),
            "register the memref with gpu.host_register, or allocate it with gpu.alloc",
        ))
    }

    fn reach_block(&self, block: Block, device: usize) -> Result<Reach<'static>> {
        if block.freed && !self.reaches_everything(device) {
            return Err(Error::new(
                format!("it points into {block}, which has been freed"),
                "move the gpu.dealloc behind the last launch that uses the memref",
            ));
        }
        let owner = Some(block.allocation.device);
        self.check_owner(owner, block.allocation.kind, device, || block.to_string())?;
        Ok(Reach::Ours(block))
    }

    fn check_owner(
        &self,
        owner: Option<usize>,
        kind: MemoryKind,
        device: usize,
        name: impl FnOnce() -> String,
    ) -> Result<()> {
        match owner {
            Some(owner)
                if owner != device
                    && !self.platform.context().reaches_peer(device, owner, kind) =>
            {
                Err(Error::new(
                    format!(
                        "{} belongs to device {owner}, which device {device} cannot reach",
                        name()
                    ),
                    "copy it to a block of the device that runs the kernel",
                ))
            }
            _ => Ok(()),
        }
    }
}
