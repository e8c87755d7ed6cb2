//! Stands several values in for one, through the ops that only pass values on.

use std::collections::HashMap;

use anyhow::{Ok, Result};
use mlir_tree::{Builder, Op, Type, Value, Values};

use super::branches;
use super::low::{self, Low};
use crate::views::{Constants, constants};

pub struct Parts {
    /// The types of a type's parts, if it has to be split.
    types: fn(&Type) -> Option<Vec<Type>>,
    known: HashMap<Value, Vec<Value>>,
    constants: Constants,
}

/// Builds an op's first result in parts. `None` leaves the op as it is.
pub type Rule = fn(&mut Parts, &Op, &mut Builder) -> Option<Vec<Value>>;

impl Parts {
    pub fn rewrite(
        function: &mut Op,
        values: &mut Values,
        types: fn(&Type) -> Option<Vec<Type>>,
        rule: Rule,
    ) -> Result<()> {
        let mut parts = Parts { types, known: HashMap::new(), constants: constants(function) };
        for block in function.blocks_mut().skip(1) {
            block.arguments = parts.of_all(values, &block.arguments);
        }
        function.rewrite(values, |mut op, b| {
            if !op.successors.is_empty() {
                let (deciding, passed) = branches::arguments(&op);
                let passed = passed.iter().map(|list| parts.of_all(b.values, list)).collect();
                branches::set_arguments(&mut op, deciding, passed);
                b.push(op);
            } else if let Some(built) = parts.pass_on(&op, b).or_else(|| rule(&mut parts, &op, b)) {
                op.results.iter().for_each(|&result| parts.define(b.values, result, &built));
            } else {
                b.push(op);
            }
            Ok(())
        })
    }

    /// The value of an index that was a constant before the rewrite.
    pub fn constant(&self, index: Value) -> Option<usize> {
        self.constants.get(&index).map(|&value| value as usize)
    }

    pub fn is_split(&self, of: &Type) -> bool {
        (self.types)(of).is_some()
    }

    /// A value that is not split is its own one part. A use may come before the definition.
    pub fn of(&mut self, values: &mut Values, value: Value) -> Vec<Value> {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let Some(types) = (self.types)(&values[value]) else {
            return vec![value];
        };
        self.known
            .entry(value)
            .or_insert(types.into_iter().map(|it| values.add(it)).collect())
            .clone()
    }

    fn of_all(&mut self, values: &mut Values, list: &[Value]) -> Vec<Value> {
        list.iter().flat_map(|&value| self.of(values, value)).collect()
    }

    fn define(&mut self, values: &mut Values, value: Value, built: &[Value]) {
        for (awaited, &part) in self.of(values, value).into_iter().zip(built) {
            values.replace(awaited, part);
        }
    }

    fn pass_on(&mut self, op: &Op, b: &mut Builder) -> Option<Vec<Value>> {
        let types = (self.types)(&b.values[*op.results.first()?])?;
        match &*op.name {
            "llvm.freeze" => Some(self.of(b.values, op.operands[0])),
            "llvm.select" if b.values[op.operands[0]] == "i1" => {
                let [yes, no] = [1, 2].map(|at| self.of(b.values, op.operands[at]));
                Some(
                    yes.into_iter()
                        .zip(no)
                        .map(|(yes, no)| b.choose(op.operands[0], yes, no))
                        .collect(),
                )
            }
            name if name == "llvm.mlir.zero" || low::is_undefined(op) => {
                Some(types.into_iter().map(|of| b.op(name, &[]).result(of)).collect())
            }
            _ => None,
        }
    }
}
