//! Handles are numbers that look like no valid pointer: a tag, a kind, and a payload.

use crate::backend::DeviceIndex;
use crate::error::Error;

const PAYLOAD_BITS: u32 = 52;
/// No x86-64 address starts with this byte.
const TAG: u64 = 0x6d;
const DEVICE_BITS: u32 = 6;
pub const MAX_DEVICES: usize = 1 << DEVICE_BITS;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Stream = 1,
    Event,
    Module,
    Function,
    DenseVector,
    DenseMatrix,
    SparseMatrix,
    SpGemm,
    TwoOfFour,
    BesideTwoOfFour,
    /// A stream over a queue of the host's.
    HostStream,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(u64);

/// What a caller says is a module's handle. The table of modules checks it at each use.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
pub struct ModuleHandle(pub Handle);

/// What a caller says is a kernel's handle. The table of modules checks it at each use.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
pub struct KernelHandle(pub Handle);

impl Handle {
    pub const NULL: Self = Self(0);

    #[inline]
    pub fn new(kind: Kind, payload: u64) -> Self {
        debug_assert!(payload >> PAYLOAD_BITS == 0);
        Self((TAG << 4 | kind as u64) << PAYLOAD_BITS | payload)
    }

    pub fn as_raw(self) -> *mut std::ffi::c_void {
        self.0 as _
    }

    /// The handle of the `serial`th stream or event of a device.
    #[inline]
    pub fn on_device(kind: Kind, device: DeviceIndex, serial: u64) -> Self {
        Self::new(kind, serial << DEVICE_BITS | device.0 as u64)
    }

    /// The payload, if the handle is of this kind.
    #[inline]
    pub fn payload(self, kind: Kind) -> Option<u64> {
        (self.0 >> PAYLOAD_BITS == TAG << 4 | kind as u64).then_some(self.0 & !(!0 << PAYLOAD_BITS))
    }

    /// Undoes [`Handle::on_device`].
    #[inline]
    pub fn device_and_serial(self, kind: Kind) -> Option<(DeviceIndex, u64)> {
        let payload = self.payload(kind)?;
        Some((DeviceIndex(payload as usize % MAX_DEVICES), payload >> DEVICE_BITS))
    }

    /// The error for a handle that we never gave out as a `what`.
    #[cold]
    pub fn invalid(self, what: &str) -> Error {
        Error::new(
            format!("{self:?} is not a valid {what} handle"),
            "pass a handle that this library returned, and check the order of the arguments",
        )
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl std::fmt::Debug for ModuleHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::fmt::Debug for KernelHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
