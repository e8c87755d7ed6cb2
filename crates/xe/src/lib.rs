//! Intel's Xe built-ins for devices that lack them: a SPIR-V module in, a module out.
//!
//! A built-in arrives as a call to an imported function or as an instruction. Each use becomes a
//! call to a definition that is generated for its shape and for the types at that place, so no
//! library has to hold every variant and no pointer needs a cast to fit one.
//!
//! Every function here takes a module that `mgpu_spirv::Module::parse` has accepted.
#![forbid(unsafe_code)]

mod bfloat;
mod block_io;
mod builtin;
mod checks;
mod code;
mod conversions;
mod features;
mod link;
mod local_pointers;
mod matrix;
mod module;
mod names;
mod numbers;
mod value;

use std::fmt;

pub use checks::Fault;
pub use features::{Feature, Features};
use module::Module;

/// Why a module cannot be emulated or checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// What a module asks of a device.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    pub features: Features,
    /// The kernels that reach a built-in in which lanes cooperate, and the lanes that each needs.
    pub subgroups: Vec<(String, u32)>,
}

/// Costs little if the module uses none of the features.
pub fn needs(words: &[u32]) -> Result<Needs> {
    if !names::may_use_builtins(words) && !local_pointers::may_be_short(words) {
        return Ok(Needs::default());
    }
    let module = Module::read(words);
    let uses = builtin::uses(&module)?;
    let mut features: Features = uses.iter().map(|it| it.builtin.feature()).collect();
    if bfloat::is_declared(&module) {
        features = features.with(Feature::Bfloat16Type);
    }
    let kernels = link::subgroup_sizes(&module, &uses)?.into_iter();
    Ok(Needs { features, subgroups: kernels.map(|it| (it.name, it.lanes)).collect() })
}

/// The module with definitions of its own in place of `features`.
pub fn emulate(words: &[u32], features: Features) -> Result<Vec<u32>> {
    let mut module = Module::read(words);
    let mut uses = builtin::uses(&module)?;
    uses.retain(|it| features.contains(it.builtin.feature()));
    link::require_subgroups(&mut module, &uses)?;
    link::replace(&mut module, &uses)?;
    link::hoist_arrays(&mut module, &uses);
    if features.contains(Feature::Bfloat16Type) && bfloat::is_declared(&module) {
        let uses = bfloat::computations(&module)?;
        link::replace(&mut module, &uses)?;
        bfloat::store_as_integers(&mut module);
    }
    link::drop_declarations(&mut module, features);
    Ok(module.write())
}

/// The module with a test of the hardware's restrictions in front of each built-in.
///
/// The kernels in [`Needs::subgroups`] get one more parameter, a pointer to a `u64` in global
/// memory. They leave it alone unless a rule is broken; [`Fault::decode`] reads it.
pub fn add_checks(words: &[u32]) -> Result<Vec<u32>> {
    let mut module = Module::read(words);
    let mut uses = builtin::uses(&module)?;
    uses.retain(|it| it.builtin.lanes().is_some());
    link::require_subgroups(&mut module, &uses)?;
    checks::insert(&mut module, &uses)?;
    Ok(module.write())
}
