//! The vector and complex ops that stock passes lower only in some places, or not at all.

use std::collections::HashSet;

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Builder, Module, Op, Type, Value};

use crate::emit::{Emit, Is};
use crate::host::loops::captures;
use crate::kernel::collectives::combining_op;
use crate::library::{Library, rewrite_device, rewrite_host};

pub fn prepare(module: &mut Module) -> Result<()> {
    let on_either = |op: &Op, b: &mut Builder, _: &mut Library| {
        let done = match &*op.name {
            "vector.scan" => scan(op, b),
            "vector.extract" | "vector.insert" => choose_row(op, b),
            "vector.load" | "vector.store" => move_rows(op, b),
            "vector.transfer_read" | "vector.transfer_write" => move_element(op, b),
            "vector.shuffle" => shuffle_elements(op, b),
            "complex.bitcast" => reinterpret_complex(op, b),
            _ => None,
        };
        Ok(done.is_some())
    };
    rewrite_host(module, on_either)?;
    rewrite_device(module, |op: &Op, b: &mut Builder, library: &mut Library| {
        let is_scalable = |it: &Value| {
            b.values[*it].text().starts_with("vector<") && b.values[*it].as_vector().is_none()
        };
        if op.name == "vector.vscale" || op.operands.iter().chain(&op.results).any(is_scalable) {
            return Err(library.refuse(op, "a GPU has no scalable vectors"));
        }
        on_either(op, b, library)
    })?;
    let masks = module.ops().filter(|op| op.name == "vector.mask");
    let masked: HashSet<Value> =
        masks.flat_map(Op::children).flat_map(|op| op.results.clone()).collect();
    let mut count = 0;
    rewrite_device(module, |op: &Op, b: &mut Builder, library: &mut Library| {
        let is_moved = op.name == "vector.mask"
            || (op.name == "vector.multi_reduction" && !masked.contains(&op.results[0]));
        if is_moved {
            count += 1;
            move_to_function(op, b, library, &format!("mgpu_vector_op_{count}"));
        }
        Ok(is_moved)
    })
}

/// The passes for these ops look only inside `func.func`.
fn move_to_function(op: &Op, b: &mut Builder, library: &mut Library, name: &str) {
    let arguments = [op.operands.clone(), captures(op)].concat();
    let results = b.values.types_of(&op.results);
    let body = b.region(&b.values.types_of(&arguments), |b, parameters| {
        let mut mapping = arguments.iter().copied().zip(parameters.iter().copied()).collect();
        let copy = op.duplicate(b.values, &mut mapping);
        let results = copy.results.clone();
        b.push(copy);
        b.op("func.return", &results).finish();
    });
    library.add(b.function(name, &results, body));
    b.op("func.call", &arguments).with("callee", Attribute::symbol(&[name])).define(&op.results);
}

/// As in MLIR's own patterns, an inclusive scan leaves out the initial value.
fn scan(op: &Op, b: &mut Builder) -> Option<()> {
    let (whole, rest) = (b.values[op.operands[0]].as_vector()?, b.type_of(op.operands[1]));
    let along = op.integer("reduction_dim")? as usize;
    let combine = combining_op(op.get("kind")?.as_case()?, &whole.element);
    let mut sizes = whole.shape.clone();
    sizes[along] = 1;
    let slice: Type = mlir_tree::Vector { shape: sizes.clone(), ..whole.clone() }.into();
    let list = |items: &[usize]| Attribute::from(format!("{items:?}"));
    let (ones, mut offsets) = (list(&vec![1; sizes.len()]), vec![0; sizes.len()]);
    let is_inclusive = op.integer("inclusive") == Some(1);
    let mut total = b.cast("vector.shape_cast", op.operands[1], &slice);
    let (mut scanned, mut previous) = (op.operands[0], None);
    for at in 0..whole.shape[along] {
        offsets[along] = at;
        let current = (b.op("vector.extract_strided_slice", &op.operands[..1]))
            .with("offsets", list(&offsets))
            .with("sizes", list(&sizes))
            .with("strides", &ones)
            .result(&slice);
        total = match (previous.replace(current), is_inclusive) {
            (None, true) => current,
            (None, false) => total,
            (Some(_), true) => b.apply(&combine, &[total, current]),
            (Some(before), false) => b.apply(&combine, &[total, before]),
        };
        scanned = (b.op("vector.insert_strided_slice", &[total, scanned]))
            .with("offsets", list(&offsets))
            .with("strides", &ones)
            .result(whole.clone());
    }
    let last = b.cast("vector.shape_cast", total, rest);
    op.results.iter().zip([scanned, last]).for_each(|(&old, new)| b.values.replace(old, new));
    Some(())
}

/// Every position in an array of this shape, last dimension fastest.
fn positions(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![Vec::new()], |outer, &size| {
        outer
            .iter()
            .flat_map(|start| (0..size).map(move |at| [start, &[at][..]].concat()))
            .collect()
    })
}

/// MLIR takes an index that is known only at run time just for the last dimension.
fn choose_row(op: &Op, b: &mut Builder) -> Option<()> {
    const DYNAMIC: i64 = i64::MIN;
    let first_index = if op.name == "vector.insert" { 2 } else { 1 };
    let shape = b.values[op.operands[first_index - 1]].as_vector()?.shape;
    let position = op.get("static_position")?.as_integers()?;
    let dimension =
        position.iter().position(|&it| it == DYNAMIC).filter(|at| at + 1 < shape.len())?;
    let mut chosen = None;
    for candidate in 0..shape[dimension] {
        let (mut fixed, mut position) = (op.clone(), position.clone());
        position[dimension] = candidate as i64;
        fixed.set("static_position", Attribute::array("i64", position));
        let index = fixed.operands.remove(first_index);
        let result = b.values.add(b.type_of(op.results[0]));
        fixed.results = vec![result];
        if choose_row(&fixed, b).is_none() {
            b.push(fixed);
        }
        let is_it = b.compare_with(index, Is::Equal, candidate);
        chosen = Some(chosen.map_or(result, |other| b.select(is_it, result, other)));
    }
    b.answer(op, chosen?);
    Some(())
}

/// A load or a store of several dimensions, row by row.
fn move_rows(op: &Op, b: &mut Builder) -> Option<()> {
    let stored = op.results.is_empty().then(|| op.operands[0]);
    let (&buffer, start) = op.operands[usize::from(stored.is_some())..].split_first()?;
    let of = b.type_of(stored.unwrap_or_else(|| op.results[0]));
    let (whole, element) = (of.as_vector()?, b.values[buffer].as_memref()?.element);
    let (&length, outer) = whole.shape.split_last().filter(|it| !it.1.is_empty())?;
    let skipped =
        start.len().checked_sub(whole.shape.len()).filter(|_| element == whole.element)?;
    let row = Type::from(mlir_tree::Vector { shape: vec![length], element });
    let mut loaded = b.poison(&of);
    for position in positions(outer) {
        let mut place = [&[buffer], start].concat();
        for (index, distance) in place[1 + skipped..].iter_mut().zip(&position) {
            *index = b.apply_with("arith.addi", *index, distance);
        }
        let position = Attribute::array("i64", position);
        if let Some(stored) = stored {
            let value =
                b.op("vector.extract", &[stored]).with("static_position", position).result(&row);
            b.op("vector.store", &[&[value], &place[..]].concat()).finish();
        } else {
            let value = b.op("vector.load", &place).result(&row);
            loaded = b
                .op("vector.insert", &[value, loaded])
                .with("static_position", position)
                .result(&of);
        }
    }
    op.results.iter().for_each(|&result| b.values.replace(result, loaded));
    Some(())
}

/// A transfer of a vector with no dimensions, on which unrolling crashes.
fn move_element(op: &Op, b: &mut Builder) -> Option<()> {
    let (groups, is_read) = (op.operand_groups(), op.name == "vector.transfer_read");
    let vector = if is_read { op.results[0] } else { op.operands[0] };
    let element = b.values[vector].as_vector().filter(|it| it.shape.is_empty())?.element;
    let place = groups[usize::from(!is_read)..][..2].concat();
    b.values[place[0]].as_memref().filter(|it| it.element == element && groups[3].is_empty())?;
    if is_read {
        let value = b.op("memref.load", &place).result(element);
        b.op("vector.broadcast", &[value]).define(&op.results);
    } else {
        let value =
            b.op("vector.extract", &[vector]).with("static_position", "array<i64>").result(element);
        b.op("memref.store", &[&[value], &place[..]].concat()).finish();
    }
    Some(())
}

/// A shuffle of vectors with no dimensions, on which MLIR's folder crashes.
fn shuffle_elements(op: &Op, b: &mut Builder) -> Option<()> {
    let element = b.values[op.operands[0]].as_vector().filter(|it| it.shape.is_empty())?.element;
    let (mut shuffle, lane) = (op.clone(), format!("vector<1x{element}>"));
    shuffle.operands.iter_mut().for_each(|it| *it = b.cast("vector.broadcast", *it, &*lane));
    b.push(shuffle);
    Some(())
}

/// The real part lies first in memory.
fn reinterpret_complex(op: &Op, b: &mut Builder) -> Option<()> {
    let (from, to) = (b.type_of(op.operands[0]), b.type_of(op.results[0]));
    let part = from.as_complex().or(to.as_complex())?;
    let pair = Type::from(format!("vector<2x{part}>"));
    let lane = |b: &mut Builder, vector, at: usize, of: &Type| {
        let position = Attribute::array("i64", [at]);
        b.op("vector.extract", &[vector]).with("static_position", position).result(of)
    };
    let value = match (from.as_complex(), to.as_complex()) {
        (Some(_), Some(_)) => op.operands[0],
        (Some(_), None) => {
            let parts = ["complex.re", "complex.im"].map(|it| b.op(it, &op.operands).result(&part));
            let parts = b.op("vector.from_elements", &parts).result(pair);
            let single = b.cast("vector.bitcast", parts, format!("vector<1x{to}>"));
            lane(b, single, 0, &to)
        }
        (None, _) => {
            let single = b.cast("vector.broadcast", op.operands[0], format!("vector<1x{from}>"));
            let parts = b.cast("vector.bitcast", single, pair);
            let parts = [0, 1].map(|at| lane(b, parts, at, &part));
            b.op("complex.create", &parts).result(to)
        }
    };
    b.answer(op, value);
    Some(())
}
