//! Keeps large constants out of the program while it is lowered, so that no pass has to parse or
//! print them. Each stays behind as the name of a resource that has no content.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use anyhow::{Context, Ok, Result};
use mlir_tree::{Attribute, Module, Op, Type};

use crate::emit::Emit;
use crate::views::declare;

/// The pointer through which a program with detached weights finds them. Its caller defines it.
pub const ADDRESS: &str = "mgpu_weights_address";
/// Smaller constants stay, so that passes can fold them.
const SMALLEST_HEX: usize = 4096;
const ALIGNMENT: usize = 64;
/// A resource's text starts with its alignment.
const ALIGNMENT_HEX: &str = "40000000";

/// The bytes of all large constants, and the range that each resource has among them.
#[derive(Clone, Default)]
pub struct Weights {
    pub bytes: Vec<u8>,
    ranges: BTreeMap<String, std::ops::Range<usize>>,
}

/// `name` of `dense_resource<name> : type`.
fn resource_name(attribute: &Attribute) -> Option<&str> {
    Some(attribute.text().strip_prefix("dense_resource<")?.split_once("> : ")?.0)
}

impl Weights {
    fn add(&mut self, name: &str, hex: &str) -> Result<()> {
        let start = self.bytes.len().next_multiple_of(ALIGNMENT);
        self.bytes.resize(start + hex.len() / 2, 0);
        hex::decode_to_slice(hex, &mut self.bytes[start..])
            .with_context(|| format!("the constant {name} is damaged"))?;
        self.ranges.insert(name.into(), start..self.bytes.len());
        Ok(())
    }

    /// Takes those that only become globals of the host. Others may be read by a pass.
    pub fn set_aside(module: &mut Module) -> Result<Weights> {
        let mut weights = Weights::default();
        let has_kernels = module.ops().any(|op| op.dialect() == "gpu");
        if has_kernels || module.mentions("#sparse_tensor") {
            return Ok(weights);
        }
        let mut outcome = Ok(());
        module.root.walk_mut(&mut |op| {
            let name = match &*op.name {
                "arith.constant" => "value",
                "tosa.const" => "values",
                "memref.global" if op.has("constant") => "initial_value",
                _ => return,
            };
            let value = op.get(name).cloned().unwrap_or_else(Attribute::unit);
            if let Some((hex, of)) =
                value.text().strip_prefix("dense<\"0x").and_then(|it| it.rsplit_once("\"> : "))
                && hex.len() >= SMALLEST_HEX
                && let Some(memref) = Type::from(of.replacen("tensor<", "memref<", 1)).as_memref()
                && matches!(memref.element.bits(), Some(8 | 16 | 32 | 64))
                && memref.element != "index"
            {
                let resource = format!("mgpu_weight_{}", weights.ranges.len());
                outcome = std::mem::replace(&mut outcome, Ok(())).and(weights.add(&resource, hex));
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
        for line in module.resources.lines() {
            let entry = line
                .trim()
                .trim_end_matches(',')
                .strip_suffix('"')
                .and_then(|it| it.split_once(": \"0x"));
            match entry.filter(|(name, hex)| {
                hex.len() >= SMALLEST_HEX && !pinned.iter().any(|it| it == name)
            }) {
                Some((name, hex)) => weights.add(name, &hex[ALIGNMENT_HEX.len()..])?,
                None if line.trim() == "}" && kept.ends_with(",\n") => {
                    kept = format!("{}\n{line}\n", &kept[..kept.len() - 2])
                }
                None => writeln!(kept, "{line}")?,
            }
        }
        module.resources = kept.into();
        Ok(weights)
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
                hex::encode_upper(&self.bytes[(*range).clone()])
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
