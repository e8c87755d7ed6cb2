//! A model repeats its layers. Each op that occurs several times moves to a function, is tiled
//! there once, and its launch is then put back in each place.

use std::collections::HashMap;

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Module, Op, Region, Type, Value, Values};

use super::launches::GROUPS;
use super::names::content;
use super::tiling::for_each_outside_loops;
use crate::host::loops::captures;
use crate::views::callee;

const PREFIX: &str = "mgpu_repeated_";

pub fn extract(Module { root, values, .. }: &mut Module) -> Result<()> {
    let constants = root.walk().filter(|op| op.name == "arith.constant");
    let constants: HashMap<Value, Op> = constants.map(|op| (op.results[0], op.clone())).collect();
    let is_work =
        |op: &Op| op.results.is_empty() && (op.name == "linalg.generic" || op.has(GROUPS));
    let mut functions: Vec<Op> = Vec::new();
    let (mut counts, mut names) = (HashMap::<String, usize>::new(), HashMap::new());
    for is_counting in [true, false] {
        for host in root.children_mut().filter(|op| op.name == "func.func") {
            for_each_outside_loops(host, &is_work, &mut |op| {
                let Some((mut function, arguments)) = function_of(op, values, &constants) else {
                    return;
                };
                let key = content(&function, values);
                if is_counting {
                    *counts.entry(key).or_default() += 1;
                } else if counts[&key] > 1 {
                    let name = names.entry(key).or_insert_with(|| {
                        let name = format!("{PREFIX}{}", functions.len());
                        function.set("sym_name", Attribute::string(&name));
                        functions.push(function);
                        name
                    });
                    *op = Op::new("func.call");
                    op.operands = arguments;
                    op.set("callee", Attribute::symbol(&[name]));
                }
            });
        }
    }
    root.regions[0].blocks[0].ops.extend(functions);
    Ok(())
}

/// A function that does what `op` does, and its arguments. A dynamic size is left where it is,
/// since more may be known of it there.
fn function_of(
    op: &Op,
    values: &mut Values,
    constants: &HashMap<Value, Op>,
) -> Option<(Op, Vec<Value>)> {
    let (mut mapping, mut body, mut arguments) = (HashMap::new(), Vec::new(), Vec::new());
    for used in [op.operands.clone(), captures(op)].concat() {
        if mapping.contains_key(&used) {
            continue;
        }
        if let Some(constant) = constants.get(&used) {
            body.push(constant.duplicate(values, &mut mapping));
        } else {
            values[used].as_memref()?.element_count()?;
            mapping.insert(used, values.add(values[used].clone()));
            arguments.push(used);
        }
    }
    body.extend([op.duplicate(values, &mut mapping), Op::new("func.return")]);
    let mut function = Op::new("func.func");
    function.location = op.location.clone();
    function.set("function_type", Type::function(&values.types_of(&arguments), &[]).text());
    function.regions.push(Region::of(arguments.iter().map(|it| mapping[it]).collect(), body));
    Some((function, arguments))
}

pub fn put_back(Module { root, values, .. }: &mut Module) -> Result<()> {
    let is_repeated = |op: &mut Op| {
        op.name == "func.func" && op.symbol().is_some_and(|name| name.starts_with(PREFIX))
    };
    let functions = root.regions[0].blocks[0].ops.extract_if(.., is_repeated);
    let functions: HashMap<_, Op> = functions.map(|op| (op.symbol(), op)).collect();
    root.rewrite(values, |op, b| {
        let Some(body) = functions.get(&callee(&op)).and_then(Op::body) else {
            b.push(op);
            return Ok(());
        };
        let mut mapping = body.arguments.iter().copied().zip(op.operands).collect();
        for op in body.ops.iter().filter(|op| op.name != "func.return") {
            let copy = op.duplicate(b.values, &mut mapping);
            b.push(copy);
        }
        Ok(())
    })
}
