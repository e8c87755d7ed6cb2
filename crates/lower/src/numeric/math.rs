//! The `math` dialect, through OpenCL's built-ins in kernels and C's library on the host.
//!
//! `convert-math-to-llvm` lacks several functions, and expands `expm1` and `log1p` in a way that
//! loses every digit of a tiny argument.

use anyhow::{Ok, Result};
use mlir_tree::{Builder, Module, Op, Type, Value};

use crate::emit::{Emit, FloatIs, Is};
use crate::library::{Library, rewrite_device, rewrite_host, suffix};
use crate::views::callee;

const POWER: &str = include_str!("../../library/power.mlir");

/// Functions that have one name in the dialect, in C and in OpenCL, and that LLVM handles well on
/// the host.
const STOCK_ON_HOST: &str =
    "ceil copysign cos exp exp2 floor fma log log10 log2 round rsqrt sin sqrt";
/// Those that the host calls too.
const CALLED_ON_HOST: &str =
    "acos acosh asin asinh atan atan2 atanh cbrt cosh erf erfc expm1 log1p sinh tan tanh trunc";
/// Functions of NVIDIA's libdevice, beyond those, that OpenCL has under the same name.
const ALSO_IN_LIBDEVICE: &str = "cospi exp10 fabs fdim fmax fmin fmod hypot ilogb ldexp lgamma logb nextafter pow remainder rint sinpi tgamma";

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

pub fn lower(module: &mut Module) -> Result<()> {
    rewrite_device(module, |op: &Op, b: &mut Builder, library: &mut Library| {
        let function = match (&*op.name, op.name.strip_prefix("math.")) {
            ("arith.remf", _) => "fmod",
            ("math.powf", _) => "pow",
            ("math.roundeven", _) => "rint",
            (_, Some(name)) if is_in(STOCK_ON_HOST, name) || is_in(CALLED_ON_HOST, name) => name,
            ("math.sincos", _) => {
                for (name, &result) in ["sin", "cos"].into_iter().zip(&op.results) {
                    let value =
                        call(b, library, &op.operands, result, |types| builtin(name, types));
                    b.values.replace(result, value);
                }
                return Ok(true);
            }
            ("func.call" | "llvm.call", _) => return Ok(libdevice(op, b, library, builtin)),
            _ => return expand(op, b, library),
        };
        let value = call(b, library, &op.operands, op.results[0], |types| builtin(function, types));
        Ok(b.answer(op, value))
    })?;
    lower_on_host(module)
}

pub fn lower_on_host(module: &mut Module) -> Result<()> {
    rewrite_host(module, |op: &Op, b: &mut Builder, library: &mut Library| {
        let name = op.name.strip_prefix("math.").unwrap_or_default();
        if !is_in(CALLED_ON_HOST, name)
            || b.values[op.results[0]].scalar().float_bits().is_none_or(|bits| bits > 64)
        {
            return Ok(libdevice(op, b, library, in_c) || expand(op, b, library)?);
        }
        let value = call(b, library, &op.operands, op.results[0], |types| in_c(name, types));
        Ok(b.answer(op, value))
    })
}

fn in_c(name: &str, types: &[Type]) -> String {
    format!("{name}{}", if types[0] == "f32" { "f" } else { "" })
}

/// The name that OpenCL C gives to one overload.
fn builtin(name: &str, types: &[Type]) -> String {
    let letter = |of: &Type| match of.text() {
        "f32" => 'f',
        "f64" => 'd',
        _ => 'i',
    };
    format!("_Z{}{name}{}", name.len(), types.iter().map(letter).collect::<String>())
}

/// Calls a function for each lane. Floats narrower than f32 are computed as f32.
fn call(
    b: &mut Builder,
    library: &mut Library,
    operands: &[Value],
    result: Value,
    name: impl Fn(&[Type]) -> String,
) -> Value {
    let computed =
        |of: Type| if of.float_bits().is_some_and(|bits| bits < 32) { "f32".into() } else { of };
    let whole = b.type_of(result);
    b.per_lane(operands, &whole, |b, lane| {
        let arguments: Vec<Value> =
            lane.iter().map(|&it| b.cast("arith.extf", it, computed(b.type_of(it)))).collect();
        let name = name(&b.values.types_of(&arguments));
        let value = library.call_external(b, &name, &arguments, &[computed(whole.scalar())])[0];
        b.cast("arith.truncf", value, whole.scalar())
    })
}

/// Replaces a call of `__nv_expf`, `__nv_fast_logf`, `__nv_popc` and their like.
fn libdevice(
    op: &Op,
    b: &mut Builder,
    library: &mut Library,
    spell: fn(&str, &[Type]) -> String,
) -> bool {
    let Some(symbol) = callee(op).filter(|_| op.results.len() == 1 && !op.operands.is_empty())
    else {
        return false;
    };
    let Some(name) = symbol.strip_prefix("__nv_") else {
        return false;
    };
    let name = name.strip_prefix("fast_").unwrap_or(name);
    let name = if b.values[op.operands[0]] == "f32" {
        name.strip_suffix('f').unwrap_or(name)
    } else {
        name
    };
    let (x, result) = (op.operands[0], b.type_of(op.results[0]));
    let value = match name {
        "rsqrt" => {
            let root = call(b, library, &op.operands, op.results[0], |types| spell("sqrt", types));
            let one = b.constant("1.0", result);
            b.apply("arith.divf", &[one, root])
        }
        "fdivide" => b.apply("arith.divf", &op.operands),
        "saturate" => {
            let above = b.apply_with("arith.maxnumf", x, "0.0");
            b.apply_with("arith.minnumf", above, "1.0")
        }
        "powi" => float_power(b, library, x, op.operands[1]),
        "abs" | "llabs" => b.apply("math.absi", &[x]),
        "min" | "llmin" => b.apply("arith.minsi", &op.operands),
        "max" | "llmax" => b.apply("arith.maxsi", &op.operands),
        "umin" | "ullmin" => b.apply("arith.minui", &op.operands),
        "umax" | "ullmax" => b.apply("arith.maxui", &op.operands),
        "popc" | "popcll" | "clz" | "clzll" => {
            let count =
                b.apply(if name.starts_with('p') { "math.ctpop" } else { "math.ctlz" }, &[x]);
            b.resize(count, result)
        }
        "isnan" | "isnand" | "isinf" | "isinfd" | "finite" | "isfinited" => {
            let class = ["nan", "inf", "finite"].into_iter().find(|class| name.contains(class));
            let holds = classify(b, x, class.unwrap_or_default());
            b.resize(holds, result)
        }
        _ => {
            let name = if name == "nearbyint" { "rint" } else { name };
            if ![STOCK_ON_HOST, CALLED_ON_HOST, ALSO_IN_LIBDEVICE]
                .iter()
                .any(|list| is_in(list, name))
            {
                return false;
            }
            call(b, library, &op.operands, op.results[0], |types| spell(name, types))
        }
    };
    b.answer(op, value)
}

/// The ops that are written with others.
fn expand(op: &Op, b: &mut Builder, library: &mut Library) -> Result<bool> {
    let value = match &*op.name {
        "math.isnan" | "math.isinf" | "math.isfinite" | "math.isnormal" => {
            classify(b, op.operands[0], op.name.trim_start_matches("math.is"))
        }
        "arith.flush_denormals" => {
            let is_normal = classify(b, op.operands[0], "normal");
            let is_finite = classify(b, op.operands[0], "finite");
            let is_tiny = b.apply("arith.xori", &[is_normal, is_finite]);
            let zero = b.apply_with("arith.mulf", op.operands[0], "0.0");
            b.select(is_tiny, zero, op.operands[0])
        }
        "math.clampf" => {
            let below = extremum(b, "minimum", &[op.operands[0], op.operands[2]]);
            extremum(b, "maximum", &[below, op.operands[1]])
        }
        "math.fpowi" | "math.ipowi" => {
            if b.values[op.operands[1]].scalar().bits().is_none_or(|bits| bits > 64) {
                return Err(library.refuse(op, "an exponent has at most 64 bits"));
            }
            let power = if op.name == "math.fpowi" { float_power } else { integer_power };
            b.per_lane(&op.operands, &b.type_of(op.results[0]), |b, lane| {
                power(b, library, lane[0], lane[1])
            })
        }
        _ => return Ok(false),
    };
    Ok(b.answer(op, value))
}

fn classify(b: &mut Builder, value: Value, class: &str) -> Value {
    let of = b.type_of(value);
    let is_double = of.scalar() == "f64";
    let wide = if is_double { of.clone() } else { of.with_scalar("f32") };
    let value = b.cast("arith.extf", value, &wide);
    let size = b.apply("math.absf", &[value]);
    let infinity = b.constant(if is_double { "0x7FF0000000000000" } else { "0x7F800000" }, &wide);
    let is = match class {
        "nan" => FloatIs::Unordered,
        "inf" => FloatIs::Equal,
        _ => FloatIs::Less,
    };
    let holds = b.compare_floats(size, is, infinity);
    if class != "normal" {
        return holds;
    }
    let smallest =
        b.constant(format!("{:.17e}", super::formats::smallest_normal(&of.scalar())), &wide);
    let is_large = b.compare_floats(size, FloatIs::AtLeast, smallest);
    b.apply("arith.andi", &[holds, is_large])
}

/// `base` to the magnitude of `exponent`, and whether that is negative.
fn power(b: &mut Builder, library: &mut Library, base: Value, exponent: Value) -> (Value, Value) {
    let of = b.type_of(base);
    let (one, kind) = if of.float_bits().is_some() { ("1.0", "f") } else { ("1", "i") };
    let name = format!("mgpu_power_{}", suffix(&of));
    library.instantiate(POWER, &name, &[("T", &of), ("ONE", &one), ("KIND", &kind)]);
    let extend = if b.values[exponent] == "index" { "arith.index_cast" } else { "arith.extsi" };
    let exponent = b.cast(extend, exponent, "i64");
    let count = b.apply("math.absi", &[exponent]);
    (b.call(&name, &[base, count], &[of])[0], b.compare_with(exponent, Is::Less, 0))
}

fn float_power(b: &mut Builder, library: &mut Library, base: Value, exponent: Value) -> Value {
    let of = b.type_of(base);
    let base = if of == "f64" { base } else { b.cast("arith.extf", base, "f32") };
    let (product, is_negative) = power(b, library, base, exponent);
    let one = b.constant("1.0", b.type_of(base));
    let inverse = b.apply("arith.divf", &[one, product]);
    let value = b.select(is_negative, inverse, product);
    b.cast("arith.truncf", value, of)
}

/// A negative power rounds to zero, unless the base is 1 or -1.
fn integer_power(b: &mut Builder, library: &mut Library, base: Value, exponent: Value) -> Value {
    let (product, is_negative) = power(b, library, base, exponent);
    let size = b.apply("math.absi", &[base]);
    let is_large = b.compare_with(size, Is::Different, 1);
    let vanishes = b.apply("arith.andi", &[is_negative, is_large]);
    let zero = b.constant(0, b.type_of(base));
    b.select(vanishes, zero, product)
}

/// Keeps `arith.maximumf` and `arith.minimumf` from `arith-expand`, which takes -0 for +0.
pub fn keep_extrema(module: &mut Module) -> Result<()> {
    let rule = |op: &Op, b: &mut Builder, _: &mut Library| {
        let name = match &*op.name {
            "arith.maximumf" => "maximum",
            "arith.minimumf" => "minimum",
            _ => return Ok(false),
        };
        if b.values[op.results[0]].scalar().float_bits().is_none_or(|bits| bits > 64) {
            return Ok(false);
        }
        let value = extremum(b, name, &op.operands);
        Ok(b.answer(op, value))
    };
    rewrite_device(module, rule)?;
    rewrite_host(module, rule)
}

fn extremum(b: &mut Builder, name: &str, pair: &[Value]) -> Value {
    let whole = b.type_of(pair[0]);
    let computed = if whole.scalar() == "f64" { "f64" } else { "f32" };
    b.per_lane(pair, &whole, |b, lane| {
        let pair = [lane[0], lane[1]].map(|it| b.cast("arith.extf", it, computed));
        let value = b.apply(&format!("llvm.intr.{name}"), &pair);
        b.cast("arith.truncf", value, whole.scalar())
    })
}
