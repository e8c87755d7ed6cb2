//! Holds each integer of an odd width in the next legal one, with zeros above it, and bf16 as i16.
//!
//! The back end widens such integers too, but masks nothing. It also takes a boolean for an
//! unsigned number wherever it is used as one, so that true converts to +1.0 and not to -1.0.

use std::collections::{HashMap, HashSet};

use anyhow::{Ok, Result};
use mlir_tree::{Aliases, Attribute, Builder, Op, Type, Value, Values};

use super::low::{Low, container, mask};
use crate::emit::{Emit, Is};

/// The types that values had, where those were booleans or have been changed.
struct Originals(HashMap<Value, Type>);

pub fn widen(function: &mut Op, values: &mut Values, _: &Aliases) -> Result<()> {
    let mut originals = Originals(HashMap::new());
    for value in function.walk().flat_map(Op::defined_values) {
        let held_in = match values[value].integer_bits() {
            Some(1) => Type::integer(1),
            Some(bits @ ..64) if container(bits) != values[value] => container(bits),
            _ if values[value] == "bf16" => Type::integer(16),
            _ => continue,
        };
        originals.0.insert(value, std::mem::replace(&mut values[value], held_in));
    }
    let selects = function.walk().filter(|op| matches!(&*op.name, "llvm.select" | "llvm.zext"));
    let selected: HashSet<Value> = selects.map(|op| op.results[0]).collect();
    function.rewrite(values, |mut op, b| {
        // A select of 1 or 0 before this op is what the runtime knows the back end's fault by.
        if op.name == "llvm.sitofp"
            && selected.contains(&op.operands[0])
            && !originals.0.contains_key(&op.operands[0])
        {
            op.operands[0] = b.two("or", op.operands[0], op.operands[0]);
        }
        let is_touched =
            op.operands.iter().chain(&op.results).any(|it| originals.0.contains_key(it));
        if !is_touched || originals.rewrite(&op, b).is_none() {
            b.push(op);
        }
        Ok(())
    })?;
    originals.mask_parameters(function, values);
    Ok(())
}

impl Originals {
    fn bits(&self, b: &Builder, value: Value) -> Option<u32> {
        self.0.get(&value).unwrap_or(&b.values[value]).integer_bits().filter(|&bits| bits <= 64)
    }

    /// The value in a legal integer that is no boolean.
    fn get(&self, b: &mut Builder, value: Value, is_signed: bool) -> Value {
        match (self.bits(b, value), b.values[value].bits()) {
            (Some(1), _) => {
                let [yes, no] = [if is_signed { -1 } else { 1 }, 0].map(|it| b.integer(it, "i8"));
                b.choose(value, yes, no)
            }
            (Some(bits), Some(room)) if is_signed && bits < room => {
                let high = b.with("shl", value, room - bits);
                b.with("ashr", high, room - bits)
            }
            _ => value,
        }
    }

    /// Defines `result` as the low bits of `value`.
    fn put(&self, b: &mut Builder, result: Value, value: Value) -> Option<()> {
        let bits = self.bits(b, result)?;
        let value = b.fit(value, container(bits));
        let mask = b.integer(mask(bits), container(bits));
        if bits == 1 {
            let bit = b.two("and", value, mask);
            b.op("llvm.icmp", &[bit, mask])
                .with("predicate", (Is::Equal as u8).to_string())
                .define(&[result]);
        } else {
            b.op("llvm.and", &[value, mask]).define(&[result]);
        }
        Some(())
    }

    /// `None` leaves the op as it is.
    fn rewrite(&self, op: &Op, b: &mut Builder) -> Option<()> {
        let name = op.name.strip_prefix("llvm.")?;
        let is_signed = match name {
            "icmp" => matches!(op.integer("predicate"), Some(2..=5)),
            _ => matches!(
                name,
                "sdiv" | "srem" | "ashr" | "sext" | "sitofp" | "switch" | "getelementptr"
            ),
        };
        let get = |b: &mut Builder| {
            Vec::from_iter(op.operands.iter().map(|&it| self.get(b, it, is_signed)))
        };
        let result = op.results.first().copied();
        let bits = result.and_then(|it| self.bits(b, it));
        let value = match name {
            "mlir.constant" | "extractelement" | "extractvalue" => {
                let original = self.0.get(&result?).filter(|&it| it != "i1")?;
                let literal = b.again(op, &op.operands, original);
                let name = if original == "bf16" { "llvm.bitcast" } else { "llvm.zext" };
                b.op(name, &[literal]).define(&op.results);
                return Some(());
            }
            "icmp" | "sitofp" | "uitofp" | "store" | "getelementptr" | "inttoptr" => {
                let mut widened = op.clone();
                widened.operands = get(b);
                b.push(widened);
                return Some(());
            }
            "switch" => {
                let mut widened = op.clone();
                widened.operands[0] = self.get(b, op.operands[0], true);
                let cases = op.get("case_values")?;
                let cases = format!(
                    "{} : vector<{}x{}>",
                    cases.without_type(),
                    op.successors.len() - 1,
                    b.values[widened.operands[0]]
                );
                widened.set("case_values", cases);
                b.push(widened);
                return Some(());
            }
            "add" | "sub" | "mul" | "udiv" | "urem" | "sdiv" | "srem" | "shl" | "lshr" | "ashr" => {
                // Without the old op's flags, which speak of the old width.
                let operands = get(b);
                b.apply(&op.name, &operands)
            }
            "trunc" | "zext" => get(b)[0],
            "sext" => {
                let value = get(b)[0];
                b.fit_signed(value, container(bits?))
            }
            "fptosi" | "fptoui" | "load" | "ptrtoint" => {
                b.again(op, &op.operands, container(bits?))
            }
            "intr.ctpop" | "intr.ctlz" | "intr.cttz" => {
                let (bits, mut value) = (bits?, get(b)[0]);
                if name == "intr.cttz" {
                    value = b.with("or", value, 1u64 << bits);
                }
                let count = b.again(op, &[value], container(bits));
                let spare = if name == "intr.ctlz" { container(bits).bits()? - bits } else { 0 };
                b.with("sub", count, spare)
            }
            _ => return None,
        };
        self.put(b, result?, value)
    }

    /// The host leaves the spare bits of an argument undefined.
    fn mask_parameters(&self, function: &mut Op, values: &mut Values) {
        let mut b = Builder::new(values, function.location.clone());
        let Some(body) = function.body_mut() else {
            return;
        };
        let is_changed = |it: &Value| self.0.get(it).is_some_and(|old| old != "i1");
        if !body.arguments.iter().any(is_changed) {
            return;
        }
        for parameter in &mut body.arguments {
            if is_changed(parameter) && self.bits(&b, *parameter).is_some() {
                let raw = b.values.add(b.type_of(*parameter));
                self.put(&mut b, std::mem::replace(parameter, raw), raw);
            }
        }
        let signature = super::interface::kernel_type(b.values, &body.arguments);
        body.ops.splice(0..0, b.ops);
        function.set("function_type", Attribute::from(&signature));
    }
}
