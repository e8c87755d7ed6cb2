//! Reads MLIR's generic form, in which every op starts a line and has the same shape:
//!
//! ```text
//! %results = "dialect.name"(%operands) <{properties}> ({
//!   regions
//! }) {attributes} : (operand types) -> result types loc(#location)
//! ```

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};

use super::mlir_opt;
use crate::source::Source;
use crate::toolchain::Toolchain;

const DEVICE_REGIONS: [&str; 2] = ["gpu.module", "gpu.launch"];
const LOOPS: [&str; 4] = ["scf.for", "scf.while", "scf.parallel", "affine.for"];

#[derive(Clone)]
pub struct Program {
    text: String,
}

#[derive(Clone, Copy)]
pub struct Op<'a> {
    pub name: &'a str,
    /// The result names as they are defined, such as `%4` or `%4:2`.
    pub results: &'a str,
    /// Whether it is inside a `gpu.module` or a `gpu.launch`.
    pub on_device: bool,
    /// Whether it is inside a structured loop of its function.
    pub in_loop: bool,
    /// The op's first line and its number, counted from 0.
    pub line: &'a str,
    pub number: usize,
    /// The line that has its types, which is another one if it has regions.
    pub last_line: &'a str,
    pub last_number: usize,
    /// What follows the name.
    rest: &'a str,
}

/// New text for some lines, by number.
pub type Edits = BTreeMap<usize, String>;

impl Program {
    /// Has `mlir-opt` parse and verify the source.
    pub fn parse(toolchain: &Toolchain, source: &Source) -> Result<Program> {
        ensure!(
            source.is_mlir() || source.bytes.trim_ascii().is_empty(),
            "{} is not an MLIR program; if it is a SPIR-V module, `mgpu inspect` shows its kernels",
            source.name
        );
        mlir_opt::parse(toolchain, &source.bytes, &source.name)
    }

    pub fn from_generic(text: String) -> Program {
        Program { text }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn edited(&self, edits: &Edits) -> Program {
        let mut text = String::with_capacity(self.text.len());
        for (number, line) in self.text.lines().enumerate() {
            text.push_str(edits.get(&number).map_or(line, String::as_str));
            text.push('\n');
        }
        Program { text }
    }

    /// Every op, in the order of the text.
    pub fn ops(&self) -> Vec<Op<'_>> {
        let mut ops: Vec<Op> = Vec::new();
        let mut open: Vec<usize> = Vec::new();
        // Resources, which may be large, follow the ops.
        for (number, line) in self.text.lines().take_while(|&line| line != "{-#").enumerate() {
            let code = line.trim_start();
            if code.starts_with("})") {
                if let Some(closed) = open.pop() {
                    (ops[closed].last_line, ops[closed].last_number) = (line, number);
                }
            } else if code.starts_with(['%', '"'])
                && let Some((results, named)) = code.split_once('"')
                && let Some((name, rest)) = named.split_once('"')
            {
                let parent = open.last().map(|&parent| ops[parent]);
                let on_device =
                    parent.is_some_and(|it| it.on_device || DEVICE_REGIONS.contains(&it.name));
                let in_loop = parent.is_some_and(|it| it.in_loop || LOOPS.contains(&it.name));
                if line.ends_with("({") {
                    open.push(ops.len());
                }
                ops.push(Op {
                    name,
                    results: results.trim_end_matches([' ', '=']),
                    on_device,
                    in_loop,
                    line,
                    number,
                    last_line: line,
                    last_number: number,
                    rest,
                });
            }
        }
        ops
    }

    /// Whether a type or an attribute contains `pattern`. Strings do not count.
    pub fn mentions(&self, pattern: &str) -> bool {
        self.text.lines().any(|line| {
            line.contains(pattern) && code_of(line).any(|(_, code)| code.contains(pattern))
        })
    }

    /// The name and type of each host function that has a body.
    pub fn host_functions(&self) -> Vec<(String, String)> {
        let defined = |op: &Op| {
            matches!(op.name, "func.func" | "llvm.func")
                && !op.on_device
                && op.last_number > op.number + 1
        };
        let describe = |op: Op| Some((op.symbol()?, op.attribute("function_type")?.to_owned()));
        self.ops().into_iter().filter(defined).filter_map(describe).collect()
    }

    /// The name and the content of each compiled `gpu.module`.
    pub fn binaries(&self) -> Vec<(String, Vec<u8>)> {
        let mut binaries = Vec::new();
        for op in self.ops().iter().filter(|op| op.name == "gpu.binary") {
            for object in list(op.attribute("objects").unwrap_or_default()) {
                // The content is an object's last string.
                let content = unescape(object.rsplit('"').nth(1).unwrap_or_default());
                binaries.push((op.symbol().unwrap_or_default(), content));
            }
        }
        binaries
    }

    /// `file:line:column` of the source that `op` came from.
    pub fn source_position(&self, op: &Op) -> Option<String> {
        let aliases = self.text.lines().filter(|line| line.starts_with("#loc"));
        let aliases: HashMap<&str, &str> =
            aliases.filter_map(|line| line.split_once(" = ")).collect();
        let mut location = op.location();
        // A named, fused or call-site location leads to others; the first is the op's own.
        for _ in 0..=aliases.len() {
            if let Some((file, position)) =
                location.strip_prefix("loc(\"").and_then(|it| it.split_once("\":"))
            {
                let file = String::from_utf8_lossy(&unescape(file)).into_owned();
                return Some(format!("{file}:{}", position.split([' ', ')']).next()?));
            }
            let alias = &location[location.find("#loc")?..];
            location = aliases.get(alias.split([')', ']', ',', ' ']).next()?)?;
        }
        None
    }
}

impl<'a> Op<'a> {
    pub fn dialect(&self) -> &'a str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub fn operands(&self) -> Vec<&'a str> {
        list(self.rest)
    }

    /// `(operand types) -> result types`.
    fn signature(&self) -> &'a str {
        let line = &self.last_line[..self.last_line.len() - self.location().len()];
        let start = code_of(line).filter_map(|(at, code)| Some(at + code.rfind(" : (")?)).last();
        start.map_or("", |start| line[start + 3..].trim_end())
    }

    pub fn operand_types(&self) -> Vec<&'a str> {
        list(self.signature())
    }

    pub fn result_types(&self) -> &'a str {
        let signature = self.signature();
        signature[item_length(signature, ' ')..].trim_start_matches([' ', '-', '>'])
    }

    /// `loc(...)`, for the ops that replace this one.
    pub fn location(&self) -> &'a str {
        self.last_line.rfind(" loc(").map_or("", |at| &self.last_line[at + 1..])
    }

    /// The value of a property or an attribute; empty for a unit attribute.
    pub fn attribute(&self, name: &str) -> Option<&'a str> {
        [self.line, self.last_line].into_iter().find_map(|line| {
            let starts = code_of(line)
                .flat_map(|(at, code)| code.match_indices(name).map(move |it| at + it.0));
            starts.filter(|&at| line[..at].ends_with(['{', ' '])).find_map(|at| {
                let after = &line[at + name.len()..];
                match after.strip_prefix(" = ") {
                    Some(value) => Some(&value[..item_length(value, ',')]),
                    None => after.starts_with([',', '}']).then_some(""),
                }
            })
        })
    }

    pub fn symbol(&self) -> Option<String> {
        let name = unescape(self.attribute("sym_name")?.trim_matches('"'));
        Some(String::from_utf8_lossy(&name).into_owned())
    }

    /// Whether it takes or gives a `!gpu.async.token`.
    pub fn has_tokens(&self) -> bool {
        self.signature().contains("!gpu.async.token")
    }
}

/// The op that defines `value`, among the ops before its use.
pub fn definition<'a>(before: &[Op<'a>], value: &str) -> Option<Op<'a>> {
    let name = value.split('#').next();
    before.iter().rev().find(|op| op.results.split(':').next() == name).copied()
}

/// The stretches of a line outside strings, with their offsets. MLIR prints a quote in a
/// string as `\22`.
pub fn code_of(line: &str) -> impl Iterator<Item = (usize, &str)> {
    let with_offset =
        |at: &mut usize, part| Some((std::mem::replace(at, *at + str::len(part) + 1), part));
    line.split('"').scan(0, with_offset).step_by(2)
}

/// The items of the parenthesised list that `text` starts with.
pub fn list(text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut rest = text.strip_prefix(['(', '[']).unwrap_or_default();
    while let length @ 1.. = item_length(rest, ',') {
        items.push(&rest[..length]);
        rest = rest[length..].strip_prefix(", ").unwrap_or_default();
    }
    items
}

/// How far `text` goes before a `separator` or a closing bracket that is outside all brackets.
fn item_length(text: &str, separator: char) -> usize {
    let mut depth = 0usize;
    for (offset, code) in code_of(text) {
        for (at, character) in code.char_indices() {
            match character {
                // `->` and `>=` close nothing.
                '>' if code[..at].ends_with('-') || code[at..].starts_with(">= ") => {}
                '(' | '[' | '{' | '<' => depth += 1,
                ')' | ']' | '}' | '>' if depth > 0 => depth -= 1,
                ')' | ']' | '}' | '>' => return offset + at,
                _ if character == separator && depth == 0 => return offset + at,
                _ => {}
            }
        }
    }
    text.len()
}

/// The bytes of a string literal, given without its quotes.
pub fn unescape(literal: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(literal.len());
    let mut rest = literal;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let code = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        rest = escaped.get(if code.is_some() { 2 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    bytes
}
