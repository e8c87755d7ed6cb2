//! MLIR's generic form, as `mlir-opt --mlir-print-op-generic` prints it, as a tree of ops.
//!
//! No dialect is known here. Types and attributes stay text, with views of the few kinds that
//! rewrites take apart. Parsing and printing take time linear in the size of the text.
#![forbid(unsafe_code)]

mod attribute;
mod build;
mod op;
mod parse;
mod print;
mod scan;
mod types;

use std::collections::HashMap;
use std::sync::Arc;

pub use attribute::{Attribute, Attributes};
pub use build::{Builder, NewOp};
pub use op::{Block, Location, Op, Region, Value, Values};
pub use parse::{MAX_NESTING, ParseError};
pub use types::{MemRef, Type, Vector};

/// A whole file: one top-level op, and what its text refers to.
#[derive(Clone, Debug)]
pub struct Module {
    pub root: Op,
    pub values: Values,
    pub aliases: Aliases,
    /// The `{-# ... #-}` section, which holds the bytes of `dense_resource` constants.
    pub resources: Arc<str>,
}

/// Definitions such as `#map = affine_map<...>`, each after those that it uses.
#[derive(Clone, Debug, Default)]
pub struct Aliases {
    definitions: Vec<(String, Attribute)>,
    positions: HashMap<String, usize>,
}

impl Aliases {
    fn define(&mut self, name: &str, value: Attribute) {
        self.positions.insert(name.to_owned(), self.definitions.len());
        self.definitions.push((name.to_owned(), value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Attribute)> {
        self.definitions.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Attribute> {
        self.definitions.iter_mut().map(|(_, value)| value)
    }

    /// What `text` stands for, or `text` itself if it is no alias.
    pub fn resolve<'a>(&'a self, text: &'a str) -> &'a str {
        self.positions.get(text).map_or(text, |&at| self.definitions[at].1.text())
    }

    /// `file:line:column` of the source that `location` leads to.
    pub fn source_position(&self, location: &Location) -> Option<String> {
        self.trail(location).find_map(Location::file_position)
    }

    /// The name that `location` gives to that source, such as a function's.
    pub fn source_name(&self, location: &Location) -> Option<String> {
        self.trail(location).find_map(Location::name)
    }

    /// A named, fused or call-site location leads to others; the first is the op's own.
    fn trail<'a>(&'a self, location: &'a Location) -> impl Iterator<Item = &'a str> {
        let next = |text: &&'a str| {
            let alias = scan::names(text).map(|at| &text[at]).find(|it| it.starts_with("#loc"))?;
            Some(self.resolve(alias))
        };
        std::iter::successors(Some(location.text()), next).take(self.definitions.len() + 1)
    }
}

impl Module {
    /// Every op, each before those inside it.
    pub fn ops(&self) -> impl Iterator<Item = &Op> {
        self.root.walk()
    }

    /// Whether a type or an attribute uses a name that starts with `prefix`, such as `#spirv.`.
    /// The contents of strings do not count.
    pub fn mentions(&self, prefix: &str) -> bool {
        let within = |text: &str| {
            text.contains(prefix) && scan::names(text).any(|at| text[at].starts_with(prefix))
        };
        self.aliases.iter().any(|(_, value)| within(value.text()))
            || self.ops().any(|op| {
                op.all_attributes().any(|(_, value)| within(value.text()))
                    || op.defined_values().any(|value| within(self.values[value].text()))
            })
    }

    /// A file that holds only `op`, in a module of its own.
    pub fn print_alone(&self, op: &Op) -> String {
        print::file(&self.aliases, op, &self.values, &self.resources)
    }
}
