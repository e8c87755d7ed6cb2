//! The numbers that cross between the runtime and a driver, each with a type of its own.

use std::ffi::c_void;
use std::fmt;
use std::ops::{Add, Index, IndexMut, Sub};

/// A device's place in its platform.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceIndex(pub usize);

impl DeviceIndex {
    pub const FIRST: Self = Self(0);
}

impl fmt::Display for DeviceIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One value for each device of a platform.
pub struct PerDevice<T>(Box<[T]>);

impl<T> PerDevice<T> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn get(&self, device: DeviceIndex) -> Option<&T> {
        self.0.get(device.0)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> std::slice::IterMut<'_, T> {
        self.0.iter_mut()
    }

    pub fn position(&self, is_wanted: impl FnMut(&T) -> bool) -> Option<DeviceIndex> {
        self.0.iter().position(is_wanted).map(DeviceIndex)
    }
}

impl<T> FromIterator<T> for PerDevice<T> {
    fn from_iter<Values: IntoIterator<Item = T>>(values: Values) -> Self {
        Self(values.into_iter().collect())
    }
}

impl<T> Index<DeviceIndex> for PerDevice<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, device: DeviceIndex) -> &T {
        &self.0[device.0]
    }
}

impl<T> IndexMut<DeviceIndex> for PerDevice<T> {
    #[inline(always)]
    fn index_mut(&mut self, device: DeviceIndex) -> &mut T {
        &mut self.0[device.0]
    }
}

/// A place in any memory. It is no pointer, because the host cannot touch most of them.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Address(pub usize);

impl Address {
    pub const NULL: Self = Self(0);

    pub fn of<T>(pointer: *const T) -> Self {
        Self(pointer as usize)
    }

    #[inline(always)]
    pub fn pointer<T>(self) -> *mut T {
        self.0 as *mut T
    }

    /// For offsets that a program gave, which may be anything.
    pub fn plus(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes as usize))
    }
}

impl Add<usize> for Address {
    type Output = Self;

    fn add(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }
}

impl Sub<usize> for Address {
    type Output = Self;

    fn sub(self, bytes: usize) -> Self {
        Self(self.0 - bytes)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A back end's handle of a kernel, valid while its [`super::Kernel`] lives.
#[derive(Clone, Copy)]
pub struct RawKernel(pub *mut c_void);

// SAFETY: a handle is only a name. The traits say which uses of it must not race.
unsafe impl Send for RawKernel {}

/// A back end's handle of an event, valid while its [`super::Event`] lives.
#[derive(Clone, Copy)]
pub struct RawEvent(pub *mut c_void);
