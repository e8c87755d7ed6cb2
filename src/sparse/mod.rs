//! The sparse library calls, as kernels of our own on the runtime's streams.
//!
//! The product kernels take CSR. Other formats and transposes are first sorted into it in scratch
//! memory, which keeps the kernels few and the results the same from run to run.

mod arguments;
mod check;
pub mod descriptors;
mod job;
mod kernels;
mod layout;
pub mod matrix;
pub mod products;
mod scatter;
pub mod spgemm;
pub mod two_of_four;
pub mod types;

pub use job::Job;
