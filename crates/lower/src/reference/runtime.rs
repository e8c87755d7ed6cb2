//! Does on the host, and at once, what the runtime would do on a stream.

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Builder, Module, Op, Type};

use crate::emit::{Emit, Layout};
use crate::kernel::{memory, printing};
use crate::library::{Library, rewrite_host};
use crate::views::{TOKEN, callee, retype};

pub fn replace(module: &mut Module) -> Result<()> {
    let mut formats = 0;
    rewrite_host(module, |op: &Op, b: &mut Builder, library: &mut Library| {
        let data: Vec<_> =
            op.operands.iter().copied().filter(|&it| b.values[it] != TOKEN).collect();
        let unranked = |library: &Library| library.refuse(op, "it needs a ranked memref");
        match &*op.name {
            "gpu.alloc" => {
                b.op("memref.alloc", &[])
                    .groups(&op.operand_groups()[1..])
                    .define(&op.results[..1]);
            }
            "gpu.dealloc" => b.op("memref.dealloc", &data).finish(),
            "gpu.memcpy" => memory::copy(b, data[1], data[0]).ok_or_else(|| unranked(library))?,
            "gpu.memset" => {
                let sizes = Layout::of(b, data[0]).ok_or_else(|| unranked(library))?.sizes;
                b.for_each_index(&sizes, &mut |b, at| {
                    b.op("memref.store", &[&[data[1], data[0]], at].concat()).finish()
                });
            }
            "gpu.printf" => {
                formats += 1;
                print(op, b, library, &format!("mgpu_format_{formats}"))?;
            }
            "gpu.wait" | "gpu.host_register" | "gpu.host_unregister" | "gpu.set_default_device" => {
            }
            _ if op.dialect() == "gpu"
                || callee(op)
                    .is_some_and(|it| it.starts_with("mgpu") && !it.starts_with("mgpu_")) =>
            {
                return Err(library.refuse(op, "only the runtime library can do this"));
            }
            _ => return Ok(false),
        }
        for token in op.results.iter().filter(|&&it| b.values[it] == TOKEN).collect::<Vec<_>>() {
            b.op("arith.constant", &[]).with("value", "true").define(&[*token]);
        }
        Ok(true)
    })?;
    // A token says only that all is done.
    retype(&mut module.root, &mut module.values, &|old| {
        Type::from(old.text().replace(TOKEN, "i1"))
    });
    Ok(())
}

fn print(op: &Op, b: &mut Builder, library: &mut Library, name: &str) -> Result<()> {
    let (mut format, values) =
        printing::promote(op, b).map_err(|reason| library.refuse(op, reason))?;
    format.push(0);
    library.add(Op::verbatim(
        name,
        &format!("llvm.mlir.global private constant @{name}({})", Attribute::string(format)),
    ));
    library.declare_c("printf");
    let mut arguments = vec![
        b.op("llvm.mlir.addressof", &[])
            .with("global_name", Attribute::symbol(&[name]))
            .result("!llvm.ptr"),
    ];
    arguments.extend(values.into_iter().map(|value| match b.type_of(value).text() {
        "f32" => b.cast("arith.extf", value, "f64"),
        "index" => b.resize(value, "i64"),
        _ => value,
    }));
    b.llvm_call("printf", &arguments)
        .with("var_callee_type", "!llvm.func<i32 (ptr, ...)>")
        .result("i32");
    Ok(())
}
