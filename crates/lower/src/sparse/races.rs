//! Keeps a loop of the sparsifier parallel only if no two iterations touch what one writes.
//!
//! The sparsifier marks any dense outer loop as parallel, also one over a reduction, as in a
//! product with a matrix that is stored by columns.

use std::collections::{HashMap, HashSet};

use anyhow::{Ok, Result};
use mlir_tree::{Module, Op, Value};

use crate::host::reductions::serialize;
use crate::views::{self, Constants, Definitions, underlying};

/// The attribute by which `sparse-gpu-codegen` knows the sparsifier's loops.
const GENERATED: &str = r#""Emitted from""#;

pub fn serialize_races(module: &mut Module) -> Result<()> {
    let (definitions, constants) = (module.root.definitions(), views::constants(&module.root));
    let variable = |op: &Op| op.body()?.arguments.first().copied();
    let generated = module.ops().filter(|op| op.name == "scf.parallel" && op.has(GENERATED));
    let racing: HashSet<Value> = generated
        .filter(|op| !is_independent(op, &definitions, &constants))
        .filter_map(variable)
        .collect();
    module.root.rewrite(&mut module.values, |op, b| {
        if variable(&op).is_some_and(|it| racing.contains(&it)) {
            serialize(&op, b)
        } else {
            b.push(op)
        }
        Ok(())
    })
}

fn is_independent(parallel: &Op, definitions: &Definitions, constants: &Constants) -> bool {
    // The memref and the indices of each access, by buffer.
    let mut accesses: HashMap<Value, Vec<&[Value]>> = HashMap::new();
    let mut written = HashSet::new();
    for op in parallel.walk() {
        let place = match &*op.name {
            "memref.load" => &op.operands[..],
            "memref.store" => &op.operands[1..],
            _ if matches!(op.dialect(), "arith" | "complex" | "math" | "scf") => continue,
            "affine.apply" | "memref.dim" => continue,
            _ => return false,
        };
        let buffer = underlying(definitions, place[0]);
        accesses.entry(buffer).or_default().push(place);
        written.extend((op.name == "memref.store").then_some(buffer));
    }
    let loops = parallel.walk().filter(|op| op.name == "scf.for");
    let owner = Owner {
        variable: parallel.regions[0].blocks[0].arguments[0],
        loops: loops.map(|op| (op.regions[0].blocks[0].arguments[0], op)).collect(),
        inner: parallel.walk().flat_map(Op::defined_values).collect(),
        definitions,
        constants,
    };
    written.iter().map(|buffer| &accesses[buffer]).all(|places| {
        let agree = |at: usize| {
            places.iter().all(|place| place[0] == places[0][0] && place[at] == places[0][at])
        };
        (1..places[0].len()).any(|at| agree(at) && owner.owns(places[0][at]))
    })
}

struct Owner<'a> {
    variable: Value,
    /// The `scf.for` of each inner induction variable.
    loops: HashMap<Value, &'a Op>,
    inner: HashSet<Value>,
    definitions: &'a Definitions<'a>,
    constants: &'a Constants,
}

impl Owner<'_> {
    /// The operands, in both orders, of the commutative op `name` that gives `value`.
    fn operands(&self, value: Value, name: &str) -> Vec<[Value; 2]> {
        let op = self.definitions.get(&value).filter(|op| op.name == name);
        op.map_or(Vec::new(), |op| {
            vec![[op.operands[0], op.operands[1]], [op.operands[1], op.operands[0]]]
        })
    }

    /// Whether no two iterations give `index` the same value.
    fn owns(&self, index: Value) -> bool {
        index == self.variable
            || self.loops.get(&index).is_some_and(|op| self.walks_a_segment(op))
            || self.operands(index, "arith.addi").into_iter().any(|[base, offset]| {
                let is_row =
                    |[row, length]: [Value; 2]| self.stays_below(offset, length) && self.owns(row);
                (!self.inner.contains(&offset) && self.owns(base))
                    || self.operands(base, "arith.muli").into_iter().any(is_row)
            })
    }

    fn stays_below(&self, offset: Value, length: Value) -> bool {
        self.loops.get(&offset).is_some_and(|op| {
            let [start, end, limit] =
                [op.operands[0], op.operands[1], length].map(|it| self.constants.get(&it));
            let is_same = op.operands[1] == length && !self.inner.contains(&length);
            start == Some(&0)
                && (is_same || end.zip(limit).is_some_and(|(end, limit)| end <= limit))
        })
    }

    /// Whether it runs from `positions[n]` to `positions[n + 1]`, for an `n` that is owned.
    fn walks_a_segment(&self, op: &Op) -> bool {
        let (Some(&[from, row]), Some(&[to, next])) =
            (self.loaded_from(op.operands[0]), self.loaded_from(op.operands[1]))
        else {
            return false;
        };
        let follows =
            |[base, step]: [Value; 2]| base == row && self.constants.get(&step) == Some(&1);
        from == to && self.operands(next, "arith.addi").into_iter().any(follows) && self.owns(row)
    }

    fn loaded_from(&self, value: Value) -> Option<&[Value]> {
        let op = self.definitions.get(&value)?;
        match &*op.name {
            "arith.index_cast" | "arith.index_castui" | "arith.extui" => {
                self.loaded_from(op.operands[0])
            }
            "memref.load" => Some(&op.operands),
            _ => None,
        }
    }
}
