//! Keeps large constants out of the program while it is lowered, so that no pass has to parse or
//! print them. Each stays behind as the name of a resource that has no content.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::sync::Arc;

use anyhow::{Context, Ok, Result};
use mlir_tree::{Attribute, Module, Op, Type};

use crate::emit::Emit;
use crate::views::declare;

/// The pointer through which a program with detached weights finds them. Its caller defines it.
pub const ADDRESS: &str = "mgpu_weights_address";
/// Smaller constants stay, so that passes can fold them.
const SMALLEST_HEX: usize = 4096;
/// From this many bytes of text on, constants do not go through `mlir-opt` even once.
const WORTH_IT: usize = 1 << 20;
const LITERAL: &str = "dense<\"0x";
const LIFTED: &str = "mgpu_literal_";
const ALIGNMENT: usize = 64;
/// A resource's text starts with its alignment.
const ALIGNMENT_HEX: &str = "40000000";

/// The bytes of all large constants, and the range that each resource has among them.
#[derive(Clone, Default)]
pub struct Weights {
    pub bytes: Arc<Vec<u8>>,
    ranges: BTreeMap<String, std::ops::Range<usize>>,
}

/// `name` of `dense_resource<name> : type`.
fn resource_name(attribute: &Attribute) -> Option<&str> {
    Some(attribute.text().strip_prefix("dense_resource<")?.split_once("> : ")?.0)
}

/// The attribute that holds the content of a constant.
fn content_name(op: &Op) -> Option<&'static str> {
    match &*op.name {
        "arith.constant" => Some("value"),
        "tosa.const" => Some("values"),
        "memref.global" if op.has("constant") => Some("initial_value"),
        _ => None,
    }
}

/// The size of a tensor whose literal holds just what its memory does.
fn plain_bytes(tensor: &str) -> Option<u64> {
    let memref = Type::from(tensor.replacen("tensor<", "memref<", 1)).as_memref()?;
    let bits = memref
        .element
        .bits()
        .filter(|it| [8, 16, 32, 64].contains(it) && memref.element != "index")?;
    memref.element_count()?.checked_mul(u64::from(bits) / 8)
}

/// Whether a pass may have to read the program's constants.
fn may_read_constants(module: &Module) -> bool {
    module.ops().any(|op| op.dialect() == "gpu") || module.mentions("#sparse_tensor")
}

/// A large source with a resource's name for each large literal, and the digits of those.
pub fn lift_literals(source: &[u8]) -> Option<(Vec<u8>, Vec<&str>)> {
    let (mut code, mut literals, mut rest) = (Vec::new(), Vec::new(), source);
    while let Some(at) =
        memchr::memmem::find(rest, LITERAL.as_bytes()).filter(|_| source.len() > WORTH_IT)
    {
        let (before, digits) = rest.split_at(at + LITERAL.len());
        let (digits, after) = digits.split_at(memchr::memchr(b'"', digits)?);
        if digits.len() < SMALLEST_HEX {
            code.extend([before, digits].concat());
            rest = after;
        } else {
            code.extend(&before[..at]);
            code.extend(format!("dense_resource<{LIFTED}{}", literals.len()).bytes());
            literals.push(str::from_utf8(digits).ok()?);
            rest = &after[1..];
        }
    }
    (!literals.is_empty()).then(|| ([&code, rest].concat(), literals))
}

/// Parts a source from a large section of resources at its end, which `mlir-opt` need not read.
pub fn split_off_resources(source: &[u8]) -> (&[u8], Option<&str>) {
    const START: &[u8] = b"\n{-#\n  dialect_resources: {\n    builtin: {\n";
    let is_text = source.trim_ascii_end().ends_with(b"\n#-}");
    let start =
        memchr::memmem::find(source, START).filter(|at| is_text && source.len() - at > WORTH_IT);
    let parts = start.and_then(|at| Some((&source[..at], str::from_utf8(&source[at + 1..]).ok()?)));
    parts.map_or((source, None), |(code, resources)| (code, Some(resources)))
}

impl Weights {
    fn add(&mut self, name: &str, hex: &str) -> Result<()> {
        let bytes = Arc::make_mut(&mut self.bytes);
        let start = bytes.len().next_multiple_of(ALIGNMENT);
        bytes.resize(start + hex.len() / 2, 0);
        const_hex::decode_to_slice(hex, &mut bytes[start..])
            .with_context(|| format!("the constant {name} is damaged"))?;
        self.ranges.insert(name.into(), start..self.bytes.len());
        Ok(())
    }

    /// `None` unless each of the literals that were lifted from `module` is one to set aside.
    pub fn of_literals(module: &Module, literals: &[&str]) -> Option<Weights> {
        let mut weights = Weights::default();
        Arc::make_mut(&mut weights.bytes)
            .reserve(literals.iter().map(|hex| hex.len() / 2 + ALIGNMENT).sum());
        for value in module.ops().filter_map(|op| op.get(content_name(op)?)) {
            let Some(name) = resource_name(value) else { continue };
            if let Some(number) = name.strip_prefix(LIFTED) {
                let hex = literals.get(number.parse::<usize>().ok()?)?;
                let bytes = plain_bytes(value.text().split_once("> : ")?.1)?;
                (2 * bytes == hex.len() as u64).then(|| weights.add(name, hex))?.ok()?;
            }
        }
        (weights.ranges.len() == literals.len() && !may_read_constants(module)).then_some(weights)
    }

    /// Takes those that only become globals of the host. `resources` is the module's section of
    /// them, of which it gets back the rest.
    pub fn set_aside(&mut self, module: &mut Module, resources: &str) -> Result<()> {
        if may_read_constants(module) {
            module.resources = resources.into();
            return Ok(());
        }
        let mut outcome = Ok(());
        module.root.walk_mut(&mut |op| {
            let Some(name) = content_name(op) else { return };
            let value = op.get(name).cloned().unwrap_or_else(Attribute::unit);
            if let Some((hex, of)) =
                value.text().strip_prefix(LITERAL).and_then(|it| it.rsplit_once("\"> : "))
                && hex.len() >= SMALLEST_HEX
                && plain_bytes(of).is_some()
            {
                let resource = format!("mgpu_weight_{}", self.ranges.len());
                outcome = std::mem::replace(&mut outcome, Ok(())).and(self.add(&resource, hex));
                op.set(name, format!("dense_resource<{resource}> : {of}"));
            }
        });
        outcome?;

        // A mutable global cannot lie in a file that is mapped for reading.
        let is_mutable = |op: &&Op| {
            op.name != "arith.constant" && op.name != "tosa.const" && !op.has("constant")
        };
        let pinned: Vec<String> = (module.ops().filter(is_mutable).flat_map(Op::all_attributes))
            .filter_map(|(_, value)| resource_name(value).map(str::to_owned))
            .collect();
        let mut kept = String::new();
        for line in resources.lines() {
            let entry = line
                .trim()
                .trim_end_matches(',')
                .strip_suffix('"')
                .and_then(|it| it.split_once(": \"0x"));
            match entry.filter(|(name, hex)| {
                hex.len() >= SMALLEST_HEX && !pinned.iter().any(|it| it == name)
            }) {
                Some((name, hex)) => self.add(name, &hex[ALIGNMENT_HEX.len()..])?,
                None if line.trim() == "}" && kept.ends_with(",\n") => {
                    kept = format!("{}\n{line}\n", &kept[..kept.len() - 2])
                }
                None => writeln!(kept, "{line}")?,
            }
        }
        module.resources = kept.into();
        Ok(())
    }

    /// Appends the content of those resources that `text`, a printed program, names.
    pub fn attach(&self, text: &mut String) {
        let names =
            text.split("dense_resource<").skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
        let used: BTreeMap<_, _> =
            names.filter_map(|name| self.ranges.get_key_value(name)).collect();
        let mut separator = "\n{-#\n  dialect_resources: {\n    builtin: {\n";
        for (name, range) in &used {
            let _ = write!(
                text,
                "{separator}      {name}: \"0x{ALIGNMENT_HEX}{}\"",
                const_hex::encode_upper(&self.bytes[(*range).clone()])
            );
            separator = ",\n";
        }
        if !used.is_empty() {
            *text += "\n    }\n  }\n#-}\n";
        }
    }

    /// Makes a program in the LLVM dialect find its constants behind [`ADDRESS`].
    pub fn detach(&self, Module { root, values, .. }: &mut Module) -> Result<()> {
        let mut offsets: HashMap<String, usize> = HashMap::new();
        root.rewrite(values, |op, b| {
            let range = op
                .get("value")
                .filter(|_| op.name == "llvm.mlir.global")
                .and_then(|it| self.ranges.get(resource_name(it)?));
            match op.symbol().zip(range) {
                Some((name, range)) => _ = offsets.insert(name, range.start),
                None => b.push(op),
            }
            Ok(())
        })?;
        root.rewrite(values, |op, b| {
            let name = op.get("global_name").and_then(|it| it.as_symbol()?.pop());
            let Some(offset) = name.and_then(|name| offsets.get(&name)) else {
                b.push(op);
                return Ok(());
            };
            let holder = b
                .op("llvm.mlir.addressof", &[])
                .with("global_name", Attribute::symbol(&[ADDRESS]))
                .result("!llvm.ptr");
            let start = b.op("llvm.load", &[holder]).result("i64");
            let offset = b
                .op("llvm.mlir.constant", &[])
                .with("value", format!("{offset} : i64"))
                .result("i64");
            let address = b.apply("llvm.add", &[start, offset]);
            b.op("llvm.inttoptr", &[address]).define(&op.results);
            Ok(())
        })?;
        declare(
            root,
            Op::verbatim(ADDRESS, &format!("llvm.mlir.global external @{ADDRESS}() : i64")),
        );
        Ok(())
    }
}
