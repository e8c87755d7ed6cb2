//! Writes the generic form. Values are numbered in the order in which they appear, so equal trees
//! have equal text.

use std::collections::HashMap;
use std::fmt::{self, Write};

use crate::{Aliases, Attributes, Block, Location, Module, Op, Value, Values};

impl fmt::Display for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.print_alone(&self.root))
    }
}

pub fn file(aliases: &Aliases, op: &Op, values: &Values, resources: &str) -> String {
    let mut printer = Printer { text: String::new(), values, numbers: HashMap::new() };
    for (name, value) in aliases.iter() {
        printer.text.extend([name, " = ", value.text(), "\n"]);
    }
    printer.op(op);
    printer.text + resources
}

struct Printer<'a> {
    text: String,
    values: &'a Values,
    numbers: HashMap<Value, usize>,
}

impl Printer<'_> {
    fn list<T>(&mut self, ends: [&str; 2], items: &[T], mut item: impl FnMut(&mut Self, &T)) {
        self.text.push_str(ends[0]);
        for (position, it) in items.iter().enumerate() {
            self.text.push_str(if position == 0 { "" } else { ", " });
            item(self, it);
        }
        self.text.push_str(ends[1]);
    }

    fn optional_list<T>(&mut self, ends: [&str; 2], items: &[T], item: impl FnMut(&mut Self, &T)) {
        if !items.is_empty() {
            self.list(ends, items, item);
        }
    }

    fn value(&mut self, value: &Value) {
        let next = self.numbers.len();
        let _ = write!(self.text, "%v{}", self.numbers.entry(*value).or_insert(next));
    }

    fn value_type(&mut self, value: &Value) {
        self.text.push_str(self.values[*value].text());
    }

    fn location(&mut self, location: &Location) {
        if !location.text().is_empty() {
            self.text.extend([" ", location.text()]);
        }
    }

    fn dictionary(&mut self, ends: [&str; 2], attributes: &Attributes) {
        self.optional_list(ends, &attributes.0, |printer, (name, value)| {
            let equals = if value.text().is_empty() { "" } else { " = " };
            printer.text.extend([name, equals, value.text()]);
        });
    }

    fn op(&mut self, op: &Op) {
        if let Some(source) = &op.source {
            return self.text.extend([source, "\n"]);
        }
        self.optional_list(["", " = "], &op.results, Self::value);
        self.text.extend(["\"", &op.name, "\""]);
        self.list(["(", ")"], &op.operands, Self::value);
        self.optional_list(["[", "]"], &op.successors, |it, label| it.text.extend(["^", label]));
        self.dictionary([" <{", "}>"], &op.properties);
        self.optional_list([" (", ")"], &op.regions, |printer, region| {
            printer.text.push_str("{\n");
            region.blocks.iter().for_each(|block| printer.block(block));
            printer.text.push('}');
        });
        self.dictionary([" {", "}"], &op.attributes);
        self.list([" : (", ")"], &op.operands, Self::value_type);
        self.list([" -> (", ")"], &op.results, Self::value_type);
        self.location(&op.location);
        self.text.push('\n');
    }

    fn block(&mut self, block: &Block) {
        self.text.extend(["^", if block.label.is_empty() { "entry" } else { &block.label }]);
        self.optional_list(["(", ")"], &block.arguments, |printer, argument| {
            printer.value(argument);
            printer.text.push_str(": ");
            printer.value_type(argument);
            if let Some(location) = printer.values.argument_locations.get(argument) {
                printer.location(location);
            }
        });
        self.text.push_str(":\n");
        block.ops.iter().for_each(|op| self.op(op));
    }
}
