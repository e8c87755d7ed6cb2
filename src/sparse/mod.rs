//! The sparse library calls, as kernels of our own on the runtime's streams.
//!
//! Only CSR has product kernels. Every other format and transpose is first sorted into CSR in
//! scratch memory, which keeps the kernels few and the results the same from run to run.

mod arguments;
mod check;
pub mod descriptors;
mod kernels;
mod layout;
pub mod matrix;
pub mod products;
mod queue;
pub mod spgemm;
pub mod two_of_four;
pub mod types;

pub use queue::Queue;
