//! The exported `mgpu*` functions: decode the arguments, call the runtime, report errors.
//! `ffi/mgpu.h` declares them, with their contracts.

#![allow(non_snake_case, clippy::too_many_arguments)]

mod boundary;
mod guard;
mod launch;
mod memory;
mod modules;
mod registration;
mod sparse_descriptors;
mod sparse_products;
mod sparse_two_of_four;
mod streams;
mod tensor_maps;
