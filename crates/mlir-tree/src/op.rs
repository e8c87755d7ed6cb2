//! Ops, the regions and blocks that hold them, and the values that join them.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use crate::{Attribute, Attributes, Type, scan};

/// An op's result or a block's argument. Its type is in the module's [`Values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub(crate) usize);

/// The type of each value; index it with a [`Value`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values {
    types: Vec<Type>,
    replacements: HashMap<Value, Value>,
    pub(crate) argument_locations: HashMap<Value, Location>,
}

impl Values {
    pub fn add(&mut self, value_type: impl Into<Type>) -> Value {
        self.types.push(value_type.into());
        Value(self.types.len() - 1)
    }

    pub fn types_of(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self[value].clone()).collect()
    }

    /// Makes each use of `old` one of `new`, once [`Op::rewrite`] has passed over it.
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.current(new);
        if new != old {
            self.replacements.insert(old, new);
        }
    }

    pub(crate) fn current(&self, mut value: Value) -> Value {
        while let Some(&next) = self.replacements.get(&value) {
            value = next;
        }
        value
    }
}

impl Index<Value> for Values {
    type Output = Type;

    fn index(&self, value: Value) -> &Type {
        &self.types[value.0]
    }
}

impl IndexMut<Value> for Values {
    fn index_mut(&mut self, value: Value) -> &mut Type {
        &mut self.types[value.0]
    }
}

/// `loc(...)`, or nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Location(pub(crate) Arc<str>);

impl Location {
    pub fn text(&self) -> &str {
        &self.0
    }

    /// The string that a location starts with, and what follows it.
    fn split_string(text: &str) -> Option<(&str, &str)> {
        let content = text.strip_prefix("loc(").filter(|content| content.starts_with('"'))?;
        Some(content.split_at(scan::string_end(content, 0)?))
    }

    pub(crate) fn name(text: &str) -> Option<String> {
        let (name, _) = Self::split_string(text).filter(|(_, rest)| !rest.starts_with(':'))?;
        Attribute::from(name).as_string()
    }

    pub(crate) fn file_position(text: &str) -> Option<String> {
        let (file, rest) = Self::split_string(text)?;
        let position = rest.strip_prefix(':')?.split([' ', ')']).next()?;
        Some(format!("{}:{position}", Attribute::from(file).as_string()?))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Op {
    pub name: String,
    pub results: Vec<Value>,
    pub operands: Vec<Value>,
    /// The labels of blocks in the same region.
    pub successors: Vec<String>,
    pub properties: Attributes,
    pub attributes: Attributes,
    pub regions: Vec<Region>,
    pub location: Location,
    /// Text that is printed in place of all the above. See [`Op::verbatim`].
    pub(crate) source: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Region {
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// Without its `^`. Only a region's first block may have an empty one.
    pub label: String,
    pub arguments: Vec<Value>,
    pub ops: Vec<Op>,
}

impl Region {
    pub fn of(arguments: Vec<Value>, ops: Vec<Op>) -> Region {
        Region { blocks: vec![Block { label: String::new(), arguments, ops }] }
    }
}

impl Op {
    pub fn new(name: &str) -> Op {
        Op { name: name.into(), ..Op::default() }
    }

    /// The definition of `symbol`, in any form that MLIR reads. It is a leaf of the tree, and
    /// becomes ops when `mlir-opt` next reads the module. It cannot use values from outside.
    pub fn verbatim(symbol: &str, source: &str) -> Op {
        let mut op = Op { source: Some(source.into()), ..Op::default() };
        op.set("sym_name", Attribute::string(symbol));
        op
    }

    pub fn dialect(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    /// A property or an attribute. Which of the two it is differs between versions of MLIR.
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.properties.get(name).or_else(|| self.attributes.get(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn integer(&self, name: &str) -> Option<i128> {
        self.get(name)?.as_integer()
    }

    /// MLIR's parser moves an attribute to the properties, if that is where it belongs.
    pub fn set(&mut self, name: &str, value: impl Into<Attribute>) {
        match self.properties.get(name) {
            Some(_) => self.properties.set(name, value.into()),
            None => self.attributes.set(name, value.into()),
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Attribute> {
        self.properties.remove(name).or_else(|| self.attributes.remove(name))
    }

    pub fn all_attributes(&self) -> impl Iterator<Item = &(String, Attribute)> {
        self.properties.0.iter().chain(&self.attributes.0)
    }

    /// The name of the symbol that it defines.
    pub fn symbol(&self) -> Option<String> {
        self.get("sym_name")?.as_string()
    }

    /// The op directly inside this one that defines the symbol `name`.
    pub fn lookup(&self, name: &str) -> Option<&Op> {
        self.children().find(|op| op.symbol().as_deref() == Some(name))
    }

    /// The operands in the groups that `operandSegmentSizes` gives, or else as one group.
    pub fn operand_groups(&self) -> Vec<Vec<Value>> {
        let Some(sizes) = self.get("operandSegmentSizes").and_then(Attribute::as_integers) else {
            return vec![self.operands.clone()];
        };
        let mut operands = self.operands.iter().copied();
        sizes.into_iter().map(|size| operands.by_ref().take(size as usize).collect()).collect()
    }

    pub fn set_operand_groups(&mut self, groups: &[Vec<Value>]) {
        self.operands = groups.concat();
        self.set("operandSegmentSizes", Attribute::array("i32", groups.iter().map(Vec::len)));
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = &Block> {
        self.regions.iter().flat_map(|region| &region.blocks)
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        self.regions.iter_mut().flat_map(|region| &mut region.blocks)
    }

    /// The first block of the first region.
    pub fn body(&self) -> Option<&Block> {
        self.regions.first()?.blocks.first()
    }

    pub fn body_mut(&mut self) -> Option<&mut Block> {
        self.regions.first_mut()?.blocks.first_mut()
    }

    /// The ops directly inside this one.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = &Op> {
        self.blocks().flat_map(|block| &block.ops)
    }

    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Op> {
        self.blocks_mut().flat_map(|block| &mut block.ops)
    }

    /// Its results, and the arguments of its own blocks.
    pub fn defined_values(&self) -> impl Iterator<Item = Value> {
        self.results.iter().chain(self.blocks().flat_map(|block| &block.arguments)).copied()
    }

    /// This op and all inside it, in the order of the text.
    pub fn walk(&self) -> impl Iterator<Item = &Op> {
        self.walk_where(|_| true)
    }

    /// Like [`Op::walk`], but looks inside only the ops that `enter` accepts.
    pub fn walk_where(&self, enter: impl Fn(&Op) -> bool) -> impl Iterator<Item = &Op> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let op = pending.pop()?;
            if !op.regions.is_empty() && enter(op) {
                pending.extend(op.children().rev());
            }
            Some(op)
        })
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Op)) {
        visit(self);
        self.children_mut().for_each(|op| op.walk_mut(visit));
    }

    /// The op that gives each result, among this one and those inside it.
    pub fn definitions(&self) -> HashMap<Value, &Op> {
        self.walk().flat_map(|op| op.results.iter().map(move |&value| (value, op))).collect()
    }

    /// The ops that use each value, among this one and those inside it; once for each use.
    pub fn users(&self) -> HashMap<Value, Vec<&Op>> {
        let mut users: HashMap<Value, Vec<&Op>> = HashMap::new();
        for op in self.walk() {
            op.operands.iter().for_each(|&value| users.entry(value).or_default().push(op));
        }
        users
    }

    /// A copy that defines values of its own. `mapping` gives the operands to change, and gains
    /// the new values.
    pub fn duplicate(&self, values: &mut Values, mapping: &mut HashMap<Value, Value>) -> Op {
        for value in self.walk().flat_map(Op::defined_values) {
            mapping.insert(value, values.add(values[value].clone()));
        }
        let rename = |list: &mut Vec<Value>| {
            list.iter_mut().for_each(|value| *value = *mapping.get(value).unwrap_or(value));
        };
        let mut copy = self.clone();
        copy.walk_mut(&mut |op| {
            rename(&mut op.operands);
            rename(&mut op.results);
            op.blocks_mut().for_each(|block| rename(&mut block.arguments));
        });
        copy
    }
}
