//! A kernel's arguments, gathered without allocating.

use super::matrix::{Address, Compressed, Csr, Indices};
use super::types::{IndexType, Types, ValueType};

pub const MOST_ARGUMENTS: usize = 24;

/// Every argument has a 64-bit slot. A narrower parameter reads the low end of its slot, which on
/// x86-64 comes first.
#[derive(Clone, Copy, Default)]
pub struct Arguments {
    slots: [u64; MOST_ARGUMENTS],
    count: usize,
}

impl Arguments {
    pub fn with(self, argument: impl Argument) -> Self {
        argument.append_to(self)
    }

    pub fn slots(&self) -> &[u64] {
        &self.slots[..self.count]
    }
}

/// Lists arguments in the order of the kernel's parameters.
macro_rules! arguments {
    ($($argument:expr),*) => {
        $crate::sparse::arguments::Arguments::default()$(.with($argument))*
    };
}
pub(super) use arguments;

/// Something that stands for one or more parameters.
pub trait Argument {
    fn append_to(self, list: Arguments) -> Arguments;
}

impl Argument for u64 {
    fn append_to(self, mut list: Arguments) -> Arguments {
        list.slots[list.count] = self;
        list.count += 1;
        list
    }
}

impl Argument for Address {
    fn append_to(self, list: Arguments) -> Arguments {
        list.with(self.0 as u64)
    }
}

impl Argument for IndexType {
    fn append_to(self, list: Arguments) -> Arguments {
        list.with(self.bytes())
    }
}

impl Argument for ValueType {
    fn append_to(self, list: Arguments) -> Arguments {
        list.with(self as u64)
    }
}

impl Argument for Types {
    fn append_to(self, list: Arguments) -> Arguments {
        list.with(self.factors).with(self.result)
    }
}

impl Argument for Indices {
    fn append_to(self, list: Arguments) -> Arguments {
        list.with(self.address).with(self.kind)
    }
}

impl Argument for Compressed {
    fn append_to(self, list: Arguments) -> Arguments {
        list.with(self.positions).with(self.coordinates)
    }
}

/// The parameters of the kernels' `CSR` macro.
impl Argument for Csr {
    fn append_to(self, list: Arguments) -> Arguments {
        list.with(self.arrays).with(self.values)
    }
}

impl<A: Argument, B: Argument> Argument for (A, B) {
    fn append_to(self, list: Arguments) -> Arguments {
        list.with(self.0).with(self.1)
    }
}
