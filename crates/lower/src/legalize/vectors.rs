//! Does lane by lane what the back end cannot do with a whole vector.

use mlir_tree::{Attribute, Builder, Op, Type, Value};

use super::low::{Low, is_legal};
use super::parts::Parts;
use crate::emit::{Emit, Is};

/// The ops that keep their vectors, if those are legal. Not `trunc`, after which `zext` crashes.
const WHOLE: &str = "add and ashr bitcast extractelement fadd fdiv fmul fneg fpext fptosi fptoui fptrunc fsub \
    insertelement intr.fma intr.fmuladd load lshr mlir.constant mlir.poison mlir.undef mlir.zero mul or sext shl \
    shufflevector sitofp store sub uitofp xor zext";

/// The scalars of a vector, or a scalar itself.
pub fn lanes(parts: &mut Parts, b: &mut Builder, value: Value) -> Vec<Value> {
    match b.values[value].as_vector() {
        Some(vector) if is_legal(&b.values[value]) => {
            (0..vector.lanes()).map(|at| b.lane(value, at)).collect()
        }
        _ => parts.of(b.values, value),
    }
}

/// The parts of a value of type `of` that has these lanes.
pub fn from_lanes(b: &mut Builder, of: &Type, lanes: Vec<Value>) -> Vec<Value> {
    if of.as_vector().is_some() && is_legal(of) { vec![b.assemble(of, &lanes)] } else { lanes }
}

pub fn rule(parts: &mut Parts, op: &Op, b: &mut Builder, is_split: bool) -> Option<Vec<Value>> {
    let name = op.name.strip_prefix("llvm.")?;
    let types = b.values.types_of(&[&op.results[..], &op.operands].concat());
    let is_whole = types.iter().all(is_legal) && WHOLE.split(' ').any(|whole| whole == name);
    if (is_whole && !is_split) || name == "call" || op.results.len() != 1 {
        return None;
    }
    let (result, element) = (&types[0], types[0].scalar());
    let count = result.as_vector().map_or(1, |vector| vector.lanes());
    let operands: Vec<Vec<Value>> = op.operands.iter().map(|&it| lanes(parts, b, it)).collect();
    let built = match name {
        "extractelement" => {
            let (all, index) = (&operands[0], op.operands[1]);
            vec![match parts.constant(index) {
                Some(at) => *all.get(at).unwrap_or(&all[0]),
                None => (1..all.len()).fold(all[0], |found, at| pick(b, index, at, all[at], found)),
            }]
        }
        "insertelement" => {
            let (new, index) = (op.operands[1], op.operands[2]);
            let known = parts.constant(index);
            let lane = |(at, &old): (usize, &Value)| match known {
                Some(known) => {
                    if known == at {
                        new
                    } else {
                        old
                    }
                }
                None => pick(b, index, at, new, old),
            };
            operands[0].iter().enumerate().map(lane).collect()
        }
        "shufflevector" => {
            let both = operands.concat();
            let mask = op.get("mask").and_then(Attribute::as_integers)?;
            mask.into_iter().map(|at| both[at.max(0) as usize]).collect()
        }
        "bitcast" => reinterpret(b, &operands[0], &element, count)?,
        "intr.stepvector" => (0..count).map(|at| b.integer(at, &element)).collect(),
        _ => match name.strip_prefix("intr.vector.reduce.") {
            Some(kind) => vec![reduce(b, kind, &operands.concat())?],
            None => (0..count)
                .map(|at| {
                    let scalars: Vec<Value> =
                        operands.iter().map(|all| all[at % all.len()]).collect();
                    b.again(op, &scalars, &element)
                })
                .collect(),
        },
    };
    Some(from_lanes(b, result, built))
}

fn pick(b: &mut Builder, index: Value, at: usize, yes: Value, no: Value) -> Value {
    let is_there = b.test_with(index, Is::Equal, at);
    b.choose(is_there, yes, no)
}

/// A start value, if there is one, comes first.
fn reduce(b: &mut Builder, kind: &str, lanes: &[Value]) -> Option<Value> {
    let name = match kind {
        "smax" | "smin" | "umax" | "umin" => format!("intr.{kind}"),
        "fmax" | "fmin" => format!("intr.{}num", &kind[1..]),
        "fmaximum" | "fminimum" => format!("intr.{}", &kind[1..]),
        _ => kind.into(),
    };
    lanes.iter().copied().reduce(|total, lane| b.two(&name, total, lane))
}

/// The bits of `lanes`, lowest first, as `count` scalars of type `to`. Missing bits are zeros.
pub fn reinterpret(
    b: &mut Builder,
    lanes: &[Value],
    to: &Type,
    count: usize,
) -> Option<Vec<Value>> {
    let (old, new) = (b.values[lanes[0]].bits()? as usize, to.bits()? as usize);
    let integer = |bits: usize| Type::integer(bits as u32);
    let lanes: Vec<Value> =
        lanes.iter().map(|&it| b.cast("llvm.bitcast", it, integer(old))).collect();
    let gather = |at: usize| {
        let (start, mut gathered) = (at * new, b.integer(0, integer(new)));
        for (source, &lane) in
            lanes.iter().enumerate().take((start + new).div_ceil(old)).skip(start / old)
        {
            let piece = b.with("lshr", lane, start.saturating_sub(source * old));
            let piece = b.fit(piece, integer(new));
            let piece = b.with("shl", piece, (source * old).saturating_sub(start));
            gathered = b.two("or", gathered, piece);
        }
        b.cast("llvm.bitcast", gathered, to)
    };
    Some((0..count).map(gather).collect())
}
