//! Takes structs, arrays and illegal vectors apart.
//!
//! The back end crashes on a select or a constant of a struct, and makes invalid SPIR-V of a vector
//! of five lanes or of booleans.

use anyhow::Result;
use mlir_tree::{Aliases, Attribute, Builder, Op, Type, Value, Values};

use super::low::{Low, is_legal, members};
use super::parts::Parts;
use super::{memory, vectors};
use crate::emit::Is;

pub fn split(function: &mut Op, values: &mut Values, _: &Aliases) -> Result<()> {
    Parts::rewrite(function, values, leaves, rule)
}

fn leaves(of: &Type) -> Option<Vec<Type>> {
    if let Some(members) = members(of) {
        return Some(members.into_iter().flat_map(|it| leaves(&it).unwrap_or(vec![it])).collect());
    }
    of.as_vector()
        .filter(|_| !is_legal(of))
        .map(|vector| vec![vector.element.clone(); vector.lanes()])
}

pub fn leaf_count(of: &Type) -> usize {
    leaves(of).map_or(1, |leaves| leaves.len())
}

/// The leaves of a value that exists whole.
fn take_apart(b: &mut Builder, whole: Value) -> Vec<Value> {
    let of = b.type_of(whole);
    match members(&of) {
        Some(members) => (members.iter().enumerate())
            .flat_map(|(at, of)| {
                let member = b.member(whole, at, of);
                take_apart(b, member)
            })
            .collect(),
        None if leaves(&of).is_some() => (0..leaf_count(&of)).map(|at| b.lane(whole, at)).collect(),
        None => vec![whole],
    }
}

/// Where the leaves of the member that `op` names start.
fn first_leaf(op: &Op, mut of: Type) -> Option<usize> {
    let mut first = 0;
    for at in op.get("position").and_then(Attribute::as_integers)? {
        let mut members = members(&of)?;
        first += members[..at as usize].iter().map(leaf_count).sum::<usize>();
        of = members.swap_remove(at as usize);
    }
    Some(first)
}

fn rule(parts: &mut Parts, op: &Op, b: &mut Builder) -> Option<Vec<Value>> {
    let types = b.values.types_of(&[&op.results[..], &op.operands].concat());
    let is_split = types.iter().any(|it| parts.is_split(it));
    match &*op.name {
        "llvm.mlir.constant" if is_split => {
            let whole = b.again(op, &[], &types[0]);
            Some(take_apart(b, whole))
        }
        "llvm.extractvalue" => {
            let first = first_leaf(op, types[1].clone())?;
            Some(parts.of(b.values, op.operands[0])[first..][..leaf_count(&types[0])].into())
        }
        "llvm.insertvalue" => {
            let first = first_leaf(op, types[0].clone())?;
            let [mut whole, member] = [0, 1].map(|at| parts.of(b.values, op.operands[at]));
            whole[first..][..member.len()].copy_from_slice(&member);
            Some(whole)
        }
        "llvm.cmpxchg" => {
            let outcome = b.again(op, &op.operands, &types[0]);
            let seen = b.member(outcome, 0, &types[2]);
            Some(vec![seen, b.test(seen, Is::Equal, op.operands[1])])
        }
        name @ ("llvm.intr.uadd.with.overflow" | "llvm.intr.usub.with.overflow") => {
            let (step, wraps) =
                if name.contains("uadd") { ("add", Is::Below) } else { ("sub", Is::Above) };
            let [left, right] = [0, 1].map(|at| vectors::lanes(parts, b, op.operands[at]));
            let sums: Vec<Value> =
                left.iter().zip(right).map(|(&x, y)| b.two(step, x, y)).collect();
            let carries = sums.iter().zip(left).map(|(&sum, x)| b.test(sum, wraps, x)).collect();
            Some([vectors::from_lanes(b, &types[1], sums), carries].concat())
        }
        "llvm.load" if is_split => Some(memory::load(b, op.operands[0], &types[0])),
        "llvm.store" if is_split => {
            let leaves = parts.of(b.values, op.operands[0]);
            memory::store(b, op.operands[1], &types[0], &leaves);
            Some(Vec::new())
        }
        name if name.starts_with("llvm.intr.masked.") => memory::masked(parts, op, b),
        _ if types.iter().any(|it| it.as_vector().is_some()) => {
            vectors::rule(parts, op, b, is_split)
        }
        _ => None,
    }
}
