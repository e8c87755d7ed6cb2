//! Computes with bf16 and the 8-bit and smaller floats as f32, and rounds each result.
//!
//! An f32 has more than twice their digits, so a sum, product, quotient or root comes out as if it
//! had been rounded once. Afterwards those types are only stored, moved and reinterpreted.

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Builder, Module, Op, Type, Value};

use super::formats::Format;
use crate::emit::{Emit, FloatIs, Is};
use crate::library::{Library, rewrite_device, rewrite_host};

/// On the host too: LLVM's x86 back end may lose the sign bit of a bf16 that it has rounded.
pub fn emulate(module: &mut Module) -> Result<()> {
    let rule = |op: &Op, b: &mut Builder, _: &mut Library| Ok(rewrite(op, b, Format::of));
    rewrite_device(module, rule)?;
    rewrite_host(module, rule)
}

/// A reference keeps LLVM's own bf16, which checks ours, unless `copysign` would meet its fault.
pub fn emulate_in_reference(module: &mut Module) -> Result<()> {
    let takes_sign =
        |op: &Op| op.name == "math.copysign" && module.values[op.results[0]].scalar() == "bf16";
    let tiny = |of: &Type| Format::of(of).filter(|format| format.bits < 16);
    let lacking: Lacking = if module.ops().any(takes_sign) { Format::of } else { tiny };
    rewrite_host(module, |op: &Op, b: &mut Builder, _: &mut Library| Ok(rewrite(op, b, lacking)))
}

/// Gives the format of each type that must be emulated.
type Lacking = fn(&Type) -> Option<Format>;

fn computes(op: &Op) -> bool {
    match op.name.split_once('.') {
        Some(("arith", name)) => !matches!(name, "constant" | "select" | "bitcast"),
        Some(("vector", name)) => {
            matches!(
                name,
                "contract"
                    | "fma"
                    | "multi_reduction"
                    | "outerproduct"
                    | "print"
                    | "reduction"
                    | "scan"
            )
        }
        _ => op.dialect() == "math",
    }
}

fn rewrite(op: &Op, b: &mut Builder, lacking: Lacking) -> bool {
    let is_small = |b: &Builder, value: &Value| lacking(&b.values[*value].scalar()).is_some();
    if op.name == "vector.deinterleave" && is_small(b, &op.operands[0]) {
        return deinterleave_codes(op, b);
    }
    let mode = rounding_mode(op);
    if !computes(op)
        || (mode.is_none() && !op.operands.iter().chain(&op.results).any(|it| is_small(b, it)))
    {
        return false;
    }
    let operands: Vec<Value> = op.operands.iter().map(|&it| widen(b, it, lacking)).collect();
    let result = op.results.first().map(|&it| b.type_of(it));
    let value = match (&*op.name, result) {
        ("arith.extf" | "arith.truncf" | "arith.convertf", Some(to)) => {
            let nearest = convert(b, operands[0], &to, lacking);
            mode.map_or(nearest, |mode| redirect(b, operands[0], nearest, mode, lacking))
        }
        ("arith.sitofp" | "arith.uitofp", Some(to)) => {
            let odd = integer_to_odd(b, operands[0], op.name == "arith.sitofp");
            convert(b, odd, &to, lacking)
        }
        _ => {
            let mut wide = op.clone();
            wide.operands = operands;
            for result in &mut wide.results {
                if is_small(b, result) {
                    *result = b.values.add(b.values[*result].with_scalar("f32"));
                }
            }
            let results = wide.results.clone();
            b.push(wide);
            for (&old, new) in op.results.iter().zip(results).filter(|(old, new)| *old != new) {
                let rounded = convert(b, new, &b.type_of(old), lacking);
                b.values.replace(old, rounded);
            }
            return true;
        }
    };
    b.answer(op, value)
}

/// The stock lowering forgets to convert an 8-bit float's type.
fn deinterleave_codes(op: &Op, b: &mut Builder) -> bool {
    let (whole, half) = (b.type_of(op.operands[0]), b.type_of(op.results[0]));
    let Some(code) = whole.scalar().bits().map(Type::integer) else { return false };
    let codes = b.cast("arith.bitcast", op.operands[0], whole.with_scalar(&code));
    let halves = b.op("vector.deinterleave", &[codes]).results(&vec![half.with_scalar(code); 2]);
    for (&old, new) in op.results.iter().zip(halves) {
        let new = b.cast("arith.bitcast", new, &half);
        b.values.replace(old, new);
    }
    true
}

fn widen(b: &mut Builder, value: Value, lacking: Lacking) -> Value {
    let of = b.type_of(value);
    let Some(format) = lacking(&of.scalar()) else {
        return value;
    };
    let code = b.cast("arith.bitcast", value, of.with_scalar(Type::integer(format.bits)));
    let code = b.resize(code, of.with_scalar("i32"));
    format.decode(b, code)
}

/// A float of a type that is there, as the nearest of any type.
fn convert(b: &mut Builder, value: Value, to: &Type, lacking: Lacking) -> Value {
    let from = b.values[value].scalar().float_bits();
    let Some(format) = lacking(&to.scalar()) else {
        return b.cast(
            if from < to.scalar().float_bits() { "arith.extf" } else { "arith.truncf" },
            value,
            to,
        );
    };
    let single = if from > Some(32) {
        double_to_odd(b, value)
    } else {
        b.cast("arith.extf", value, to.with_scalar("f32"))
    };
    let code = format.encode(b, single);
    let code = b.resize(code, to.with_scalar(Type::integer(format.bits)));
    b.cast("arith.bitcast", code, to)
}

/// The f32 towards zero, made odd if it is inexact. Rounding that again is as good as rounding once.
fn double_to_odd(b: &mut Builder, value: Value) -> Value {
    let (doubles, singles) = (b.type_of(value), b.values[value].with_scalar("f32"));
    let words = singles.with_scalar("i32");
    let nearest = b.cast("arith.truncf", value, &singles);
    let back = b.cast("arith.extf", nearest, doubles);
    let [size, rounded] = [value, back].map(|it| b.apply("math.absf", &[it]));
    let [went_up, inexact] = [FloatIs::Greater, FloatIs::Different].map(|is| {
        let holds = b.compare_floats(rounded, is, size);
        b.resize(holds, &words)
    });
    let word = b.cast("arith.bitcast", nearest, &words);
    let word = b.apply("arith.subi", &[word, went_up]);
    let word = b.apply("arith.ori", &[word, inexact]);
    b.cast("arith.bitcast", word, singles)
}

/// The same for an integer: the bits that an f32 cannot hold are folded into its last.
fn integer_to_odd(b: &mut Builder, value: Value, is_signed: bool) -> Value {
    const DIGITS: u32 = 24;
    let singles = b.values[value].with_scalar("f32");
    let bits = b.values[value].scalar().bits().unwrap_or_default();
    if bits <= DIGITS {
        return b.cast(if is_signed { "arith.sitofp" } else { "arith.uitofp" }, value, singles);
    }
    let size = if is_signed { b.apply("math.absi", &[value]) } else { value };
    let zeros = b.apply("math.ctlz", &[size]);
    let zeros = b.apply_with("arith.minui", zeros, bits - DIGITS);
    let most = b.constant((1u128 << (bits - DIGITS).min(127)) - 1, b.type_of(value));
    let lost = b.apply("arith.shrui", &[most, zeros]);
    let rest = b.apply("arith.andi", &[size, lost]);
    let carry = b.apply("arith.addi", &[rest, lost]);
    let sticky = b.apply("arith.ori", &[size, carry]);
    let kept = b.apply_with("arith.xori", lost, -1);
    let odd = b.apply("arith.andi", &[sticky, kept]);
    let float = b.cast("arith.uitofp", odd, singles);
    if !is_signed {
        return float;
    }
    let (is_negative, negated) =
        (b.compare_with(value, Is::Less, 0), b.apply("arith.negf", &[float]));
    b.select(is_negative, negated, float)
}

#[derive(Clone, Copy)]
enum Mode {
    NearestEven,
    Down,
    Up,
    TowardZero,
    NearestAway,
}

fn rounding_mode(op: &Op) -> Option<Mode> {
    let number = op
        .get("roundingmode")
        .filter(|_| op.name == "arith.truncf")
        .and_then(Attribute::as_integer)?;
    [Mode::NearestEven, Mode::Down, Mode::Up, Mode::TowardZero, Mode::NearestAway]
        .get(number as usize)
        .copied()
}

/// Moves `nearest` to its neighbour on the other side of `exact`, where `mode` asks for that.
fn redirect(b: &mut Builder, exact: Value, nearest: Value, mode: Mode, lacking: Lacking) -> Value {
    let (wide, narrow) = (b.type_of(exact), b.type_of(nearest));
    let codes = narrow.with_scalar(Type::integer(narrow.scalar().float_bits().unwrap_or_default()));
    let size_of = |b: &mut Builder, value: Value| {
        let value = widen(b, value, lacking);
        let value = convert(b, value, &wide, lacking);
        b.apply("math.absf", &[value])
    };
    let (size, rounded) = (size_of(b, exact), size_of(b, nearest));
    let code = b.cast("arith.bitcast", nearest, codes);
    let [smaller, larger] = ["arith.subi", "arith.addi"].map(|step| {
        let code = b.apply_with(step, code, 1);
        b.cast("arith.bitcast", code, &narrow)
    });
    let [grew, shrank] =
        [FloatIs::Greater, FloatIs::Less].map(|is| b.compare_floats(rounded, is, size));
    let (inward, outward) = (b.select(grew, smaller, nearest), b.select(shrank, larger, nearest));
    let zero = b.constant("0.0", &wide);
    let goes_out = match mode {
        Mode::NearestEven => return nearest,
        Mode::TowardZero => return inward,
        Mode::Down => b.compare_floats(exact, FloatIs::Less, zero),
        Mode::Up => b.compare_floats(exact, FloatIs::Greater, zero),
        Mode::NearestAway => {
            let beyond = size_of(b, outward);
            let gaps = [[beyond, size], [size, rounded]].map(|pair| b.apply("arith.subf", &pair));
            let is_tie = b.compare_floats(gaps[0], FloatIs::Equal, gaps[1]);
            return b.select(is_tie, outward, nearest);
        }
    };
    b.select(goes_out, outward, inward)
}
