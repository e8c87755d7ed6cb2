//! Writes out the intrinsics that the back end lacks or gets wrong, and drops mere hints.

use anyhow::{Ok, Result};
use mlir_tree::{Aliases, Builder, Op, Type, Value, Values};

use super::low::Low;
use crate::emit::{Emit, FloatIs, Is};

const HINTS: [&str; 7] = [
    "assume",
    "experimental.noalias.scope.decl",
    "lifetime.end",
    "lifetime.start",
    "prefetch",
    "stackrestore",
    "stacksave",
];

/// The predicates of `llvm.fcmp` that never and that always hold.
const NEVER: i128 = 0;
const ALWAYS: i128 = 15;

pub fn expand(function: &mut Op, values: &mut Values, _: &Aliases) -> Result<()> {
    function.rewrite(values, |op, b| {
        let name = op.name.trim_start_matches("llvm.").trim_start_matches("intr.");
        let pick = |b: &mut Builder, is| {
            let first_wins = b.test(op.operands[0], is, op.operands[1]);
            b.choose(first_wins, op.operands[0], op.operands[1])
        };
        let value = match name {
            _ if HINTS.contains(&name) => return Ok(()),
            "freeze" | "expect" => op.operands[0],
            "smax" => pick(b, Is::Greater),
            "smin" => pick(b, Is::Less),
            "umax" => pick(b, Is::Above),
            "umin" => pick(b, Is::Below),
            "abs" => {
                let (value, zero) = (op.operands[0], b.integer(0, b.type_of(op.operands[0])));
                let (is_negative, negated) =
                    (b.test(value, Is::Less, zero), b.two("sub", zero, value));
                b.choose(is_negative, negated, value)
            }
            "maximum" => extremum(b, &op.operands, FloatIs::Greater, "and"),
            "minimum" => extremum(b, &op.operands, FloatIs::Less, "or"),
            "fcmp" if matches!(op.integer("predicate"), Some(NEVER | ALWAYS)) => {
                b.integer(u8::from(op.integer("predicate") == Some(ALWAYS)), "i1")
            }
            _ => {
                b.push(op);
                return Ok(());
            }
        };
        b.answer(&op, value);
        Ok(())
    })
}

/// The back end would use `fmax`, which drops a NaN. `tie` joins the signs of two zeros.
fn extremum(b: &mut Builder, pair: &[Value], wins: FloatIs, tie: &str) -> Value {
    let of = b.type_of(pair[0]);
    let [first_wins, is_tie, is_nan] = [wins, FloatIs::Equal, FloatIs::Unordered]
        .map(|is| b.op("llvm.fcmp", pair).with("predicate", (is as u8).to_string()).result("i1"));
    let [left, right] = [0, 1]
        .map(|at| b.cast("llvm.bitcast", pair[at], Type::integer(of.bits().unwrap_or_default())));
    let joined = b.two(tie, left, right);
    let joined = b.cast("llvm.bitcast", joined, of);
    let winner = b.choose(first_wins, pair[0], pair[1]);
    let (ordered, nan) = (b.choose(is_tie, joined, winner), b.apply("llvm.fadd", pair));
    b.choose(is_nan, nan, ordered)
}
