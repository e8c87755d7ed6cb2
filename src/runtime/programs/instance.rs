//! A driver's kernel, with the room to bind its arguments without allocating.

use std::ffi::c_void;

use foldhash::HashMap;

use super::{Variant, XeLaunch};
use crate::backend::{
    Address, Argument, ArgumentKind, DeviceInfo, Kernel, KernelLimits, RawKernel,
};
use crate::error::{Error, Result};
use crate::spirv::{self, ParameterKind};

/// Local buffers are multiples of this, which keeps any vector type aligned.
const LOCAL_GRAIN: u64 = 128;

/// The ABI's `params`: an address for each argument's value.
#[derive(Clone, Copy)]
pub struct Parameters {
    pub values: *const *const c_void,
    /// The cluster and cooperative launches give none.
    pub count: Option<usize>,
}

impl Parameters {
    pub fn of(values: &[*const c_void]) -> Self {
        Self { values: values.as_ptr(), count: Some(values.len()) }
    }
}

/// How one parameter gets its argument.
pub enum Slot {
    /// The driver reads the value where the program has it.
    Value,
    /// A vector of three, which the device takes as four.
    Padded {
        host_bytes: usize,
        buffer: Box<[u8]>,
    },
    Pointer,
    /// Bound as NULL, whatever the program passes.
    UnusedPointer,
    Local {
        used: bool,
    },
    /// Eight bytes for a native binary, which may or may not be a pointer.
    Opaque {
        value: Address,
    },
}

/// What the checks and the local sizes of an instance's last launch depended on.
#[derive(Clone, Copy)]
pub struct Configuration {
    pub group: [isize; 3],
    pub local_bytes: i32,
    pub count: Option<usize>,
    pub large_blocks: bool,
    /// No grid within these bounds needs a check.
    pub safe_grid: [usize; 3],
}

pub struct Instance {
    pub variant: Variant,
    pub kernel: Box<dyn Kernel>,
    pub raw: RawKernel,
    pub limits: KernelLimits,
    pub prints: bool,
    pub follows_stored_pointers: bool,
    /// Something has to be done around each launch, whatever its pointers.
    pub needs_attention: bool,
    pub xe: XeLaunch,
    pub slots: Box<[Slot]>,
    pub arguments: Box<[Argument]>,
    /// The parameters that the program must pass; local pointers after them are optional.
    required: usize,
    pub configuration: Option<Configuration>,
    /// How far the kernel reaches through each local pointer, for each block that it has had.
    reaches: HashMap<[isize; 3], Vec<spirv::Reach>>,
}

impl Instance {
    pub fn new(
        kernel: Box<dyn Kernel>,
        signature: Option<&spirv::Kernel>,
        variant: Variant,
        prints: bool,
        is_profiled: bool,
        xe: XeLaunch,
    ) -> Result<Self> {
        let follows_stored_pointers = follows_stored_pointers(signature);
        let mut limits = kernel.limits()?;
        let parameters: Vec<_> = match signature {
            Some(signature) => {
                limits.required_group = signature.required_block;
                limits.static_local_bytes =
                    signature.static_local_bytes + u64::from(variant.dynamic_local_bytes);
                signature.parameters.iter().map(declared).collect()
            }
            None => kernel.parameter_sizes()?.into_iter().map(native).collect(),
        };
        let is_passed = |(slot, _): &(Slot, _)| !matches!(slot, Slot::Local { .. });
        let required = parameters.iter().rposition(is_passed).map_or(0, |last| last + 1);
        let (slots, arguments): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
        Ok(Self {
            variant,
            raw: kernel.raw(),
            kernel,
            limits,
            prints,
            follows_stored_pointers,
            needs_attention: prints
                || follows_stored_pointers
                || is_profiled
                || xe.reports_faults
                || variant.checks_locals,
            xe,
            slots: slots.into(),
            arguments: arguments.into(),
            required,
            configuration: None,
            reaches: HashMap::default(),
        })
    }

    /// How many arguments the program has passed, if the kernel can take that many.
    #[inline]
    pub fn passed(&self, parameters: Parameters) -> Result<usize> {
        let count = parameters.count.unwrap_or(self.required);
        if !(self.required..=self.slots.len()).contains(&count) {
            return Err(self.wrong_count(count));
        }
        if parameters.values.is_null() && count > 0 {
            return Err(Error::new(
                "the argument array is NULL",
                "pass an address for each argument",
            ));
        }
        Ok(count)
    }

    #[cold]
    fn wrong_count(&self, count: usize) -> Error {
        let expected = match self.slots.len() {
            all if all == self.required => all.to_string(),
            all => format!("{} to {all}", self.required),
        };
        Error::new(
            format!(
                "wrong argument count: the kernel takes {expected}, and the launch passes {count}"
            ),
            "host and kernel must lower memrefs alike: kernels from convert-gpu-to-spirv take bare \
             pointers, and need gpu-to-llvm's use-bare-pointers-for-kernels option",
        )
    }

    /// Sizes the local pointers. Those that the program passes get `requested` bytes, if there are
    /// any; workgroup attributions, whose sizes are recorded nowhere, share `budget`.
    /// Returns all the local memory that the kernel then needs.
    pub fn size_locals(
        &mut self,
        passed: usize,
        requested: u64,
        budget: u64,
        device: &DeviceInfo,
    ) -> u64 {
        let used = |slot: &Slot| matches!(slot, Slot::Local { used: true });
        let takes_request = |index| requested > 0 && index < passed;
        let count = |wanted: bool| {
            let slots = self.slots.iter().enumerate();
            slots.filter(|&(index, slot)| used(slot) && takes_request(index) == wanted).count()
                as u64
        };
        let (requesting, sharing) = (count(true), count(false));
        let unused =
            self.slots.iter().filter(|it| matches!(it, Slot::Local { used: false })).count();
        let fixed =
            self.limits.static_local_bytes + requesting * requested + unused as u64 * LOCAL_GRAIN;
        let budget = budget.min(device.local_memory_bytes.saturating_sub(fixed));
        // With no dummy and no variable to take the request, it is meant for the last pointer.
        let last = self.slots.iter().rposition(used).filter(|_| requesting == 0);
        let left = device.local_memory_bytes.saturating_sub(fixed + requested);
        let share_of =
            |bytes: u64, ways: u64| (bytes / ways.max(1) / LOCAL_GRAIN).max(1) * LOCAL_GRAIN;
        let mut share = share_of(budget, sharing);
        if last.is_some() && requested > share {
            share = share.min(share_of(left, sharing - 1));
        }

        let mut total = self.limits.static_local_bytes;
        for (index, (slot, argument)) in self.slots.iter().zip(&mut self.arguments).enumerate() {
            let bytes = match slot {
                Slot::Local { used: false } => LOCAL_GRAIN,
                Slot::Local { .. } if takes_request(index) => requested,
                Slot::Local { .. } if last == Some(index) => requested.max(share),
                Slot::Local { .. } => share,
                _ => continue,
            };
            argument.bytes = bytes as usize;
            total += bytes;
        }
        total
    }

    /// Follows [`Instance::size_locals`], which gave `total`, and gives the new total. Attributions
    /// that the kernel is seen to overrun grow, if need be at the cost of the others' shares.
    pub fn fit_attributions(
        &mut self,
        first: usize,
        total: u64,
        (group, measure): ([isize; 3], impl FnOnce() -> Vec<spirv::Reach>),
        device: &DeviceInfo,
    ) -> u64 {
        let is_attribution =
            |&index: &usize| matches!(self.slots[index], Slot::Local { used: true });
        let attributions: Vec<usize> = (first..self.slots.len()).filter(is_attribution).collect();
        if attributions.is_empty() {
            return total;
        }
        let reaches = self.reaches.entry(group).or_insert_with(measure);
        let reach = |index: usize| reaches.get(index).copied().unwrap_or_default();
        let share = |index: usize| self.arguments[index].bytes as u64;
        if attributions.iter().all(|&index| reach(index).possible <= share(index)) {
            return total;
        }
        let others = total - attributions.iter().map(|&index| share(index)).sum::<u64>();
        let room = device.local_memory_bytes.saturating_sub(others);
        let needs = |bytes: fn(spirv::Reach) -> u64| -> Vec<u64> {
            let need = |&index: &usize| {
                bytes(reach(index)).clamp(1, u32::MAX.into()).next_multiple_of(LOCAL_GRAIN)
            };
            attributions.iter().map(need).collect()
        };
        let possible = Some(needs(|it| it.possible)).filter(|all| all.iter().sum::<u64>() <= room);
        let needs = possible.unwrap_or_else(|| needs(|it| it.certain));
        // A dry run misses accesses, so each also gets a part of what is left, up to a share.
        let spare = room.saturating_sub(needs.iter().sum()) / needs.len() as u64 / LOCAL_GRAIN
            * LOCAL_GRAIN;
        let mut total = others;
        for (index, need) in attributions.into_iter().zip(needs) {
            let argument = &mut self.arguments[index];
            argument.bytes += need as usize;
            argument.bytes = argument.bytes.min((need + spare) as usize);
            total += argument.bytes as u64;
        }
        total
    }
}

/// Of a native binary, which has no signature, we cannot tell.
pub fn follows_stored_pointers(signature: Option<&spirv::Kernel>) -> bool {
    signature.is_none_or(|signature| signature.follows_stored_pointers)
}

fn argument(kind: ArgumentKind, bytes: usize) -> Argument {
    Argument { kind, bytes, address: 0 }
}

fn local(used: bool) -> (Slot, Argument) {
    (Slot::Local { used }, argument(ArgumentKind::Local, 0))
}

fn declared(parameter: &spirv::Parameter) -> (Slot, Argument) {
    let value = |bytes: u32| argument(ArgumentKind::Value, bytes as usize);
    let pointer = argument(ArgumentKind::Pointer, size_of::<usize>());
    match parameter.kind {
        ParameterKind::Value { host_bytes, device_bytes } if host_bytes < device_bytes => {
            let buffer = vec![0; device_bytes as usize].into();
            (Slot::Padded { host_bytes: host_bytes as usize, buffer }, value(device_bytes))
        }
        ParameterKind::Value { device_bytes: bytes, .. } | ParameterKind::Aggregate { bytes } => {
            (Slot::Value, value(bytes))
        }
        ParameterKind::Pointer if parameter.used => (Slot::Pointer, pointer),
        // A kernel with an unsupported parameter has been refused by now.
        ParameterKind::Pointer | ParameterKind::Unsupported(_) => (Slot::UnusedPointer, pointer),
        ParameterKind::LocalPointer => local(parameter.used),
    }
}

fn native(bytes: u32) -> (Slot, Argument) {
    let value = argument(ArgumentKind::Value, bytes as usize);
    match bytes {
        0 => local(true),
        8 => (Slot::Opaque { value: Address::NULL }, value),
        _ => (Slot::Value, value),
    }
}
