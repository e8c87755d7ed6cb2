//! `gpu.printf` of any scalar, `vector.print`, and `cf.assert`.

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Builder, Module, Op, Type, Value};

use crate::emit::{Emit, Is};
use crate::library::{Library, rewrite_device};

/// The `interface` step replaces its calls with a store to a flag that the host checks.
pub const FAILED: &str = "mgpu_assertion_failed";

pub fn lower(module: &mut Module) -> Result<()> {
    rewrite_device(module, |op: &Op, b: &mut Builder, _: &mut Library| {
        Ok((op.name == "vector.print").then(|| print(op, b)).is_some())
    })?;
    rewrite_device(module, |op: &Op, b: &mut Builder, library: &mut Library| {
        match &*op.name {
            "cf.assert" => assert(op, b, library),
            "gpu.printf" => {
                let (format, arguments) =
                    promote(op, b).map_err(|reason| library.refuse(op, reason))?;
                let mut promoted = op.clone();
                promoted.set("format", Attribute::string(format));
                promoted.operands = arguments;
                b.push(promoted);
            }
            _ => return Ok(false),
        }
        Ok(true)
    })
}

/// As the host's runner library would print it, in one piece, so that threads do not mix.
fn print(op: &Op, b: &mut Builder) {
    let (mut format, mut scalars) = (String::new(), Vec::new());
    if let Some(text) = op.get("stringLiteral").and_then(Attribute::as_string) {
        format = text.replace('%', "%%");
    } else {
        if let Some(&value) = op.operands.first() {
            let of = b.type_of(value);
            let conversion = match of.scalar().text() {
                _ if of.scalar().float_bits().is_some() => "%g",
                name if name == "index" || name.starts_with('u') => "%u",
                _ => "%d",
            };
            let signless = of.scalar().integer_bits().map_or(of.scalar(), Type::integer);
            let value =
                b.cast("builtin.unrealized_conversion_cast", value, of.with_scalar(signless));
            b.per_lane(&[value], &b.type_of(value), |_, lane| {
                scalars.push(lane[0]);
                lane[0]
            });
            // A vector with no dimensions prints as one of one lane.
            let shape =
                of.as_vector().map(|it| if it.shape.is_empty() { vec![1] } else { it.shape });
            format = (shape.unwrap_or_default().iter().rev())
                .fold(conversion.into(), |item, &size| {
                    format!("( {} )", vec![item; size].join(", "))
                });
        }
        format += match op.get("punctuation").and_then(Attribute::as_case) {
            Some("no_punctuation") => "",
            Some("comma") => ", ",
            Some("open") => "( ",
            Some("close") => " )",
            _ => "\n",
        };
    }
    b.op("gpu.printf", &scalars).with("format", Attribute::string(format)).finish();
}

fn assert(op: &Op, b: &mut Builder, library: &mut Library) {
    let message = op.get("msg").and_then(Attribute::as_string).unwrap_or_default();
    let (place, function) = library.source_of(op);
    let [place, function, message] = [place, function, message].map(|it| it.replace('%', "%%"));
    // CUDA's wording, which tests match.
    let format = format!(
        "{place}: {function}: block: [%ld,%ld,%ld], thread: [%ld,%ld,%ld] Assertion `{message}` failed.\n"
    );
    let failed = b.compare_with(op.operands[0], Is::Equal, 0);
    b.when(failed, |b| {
        let ids = ["gpu.block_id", "gpu.thread_id"].map(|name| [0, 1, 2].map(|at| b.id(name, at)));
        b.op("gpu.printf", ids.as_flattened()).with("format", Attribute::string(format)).finish();
        library.call_external(b, FAILED, &[], &[]);
    });
}

/// The format and the arguments of a `gpu.printf`, with each argument of 32 or 64 bits, and each
/// conversion of its argument's length. OpenCL has no `%lld`, and drivers crash on a boolean.
pub fn promote(op: &Op, b: &mut Builder) -> Result<(Vec<u8>, Vec<Value>), String> {
    let old = op.get("format").and_then(Attribute::as_bytes).unwrap_or_default();
    let (mut format, mut arguments) = (Vec::new(), Vec::new());
    let mut operands = op.operands.iter().copied();
    let mut bytes = old.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        format.push(byte);
        if byte != b'%' {
            continue;
        }
        let mut take = |set: &[u8]| {
            Vec::from_iter(std::iter::from_fn(|| bytes.next_if(|it| set.contains(it))))
        };
        let (flags, length) = (take(b"-+ #.*0123456789"), take(b"hlLjzt"));
        format.extend(&flags);
        let conversion = bytes.next().ok_or("its format ends inside a conversion")?;
        if conversion == b'%' {
            format.push(conversion);
            continue;
        }
        if flags.contains(&b'*') {
            return Err("OpenCL's printf takes no width or precision from an argument".into());
        }
        let value =
            operands.next().ok_or("its format has more conversions than it has arguments")?;
        let of = b.type_of(value);
        let wants_float = b"aAeEfFgG".contains(&conversion);
        if of.bits().is_some_and(|bits| bits > 64)
            || (of.bits().is_some() && wants_float != of.float_bits().is_some())
        {
            return Err(format!("%{} cannot print a value of type {of}", char::from(conversion)));
        }
        let is_signed = b"di".contains(&conversion) && of != "i1";
        let extend = if is_signed { "arith.extsi" } else { "arith.extui" };
        arguments.push(
            match (of.integer_bits().or(of.bits().filter(|_| !wants_float)), of.float_bits()) {
                (Some(..=32), _) => {
                    format.extend(length.iter().filter(|&&it| it == b'h'));
                    b.cast(extend, value, "i32")
                }
                (Some(_), _) if conversion == b'c' => b.resize(value, "i32"),
                (Some(_), _) => {
                    format.push(b'l');
                    if of == "index" { value } else { b.cast(extend, value, "i64") }
                }
                (_, Some(..32)) => b.cast("arith.extf", value, "f32"),
                _ => value,
            },
        );
        format.push(conversion);
    }
    Result::Ok((format, arguments))
}
