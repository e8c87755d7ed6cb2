//! Workgroup attributions, which reach us as pointer parameters with no size.

mod bounds;
mod numbers;
mod reach;

pub use bounds::with_checks;
pub use reach::{Reach, measure};
