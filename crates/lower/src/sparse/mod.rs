//! Mends what MLIR's sparsifier and its GPU code generator get wrong.

pub mod launches;
pub mod library;
pub mod races;
pub mod stored_values;
