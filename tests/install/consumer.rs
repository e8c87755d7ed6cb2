//! The main of a crate outside the checkout, which depends on the library without its tool.

use mgpu_oneapi::{Device, Error, Module, Shape};

fn main() -> Result<(), Error> {
    let stream = Device::preferred()?.stream();
    let kernel = Module::load(include_str!("scale.spvasm"))?.kernel("scale")?;
    let mut values = stream.upload(&[1i32, 2, 3, 4])?;
    // SAFETY: four work-items each use one of four elements.
    unsafe { stream.launch(&kernel, Shape::linear(2, 2), (&mut values, 3i32)) }?;
    assert_eq!(stream.download(&values)?, [3, 6, 9, 12]);
    Ok(())
}
