//! The Rust API. It is a sibling of the C ABI on the same runtime, and not its client: compiled
//! programs leak streams and use destroyed ones, which owning types cannot express.

mod arguments;
mod buffer;
mod device;
mod module;
mod stream;

use crate::error::Result;
use crate::runtime::{Runtime, lifecycle};
pub use arguments::{Argument, Arguments, ByValue, Local, Scalar};
pub use buffer::{Buffer, View, ViewMut};
pub use device::Device;
pub use module::{Kernel, Module, Shape};
pub use stream::{Event, Stream};

#[inline(always)]
fn runtime() -> Result<&'static Runtime> {
    match lifecycle::plain_runtime() {
        Some(runtime) => Ok(runtime),
        None => lifecycle::check_open().and_then(|()| lifecycle::start()),
    }
}
