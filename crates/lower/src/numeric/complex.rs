//! `complex.sin` and `complex.cos`. The stock pass subtracts two exponentials for them, which loses
//! every digit of a tiny imaginary part.

use anyhow::{Ok, Result};
use mlir_tree::{Builder, Module, Op};

use crate::emit::Emit;
use crate::library::{Library, rewrite_device, rewrite_host};

pub fn expand_sines(module: &mut Module) -> Result<()> {
    let rule = |op: &Op, b: &mut Builder, _: &mut Library| Ok(expand(op, b).is_some());
    rewrite_device(module, rule)?;
    rewrite_host(module, rule)
}

/// f(x + iy) = f(x) cosh y + i f'(x) sinh y
fn expand(op: &Op, b: &mut Builder) -> Option<()> {
    if !matches!(&*op.name, "complex.sin" | "complex.cos") {
        return None;
    }
    let whole = b.type_of(op.results[0]);
    let part = whole.as_complex()?;
    let [x, y] = ["complex.re", "complex.im"].map(|it| b.op(it, &op.operands).result(&part));
    let [sin, cos] = ["math.sin", "math.cos"].map(|it| b.apply(it, &[x]));
    let (value, slope) =
        if op.name == "complex.sin" { (sin, cos) } else { (cos, b.apply("arith.negf", &[sin])) };
    let parts = [(value, "math.cosh"), (slope, "math.sinh")].map(|(factor, name)| {
        let growth = b.apply(name, &[y]);
        b.apply("arith.mulf", &[factor, growth])
    });
    let result = b.op("complex.create", &parts).result(whole);
    b.answer(op, result);
    Some(())
}
