//! SPIR-V modules: bytes in, facts out.
//!
//! Drivers crash on malformed modules, so every module passes through here first.
#![forbid(unsafe_code)]

mod alone;
mod attributions;
mod booleans;
mod format;
mod grammar;
mod index;
mod kernels;
mod labels;
mod layout;
mod leftovers;
mod length;
mod local_memory;
mod operands;
mod shared_labels;
mod stored_pointers;
mod subgroups;
#[cfg(test)]
mod tests;
mod types;
mod typing;
mod usage;
mod vectorizer;

use std::fmt;

use rspirv::spirv;

pub use attributions::Reach;
pub use format::{Format, identify};
pub use kernels::{Kernel, Parameter, ParameterKind};
pub use length::binary_length;
pub use subgroups::with_subgroup_size;

/// The largest module that is read. Up to it, time and memory are linear in the module's size.
pub const MAX_MODULE_BYTES: usize = 64 << 20;

/// Why a module was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn truncated(detail: impl fmt::Display) -> Self {
        Self(format!("the SPIR-V module is truncated: {detail}"))
    }

    fn damaged(detail: impl fmt::Display) -> Self {
        Self(format!("the SPIR-V module is damaged: {detail}"))
    }

    fn too_large() -> Self {
        Self(format!(
            "the SPIR-V module is larger than the limit of {} MiB",
            MAX_MODULE_BYTES >> 20
        ))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// A capability that a module declares, by its number in the specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Capability(pub u32);

impl fmt::Display for Capability {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match spirv::Capability::from_u32(self.0) {
            Some(known) => write!(formatter, "{known:?}"),
            None => write!(formatter, "{}", self.0),
        }
    }
}

/// A checked and repaired module.
#[derive(Debug)]
pub struct Module {
    words: Vec<u32>,
    kernels: Vec<Kernel>,
    capabilities: Vec<Capability>,
    dynamic_local: local_memory::DynamicVariables,
}

impl Module {
    /// Checks a binary module, which may be followed by one NUL, and repairs what LLVM got wrong.
    pub fn parse(bytes: &[u8]) -> Result<Module> {
        let words = grammar::decode(bytes)?;
        layout::check(&words)?;
        Module::of(leftovers::repair(labels::repair(words)?))
    }

    fn of(words: Vec<u32>) -> Result<Module> {
        let index = index::Index::build(&words)?;
        let types = types::Types::read(&index)?;
        operands::check(&index)?;
        typing::check(&index)?;
        if let Some(repaired) = booleans::repair(&index)? {
            return Module::of(repaired);
        }
        let kernels = kernels::read(&index, &types)?;
        let dynamic_local = local_memory::DynamicVariables::find(&index);
        let capabilities = index.capabilities;
        Ok(Module { words, kernels, capabilities, dynamic_local })
    }

    /// The module to hand to a driver.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// The entry points, in the module's order.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The declared capabilities, in ascending order.
    pub fn capabilities(&self) -> &[Capability] {
        &self.capabilities
    }

    /// Whether its kernels share a variable, and so must be built together.
    pub fn shares_variables(&self) -> Result<bool> {
        Ok(alone::shares_variables(&index::Index::build(&self.words)?))
    }

    /// The module with only the kernel at `position`.
    pub fn alone(&self, position: usize) -> Result<Module> {
        Module::of(alone::keep_only(&index::Index::build(&self.words)?, position))
    }

    /// The module without the forms that Intel's CPU driver miscompiles, if it has any.
    pub fn safe_to_vectorize(&self) -> Result<Option<Module>> {
        vectorizer::sidestep(&index::Index::build(&self.words)?)?.map(Module::of).transpose()
    }

    /// How far the kernel at `position` reaches through each parameter that points to workgroup
    /// memory, in a block of these sizes.
    pub fn local_reaches(&self, position: usize, block: [u64; 3]) -> Result<Vec<Reach>> {
        let index = index::Index::build(&self.words)?;
        let function = index.entry_function(position).unwrap_or_default();
        Ok(attributions::measure(&index, &types::Types::read(&index)?, function, block))
    }

    /// The module in which the kernel at `position` checks its accesses through such parameters,
    /// against a table that it takes last. `None` if that cannot be done.
    pub fn with_local_checks(&self, position: usize) -> Result<Option<Module>> {
        let index = index::Index::build(&self.words)?;
        let function = index.entry_function(position).unwrap_or_default();
        attributions::with_checks(&index, &types::Types::read(&index)?, function)
            .map(Module::of)
            .transpose()
    }

    /// The module with `bytes` of room behind `gpu.dynamic_shared_memory`.
    pub fn with_dynamic_local_memory(&self, bytes: u32) -> Result<Vec<u32>> {
        self.dynamic_local.grow(&self.words, bytes)
    }
}
