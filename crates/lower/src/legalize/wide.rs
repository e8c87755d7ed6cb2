//! Holds each integer of 65 to 128 bits in two of 64, with zeros above it.
//!
//! `arith.mului_extended` and its like make these, and Intel's GPU compiler has none.

use anyhow::Result;
use mlir_tree::{Aliases, Builder, Op, Type, Value, Values};

use super::low::{Low, mask};
use super::parts::Parts;
use crate::emit::{Emit, Is};

/// The low half, then the high one.
type Pair = [Value; 2];

pub fn split(function: &mut Op, values: &mut Values, _: &Aliases) -> Result<()> {
    Parts::rewrite(function, values, |of| wide_bits(of).map(|_| vec!["i64".into(); 2]), rule)
}

fn wide_bits(of: &Type) -> Option<u32> {
    of.integer_bits().filter(|bits| (65..=128).contains(bits))
}

/// An integer of any width as 128 bits.
fn get(parts: &mut Parts, b: &mut Builder, value: Value, is_signed: bool) -> Pair {
    let spare = wide_bits(&b.values[value]).map_or(0, |bits| 128 - bits);
    match (&parts.of(b.values, value)[..], is_signed) {
        (&[low, high], false) => [low, high],
        (&[low, high], true) => {
            let high = b.with("shl", high, spare);
            [low, b.with("ashr", high, spare)]
        }
        (_, false) => [b.fit(value, "i64"), b.integer(0, "i64")],
        (_, true) => {
            let low = b.fit_signed(value, "i64");
            [low, b.with("ashr", low, 63)]
        }
    }
}

fn rule(parts: &mut Parts, op: &Op, b: &mut Builder) -> Option<Vec<Value>> {
    let types = b.values.types_of(&[&op.results[..], &op.operands].concat());
    let bits = types.iter().find_map(wide_bits)?;
    let (name, half) = (op.name.strip_prefix("llvm.")?, Type::integer(64));
    let predicate = op.integer("predicate").unwrap_or_default();
    let is_signed =
        matches!(name, "sdiv" | "srem" | "ashr" | "sext" | "sitofp") || matches!(predicate, 2..=5);
    let mut operand = |b: &mut Builder, at: usize| get(parts, b, op.operands[at], is_signed);
    let [low, high] = match name {
        "mlir.constant" | "extractelement" | "extractvalue" => {
            let literal = b.again(op, &op.operands, &types[0]);
            [literal, b.with("lshr", literal, 64)].map(|it| b.fit(it, &half))
        }
        "load" => [0, 1].map(|at| {
            let address = b.advance(op.operands[0], &half, &[at]);
            b.op("llvm.load", &[address]).result(&half)
        }),
        "store" => {
            for (at, value) in operand(b, 0).into_iter().enumerate() {
                let address = b.advance(op.operands[1], &half, &[at]);
                b.op("llvm.store", &[value, address]).finish();
            }
            return Some(Vec::new());
        }
        "icmp" => {
            let (x, y) = (operand(b, 0), operand(b, 1));
            let mut on_low = op.clone();
            // Each unsigned predicate is four after its signed twin.
            on_low.set("predicate", (predicate + if is_signed { 4 } else { 0 }).to_string());
            let (by_low, by_high) =
                (b.again(&on_low, &[x[0], y[0]], "i1"), b.again(op, &[x[1], y[1]], "i1"));
            let is_tie = b.test(x[1], Is::Equal, y[1]);
            return Some(vec![b.choose(is_tie, by_low, by_high)]);
        }
        "zext" | "sext" | "trunc" => operand(b, 0),
        "sitofp" | "uitofp" => {
            let x = operand(b, 0);
            return Some(vec![to_float(b, x, is_signed, &types[0])?]);
        }
        "fptosi" | "fptoui" => of_float(b, op.operands[0])?,
        "intr.ctpop" | "intr.ctlz" | "intr.cttz" => {
            let x = operand(b, 0);
            [count(b, op, x, bits), b.integer(0, &half)]
        }
        "and" | "or" | "xor" | "add" | "sub" | "mul" | "shl" | "lshr" | "ashr" | "udiv"
        | "urem" | "sdiv" | "srem" => {
            let (x, y) = (operand(b, 0), operand(b, 1));
            binary(b, name, x, y, bits)
        }
        _ => return None,
    };
    Some(match wide_bits(&types[0]) {
        Some(bits) => vec![low, b.with("and", high, mask(bits - 64))],
        None => vec![b.fit(low, &types[0])],
    })
}

fn binary(b: &mut Builder, name: &str, x: Pair, y: Pair, bits: u32) -> Pair {
    match name {
        "add" | "sub" => {
            let [low, high] = [0, 1].map(|at| b.two(name, x[at], y[at]));
            let wrapped = b.test(low, if name == "add" { Is::Below } else { Is::Above }, x[0]);
            let carry = b.fit(wrapped, "i64");
            [low, b.two(name, high, carry)]
        }
        "mul" => {
            let terms =
                [high_product(b, x[0], y[0]), b.two("mul", x[0], y[1]), b.two("mul", x[1], y[0])];
            [b.two("mul", x[0], y[0]), sum(b, &terms)]
        }
        "shl" | "lshr" | "ashr" => shift(b, name, x, y[0]),
        "udiv" => divide(b, x, y, bits)[0],
        "urem" => divide(b, x, y, bits)[1],
        "sdiv" | "srem" => {
            let signs = [x, y].map(|it| b.test_with(it[1], Is::Less, 0));
            let sizes = [negate_if(b, signs[0], x), negate_if(b, signs[1], y)];
            let [quotient, remainder] = divide(b, sizes[0], sizes[1], bits);
            let differ = b.two("xor", signs[0], signs[1]);
            if name == "sdiv" {
                negate_if(b, differ, quotient)
            } else {
                negate_if(b, signs[0], remainder)
            }
        }
        _ => [0, 1].map(|at| b.two(name, x[at], y[at])),
    }
}

fn sum(b: &mut Builder, terms: &[Value]) -> Value {
    terms[1..].iter().fold(terms[0], |total, &term| b.two("add", total, term))
}

fn choose(b: &mut Builder, condition: Value, yes: Pair, no: Pair) -> Pair {
    [0, 1].map(|at| b.choose(condition, yes[at], no[at]))
}

fn negate_if(b: &mut Builder, condition: Value, x: Pair) -> Pair {
    let zero = b.integer(0, "i64");
    let negated = binary(b, "sub", [zero; 2], x, 128);
    choose(b, condition, negated, x)
}

/// The high half of a product, by halves of 32 bits.
fn high_product(b: &mut Builder, x: Value, y: Value) -> Value {
    let halves =
        |b: &mut Builder, value| [b.with("and", value, mask(32)), b.with("lshr", value, 32)];
    let (x, y) = (halves(b, x), halves(b, y));
    let [lowest, left, right] = [(0, 0), (0, 1), (1, 0)].map(|(i, j)| {
        let product = b.two("mul", x[i], y[j]);
        halves(b, product)
    });
    let middle = sum(b, &[lowest[1], left[0], right[0]]);
    let terms = [b.two("mul", x[1], y[1]), left[1], right[1], b.with("lshr", middle, 32)];
    sum(b, &terms)
}

fn shift(b: &mut Builder, name: &str, x: Pair, distance: Value) -> Pair {
    let is_left = name == "shl";
    // Bits move from the source half into the other.
    let (source, other, along, back) =
        if is_left { (x[0], x[1], "shl", "lshr") } else { (x[1], x[0], "lshr", "shl") };
    let within = b.with("and", distance, 63);
    let (moved, rest) = (b.two(name, source, within), b.two(along, other, within));
    // In two steps, since a shift by 64 is undefined.
    let (crossing, remaining) = (b.with(back, source, 1), b.with("xor", within, 63));
    let crossing = b.two(back, crossing, remaining);
    let joined = b.two("or", rest, crossing);
    let fill = if name == "ashr" { b.with("ashr", source, 63) } else { b.integer(0, "i64") };
    let is_near = b.test_with(distance, Is::Below, 64);
    let [source, other] = choose(b, is_near, [moved, joined], [fill, moved]);
    if is_left { [source, other] } else { [other, source] }
}

/// The quotient and the remainder, one bit a round.
fn divide(b: &mut Builder, x: Pair, y: Pair, bits: u32) -> [Pair; 2] {
    let range = [0, bits, 1].map(|it| b.integer(it, "i64"));
    let [zero, _, one] = range;
    let spare = b.integer(128 - bits, "i64");
    let x = shift(b, "shl", x, spare);
    let end = b.repeat(range, &[x[0], x[1], zero, zero], |b, _, state| {
        let (digits, rest) = ([state[0], state[1]], [state[2], state[3]]);
        let (next, overflows) = (b.with("lshr", digits[1], 63), b.test_with(rest[1], Is::Less, 0));
        let [digits, rest] = [digits, rest].map(|it| shift(b, "shl", it, one));
        let rest = [b.two("or", rest[0], next), rest[1]];
        let [by_low, by_high] = [0, 1].map(|at| b.test(rest[at], Is::NotBelow, y[at]));
        let is_tie = b.test(rest[1], Is::Equal, y[1]);
        let fits = b.choose(is_tie, by_low, by_high);
        let fits = b.two("or", fits, overflows);
        let (reduced, digit) = (binary(b, "sub", rest, y, 128), b.fit(fits, "i64"));
        [[b.two("or", digits[0], digit), digits[1]], choose(b, fits, reduced, rest)].concat()
    });
    [[end[0], end[1]], [end[2], end[3]]]
}

fn count(b: &mut Builder, op: &Op, x: Pair, bits: u32) -> Value {
    let mut defined = op.clone();
    if op.has("is_zero_poison") {
        defined.set("is_zero_poison", "false");
    }
    let [low, high] = x.map(|half| b.again(&defined, &[half], "i64"));
    let both = b.two("add", low, high);
    match &*op.name {
        "llvm.intr.ctlz" => {
            let is_empty = b.test_with(x[1], Is::Equal, 0);
            let zeros = b.choose(is_empty, both, high);
            b.with("sub", zeros, 128 - bits)
        }
        "llvm.intr.cttz" => {
            let is_empty = b.test_with(x[0], Is::Equal, 0);
            let (zeros, all) = (b.choose(is_empty, both, low), b.integer(bits, "i64"));
            let is_zero = b.test(zeros, Is::Above, all);
            b.choose(is_zero, all, zeros)
        }
        _ => both,
    }
}

/// The float types, with the digits after the point and the bias of each.
fn float_format(of: &Type) -> Option<(u32, u32)> {
    match of.text() {
        "f16" => Some((10, 15)),
        "f32" => Some((23, 127)),
        "f64" => Some((52, 1023)),
        _ => None,
    }
}

/// Converts the top 64 bits, made odd if any below them is set, so that it rounds once.
fn to_float(b: &mut Builder, x: Pair, is_signed: bool, to: &Type) -> Option<Value> {
    let wide = if to == "f16" { "f32".into() } else { to.clone() };
    let (digits, bias) = float_format(&wide)?;
    let is_negative = if is_signed { b.test_with(x[1], Is::Less, 0) } else { b.integer(0, "i1") };
    let size = negate_if(b, is_negative, x);
    let zeros = b.op("llvm.intr.ctlz", &size[1..]).with("is_zero_poison", "false").result("i64");
    let [rest, top] = shift(b, "shl", size, zeros);
    let is_inexact = b.test_with(rest, Is::Different, 0);
    let sticky = b.fit(is_inexact, "i64");
    let top = b.two("or", top, sticky);
    let float = b.cast("llvm.uitofp", top, &wide);
    let most = b.integer(64 + bias, "i64");
    let exponent = b.two("sub", most, zeros);
    let sign = b.fit(is_negative, "i64");
    let parts = [b.with("shl", exponent, digits), b.with("shl", sign, wide.bits()? - 1)];
    let scale = sum(b, &parts);
    let scale = b.fit(scale, Type::integer(wide.bits()?));
    let scale = b.cast("llvm.bitcast", scale, &wide);
    let product = b.two("fmul", float, scale);
    Some(b.cast("llvm.fptrunc", product, to))
}

/// Shifts the digits into place. A float that does not fit gives anything, as it may.
fn of_float(b: &mut Builder, float: Value) -> Option<Pair> {
    let of = b.type_of(float);
    let ((digits, bias), bits) = (float_format(&of)?, of.bits()?);
    let word = b.cast("llvm.bitcast", float, Type::integer(bits));
    let is_negative = b.test_with(word, Is::Less, 0);
    let word = b.fit(word, "i64");
    let fraction = b.with("and", word, mask(digits));
    let significand = b.with("or", fraction, 1u64 << digits);
    let exponent = b.with("lshr", word, digits);
    let exponent = b.with("and", exponent, mask(bits - 1 - digits));
    let (top, zero) = (b.with("shl", significand, 63 - digits), b.integer(0, "i64"));
    let largest = b.integer(bias + 127, "i64");
    let distance = b.two("sub", largest, exponent);
    let size = shift(b, "lshr", [zero, top], distance);
    let is_fraction = b.test_with(exponent, Is::Below, bias);
    let size = choose(b, is_fraction, [zero; 2], size);
    Some(negate_if(b, is_negative, size))
}
