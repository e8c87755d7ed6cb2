//! Keeps a loop of launches from overflowing the stack.
//!
//! MLIR puts a launch's arguments on the stack where the launch stands, and releases them only
//! when the function returns. Tens of thousands of launches in one loop then crash.

use anyhow::Result;

use super::program::{Edits, Op, Program};

pub fn release_arguments(program: &Program) -> Result<Edits> {
    let wrapped = |launch: Op| {
        let (line, number, location) = (launch.line, launch.number, launch.location());
        let lines = format!(
            "%stack{number} = llvm.intr.stacksave : !llvm.ptr {location}
             {line}
             llvm.intr.stackrestore %stack{number} : !llvm.ptr {location}"
        );
        (number, lines)
    };
    let ops = program.ops().into_iter();
    Ok(ops.filter(|op| op.name == "gpu.launch_func" && op.in_loop).map(wrapped).collect())
}
