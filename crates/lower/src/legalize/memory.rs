//! Loads and stores of values that are split, and those under a mask.

use mlir_tree::{Attribute, Builder, Op, Type, Value};

use super::low::{Low, is_legal, members};
use super::parts::Parts;
use super::split::leaf_count;
use super::vectors::{from_lanes, lanes, reinterpret};
use crate::emit::Emit;

/// How many bytes a vector takes whose lanes are packed bit by bit, as the host packs them.
fn packed_bytes(of: &Type) -> Option<usize> {
    let (vector, bits) = (of.as_vector()?, of.scalar().bits()?);
    (bits < 8 || !bits.is_power_of_two()).then(|| (vector.lanes() * bits as usize).div_ceil(8))
}

/// The address and the type of each piece of a value that is not legal.
fn pieces(b: &mut Builder, pointer: Value, of: &Type) -> Option<Vec<(Value, Type)>> {
    if let Some(members) = members(of) {
        return Some(
            members
                .into_iter()
                .enumerate()
                .map(|(at, it)| (b.advance(pointer, of, &[0, at]), it))
                .collect(),
        );
    }
    let vector = of.as_vector().filter(|_| !is_legal(of))?;
    let (count, piece) =
        packed_bytes(of).map_or((vector.lanes(), vector.element), |bytes| (bytes, "i8".into()));
    Some((0..count).map(|at| (b.advance(pointer, &piece, &[at]), piece.clone())).collect())
}

pub fn load(b: &mut Builder, pointer: Value, of: &Type) -> Vec<Value> {
    let Some(pieces) = pieces(b, pointer, of) else {
        return vec![b.op("llvm.load", &[pointer]).result(of)];
    };
    let loaded: Vec<Value> =
        pieces.iter().flat_map(|(pointer, of)| load(b, *pointer, of)).collect();
    packed_bytes(of)
        .and_then(|_| reinterpret(b, &loaded, &of.scalar(), leaf_count(of)))
        .unwrap_or(loaded)
}

pub fn store(b: &mut Builder, pointer: Value, of: &Type, leaves: &[Value]) {
    let Some(pieces) = pieces(b, pointer, of) else {
        return b.op("llvm.store", &[leaves[0], pointer]).finish();
    };
    let bytes = packed_bytes(of).and_then(|count| reinterpret(b, leaves, &"i8".into(), count));
    let mut rest = bytes.as_deref().unwrap_or(leaves);
    for (pointer, of) in pieces {
        let (own, others) = rest.split_at(leaf_count(&of));
        store(b, pointer, &of, own);
        rest = others;
    }
}

/// A masked load or store, a gather or a scatter, an expanding load or a compressing store.
pub fn masked(parts: &mut Parts, op: &Op, b: &mut Builder) -> Option<Vec<Value>> {
    let kind = op.name.strip_prefix("llvm.intr.masked.")?;
    let (data, addresses, mask) = match (op.results.is_empty(), &op.operands[..]) {
        (true, &[data, addresses, mask]) | (false, &[addresses, mask, data]) => {
            (data, addresses, mask)
        }
        _ => return None,
    };
    let (of, element) = (b.type_of(data), b.values[data].scalar());
    let is_scattered = matches!(kind, "gather" | "scatter");
    if packed_bytes(&of).is_some() && !is_scattered {
        return None;
    }
    let [data, addresses, mask] = [data, addresses, mask].map(|it| lanes(parts, b, it));
    let (mut next, pointer) = (addresses[0], b.type_of(addresses[0]));
    let mut loaded = Vec::new();
    for (at, (&value, &is_on)) in data.iter().zip(&mask).enumerate() {
        let address = if is_scattered { addresses[at] } else { next };
        if op.results.is_empty() {
            b.when(is_on, |b| b.op("llvm.store", &[value, address]).finish());
        } else {
            let read = &mut |b: &mut Builder| vec![b.op("llvm.load", &[address]).result(&element)];
            loaded.extend(
                b.branch(is_on, std::slice::from_ref(&element), read, &mut |_| vec![value]),
            );
        }
        let step = if matches!(kind, "load" | "store") {
            b.integer(1, "i64")
        } else {
            b.fit(is_on, "i64")
        };
        next = (b.op("llvm.getelementptr", &[next, step]).with("elem_type", &element))
            .with("rawConstantIndices", Attribute::array("i32", [i32::MIN]))
            .result(&pointer);
    }
    Some(if op.results.is_empty() { loaded } else { from_lanes(b, &of, loaded) })
}
