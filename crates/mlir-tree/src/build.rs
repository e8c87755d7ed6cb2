//! Makes new ops, and puts them in place of old ones.

use std::mem;

use crate::{Attribute, Location, Op, Region, Type, Value, Values};

/// Collects the ops of a block. Each new one gets `location`.
pub struct Builder<'a> {
    pub values: &'a mut Values,
    pub ops: Vec<Op>,
    pub location: Location,
}

/// An op that is being described. It joins the block when its results are given.
#[must_use]
pub struct NewOp<'b, 'a> {
    builder: &'b mut Builder<'a>,
    op: Op,
}

impl<'a> Builder<'a> {
    pub fn new(values: &'a mut Values, location: Location) -> Self {
        Builder { values, ops: Vec::new(), location }
    }

    pub fn push(&mut self, op: Op) {
        self.ops.push(op);
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.values[value].clone()
    }

    pub fn op(&mut self, name: &str, operands: &[Value]) -> NewOp<'_, 'a> {
        let location = self.location.clone();
        NewOp { builder: self, op: Op { operands: operands.into(), location, ..Op::new(name) } }
    }

    /// A region of one block, which `fill` writes, given the block's arguments.
    pub fn region(&mut self, types: &[Type], fill: impl FnOnce(&mut Self, &[Value])) -> Region {
        let arguments: Vec<Value> = types.iter().map(|it| self.values.add(it)).collect();
        let outer = mem::take(&mut self.ops);
        fill(self, &arguments);
        Region::of(arguments, mem::replace(&mut self.ops, outer))
    }
}

impl NewOp<'_, '_> {
    pub fn with(mut self, name: &str, value: impl Into<Attribute>) -> Self {
        self.op.set(name, value);
        self
    }

    pub fn groups(mut self, groups: &[Vec<Value>]) -> Self {
        self.op.set_operand_groups(groups);
        self
    }

    pub fn region(mut self, region: Region) -> Self {
        self.op.regions.push(region);
        self
    }

    pub fn successors(mut self, labels: &[&str]) -> Self {
        self.op.successors = labels.iter().map(|&label| label.into()).collect();
        self
    }

    /// Adds the op, with one new result.
    pub fn result(self, result_type: impl Into<Type>) -> Value {
        let result = self.builder.values.add(result_type);
        self.define(&[result]);
        result
    }

    pub fn results(self, types: &[Type]) -> Vec<Value> {
        let results: Vec<Value> = types.iter().map(|it| self.builder.values.add(it)).collect();
        self.define(&results);
        results
    }

    /// Adds the op as the definition of values that exist, such as those of an op it replaces.
    pub fn define(mut self, results: &[Value]) {
        self.op.results = results.into();
        self.builder.push(self.op);
    }

    /// Adds the op, with no result.
    pub fn finish(self) {
        self.define(&[]);
    }
}

impl Op {
    /// Takes each op inside this one out of its block, innermost first, and hands it to `rule`,
    /// which pushes it back or builds what takes its place. New ops are not visited. After an
    /// error the tree lacks ops.
    pub fn rewrite<E>(
        &mut self,
        values: &mut Values,
        mut rule: impl FnMut(Op, &mut Builder) -> Result<(), E>,
    ) -> Result<(), E> {
        self.rewrite_children(values, &mut rule)?;
        // In a region of several blocks, a use may stand before its definition.
        self.walk_mut(&mut |op| op.follow_replacements(values));
        Ok(())
    }

    fn rewrite_children<E>(
        &mut self,
        values: &mut Values,
        rule: &mut impl FnMut(Op, &mut Builder) -> Result<(), E>,
    ) -> Result<(), E> {
        for block in self.blocks_mut() {
            let mut builder = Builder::new(values, Location::default());
            for mut op in mem::take(&mut block.ops) {
                op.rewrite_children(builder.values, rule)?;
                op.follow_replacements(builder.values);
                builder.location = op.location.clone();
                rule(op, &mut builder)?;
            }
            block.ops = builder.ops;
        }
        Ok(())
    }

    fn follow_replacements(&mut self, values: &Values) {
        self.operands.iter_mut().for_each(|value| *value = values.current(*value));
    }
}
