//! Reads the generic form:
//!
//! ```text
//! %results = "dialect.name"(%operands)[^successors] <{properties}> ({
//!   regions
//! }) {attributes} : (operand types) -> result types loc(location)
//! ```

use std::collections::HashMap;
use std::fmt;

use crate::{
    Aliases, Attribute, Attributes, Block, Location, Module, Op, Region, Type, Value, Values, scan,
};

/// How deeply regions may nest. Walks of the tree recurse, and this keeps them within a stack.
pub const MAX_NESTING: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    pub line: usize,
    pub reason: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} (line {} of the generic form)", self.reason, self.line)
    }
}

impl std::error::Error for ParseError {}

type Result<T> = std::result::Result<T, ParseError>;

/// `%name#index`.
type Name<'a> = (&'a str, usize);

#[derive(Default)]
struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    values: Values,
    types: HashMap<&'a str, Type>,
    defined: HashMap<Name<'a>, Value>,
    /// The keys of `defined`, oldest first, so that a region can forget its own.
    scope: Vec<Name<'a>>,
    /// Values that have been used, and are yet to be defined.
    awaited: HashMap<Name<'a>, Value>,
}

impl Module {
    pub fn parse(text: &str) -> Result<Module> {
        let mut parser = Parser { text, ..Parser::default() };
        let mut aliases = Aliases::default();
        parser.aliases(&mut aliases)?;
        let root = parser.op()?;
        parser.aliases(&mut aliases)?;
        if !parser.rest().is_empty() && !parser.peek("{-#") {
            return parser.fail("expected the end of the file");
        }
        if let Some((name, _)) = parser.awaited.keys().min() {
            return parser.fail(format!("%{name} is never defined"));
        }
        Ok(Module { root, aliases, resources: parser.rest().into(), values: parser.values })
    }
}

impl<'a> Parser<'a> {
    fn fail<T>(&self, reason: impl Into<String>) -> Result<T> {
        let line = self.text[..self.at].matches('\n').count() + 1;
        Err(ParseError { line, reason: reason.into() })
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn skip_blanks(&mut self) {
        loop {
            self.at = self.text.len() - self.rest().trim_ascii_start().len();
            if !self.rest().starts_with("//") {
                return;
            }
            self.at += self.rest().find('\n').unwrap_or(self.rest().len());
        }
    }

    fn peek(&mut self, token: &str) -> bool {
        self.skip_blanks();
        self.rest().starts_with(token)
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { self.fail(format!("expected `{token}`")) }
    }

    fn take(&mut self, length: Option<usize>, what: &str) -> Result<&'a str> {
        let Some(length @ 1..) = length else {
            return self.fail(format!("expected {what}"));
        };
        self.at += length;
        Ok(&self.text[self.at - length..self.at])
    }

    fn word(&mut self) -> Result<&'a str> {
        let is_part = |&byte: &u8| scan::is_name_byte(byte) || byte == b'-';
        self.take(Some(self.rest().bytes().take_while(is_part).count()), "a name")
    }

    fn number(&mut self) -> Result<usize> {
        self.word()?.parse().or_else(|_| self.fail("expected a number"))
    }

    /// A string literal, with its quotes.
    fn string(&mut self) -> Result<&'a str> {
        let end = if self.peek("\"") { scan::string_end(self.rest(), 0) } else { None };
        self.take(end, "a name in quotes")
    }

    fn balanced(&mut self, stops: &[u8], what: &str) -> Result<&'a str> {
        self.skip_blanks();
        Ok(self.take(scan::extent(self.rest(), stops), what)?.trim_ascii_end())
    }

    fn list<T>(&mut self, close: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn aliases(&mut self, aliases: &mut Aliases) -> Result<()> {
        while self.peek("#") || self.peek("!") {
            let start = self.at;
            self.at += 1;
            self.word()?;
            let name = &self.text[start..self.at];
            self.expect("=")?;
            aliases.define(name, self.balanced(b"\n", "an alias's value")?.into());
        }
        Ok(())
    }

    fn dictionary(&mut self) -> Result<Attributes> {
        let entry = |parser: &mut Self| {
            let key = if parser.peek("\"") { parser.string()? } else { parser.word()? };
            let value = if parser.eat("=") { parser.balanced(b",", "an attribute")? } else { "" };
            Ok((key.to_owned(), Attribute::from(value)))
        };
        self.list("}", entry).map(Attributes)
    }

    fn value_type(&mut self) -> Result<Type> {
        const ENDS: &[u8] = b", \t\r\n";
        self.skip_blanks();
        let start = self.at;
        if self.balanced(ENDS, "a type")?.starts_with('(') {
            self.expect("->")?;
            self.balanced(ENDS, "a function's results")?;
        }
        let text = &self.text[start..self.at];
        Ok(self.types.entry(text).or_insert_with(|| text.into()).clone())
    }

    fn location(&mut self) -> Result<Location> {
        if !self.peek("loc(") {
            return Ok(Location::default());
        }
        Ok(Location(self.balanced(b", \t\r\n", "a location")?.into()))
    }

    fn value_name(&mut self) -> Result<&'a str> {
        self.expect("%")?;
        self.word()
    }

    fn operand(&mut self) -> Result<Value> {
        let name = (self.value_name()?, if self.eat("#") { self.number()? } else { 0 });
        Ok(match self.defined.get(&name) {
            Some(&value) => value,
            None => *self.awaited.entry(name).or_insert_with(|| self.values.add("none")),
        })
    }

    fn define(&mut self, name: Name<'a>, value_type: Type) -> Result<Value> {
        let value = self.awaited.remove(&name).unwrap_or_else(|| self.values.add(&value_type));
        self.values[value] = value_type;
        if self.defined.insert(name, value).is_some() {
            return self.fail(format!("%{} is defined twice", name.0));
        }
        self.scope.push(name);
        Ok(value)
    }

    fn label(&mut self) -> Result<String> {
        self.expect("^")?;
        Ok(self.word()?.into())
    }

    fn op(&mut self) -> Result<Op> {
        let group =
            |it: &mut Self| Ok((it.value_name()?, if it.eat(":") { it.number()? } else { 1 }));
        let groups = if self.peek("%") { self.list("=", group)? } else { Vec::new() };
        let name = self.string()?;
        let mut op = Op::new(&name[1..name.len() - 1]);
        self.expect("(")?;
        op.operands = self.list(")", Self::operand)?;
        if self.eat("[") {
            op.successors = self.list("]", Self::label)?;
        }
        if self.eat("<{") {
            op.properties = self.dictionary()?;
            self.expect(">")?;
        }
        if self.eat("(") {
            op.regions = self.list(")", Self::region)?;
        }
        if self.eat("{") {
            op.attributes = self.dictionary()?;
        }
        self.signature(&mut op, &groups)?;
        op.location = self.location()?;
        Ok(op)
    }

    fn signature(&mut self, op: &mut Op, groups: &[(&'a str, usize)]) -> Result<()> {
        self.expect(":")?;
        self.expect("(")?;
        let operands = self.list(")", Self::value_type)?;
        self.expect("->")?;
        let results = if self.eat("(") {
            self.list(")", Self::value_type)?
        } else {
            vec![self.value_type()?]
        };
        let named = groups.iter().fold(0usize, |count, group| count.saturating_add(group.1));
        if operands.len() != op.operands.len() || results.len() != named {
            return self.fail(format!("{} has not one type for each operand and result", op.name));
        }
        let names = groups.iter().flat_map(|&(name, count)| (0..count).map(move |at| (name, at)));
        for (name, result_type) in names.zip(results) {
            op.results.push(self.define(name, result_type)?);
        }
        Ok(())
    }

    fn region(&mut self) -> Result<Region> {
        self.expect("{")?;
        if self.depth == MAX_NESTING {
            return self.fail(format!("regions nest more deeply than the limit of {MAX_NESTING}"));
        }
        self.depth += 1;
        let outer_names = self.scope.len();
        let mut blocks = Vec::new();
        while !self.eat("}") {
            blocks.push(self.block()?);
        }
        for name in self.scope.drain(outer_names..) {
            self.defined.remove(&name);
        }
        self.depth -= 1;
        Ok(Region { blocks })
    }

    fn block(&mut self) -> Result<Block> {
        let mut block = Block::default();
        if self.peek("^") {
            block.label = self.label()?;
            if self.eat("(") {
                block.arguments = self.list(")", Self::block_argument)?;
            }
            self.expect(":")?;
        }
        while !self.peek("^") && !self.peek("}") {
            block.ops.push(self.op()?);
        }
        Ok(block)
    }

    fn block_argument(&mut self) -> Result<Value> {
        let name = self.value_name()?;
        self.expect(":")?;
        let argument_type = self.value_type()?;
        let value = self.define((name, 0), argument_type)?;
        let location = self.location()?;
        self.values.argument_locations.insert(value, location);
        Ok(value)
    }
}
