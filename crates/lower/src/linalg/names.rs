//! Keeps one of each distinct kernel, under a name that no other has, and gathers them in modules.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Block, Module, Op, Value, Values};

use crate::legalize::interface::GENERATED;
use crate::views::{for_each_scope, is_kernel};

/// Each module takes a process to compile, and several of those can run at once.
const KERNELS_PER_MODULE: usize = 32;

/// All of a module or a function but its own name and its locations.
pub fn content(module: &Op, values: &Values) -> String {
    let (mut text, mut numbers) = (String::new(), HashMap::<Value, usize>::new());
    for op in module.walk().skip(1) {
        for value in op.defined_values().chain(op.operands.iter().copied()) {
            let next = numbers.len();
            let _ = write!(text, "{} {} ", numbers.entry(value).or_insert(next), values[value]);
        }
        let sizes: Vec<_> = op.blocks().map(|block| block.ops.len()).collect();
        let _ = writeln!(
            text,
            "{} {:?} {sizes:?} {:?}",
            op.name,
            op.successors,
            Vec::from_iter(op.all_attributes())
        );
    }
    text
}

pub fn name_kernels(Module { root, values, .. }: &mut Module) -> Result<()> {
    for_each_scope(root, &mut |scope| {
        let mut kept: HashMap<String, String> = HashMap::new();
        let mut uses_of_name: HashMap<String, usize> = HashMap::new();
        let mut new_names: HashMap<String, String> = HashMap::new();
        let Some(body) = scope.body_mut() else { return Ok(()) };
        body.ops.retain_mut(|module| {
            let kernel = module.children().find(|op| is_kernel(op)).and_then(Op::symbol);
            let (Some(mut name), Some(old_name)) =
                (kernel.filter(|_| module.name == "gpu.module"), module.symbol())
            else {
                return true;
            };
            let content = content(module, values);
            if let Some(equal) = kept.get(&content) {
                new_names.insert(old_name, equal.clone());
                return false;
            }
            let uses = uses_of_name.entry(name.clone()).or_default();
            *uses += 1;
            if *uses > 1 {
                name = format!("{name}_{uses}");
            }
            module.set("sym_name", Attribute::string(module_name(&name)));
            module.children_mut().filter(|op| is_kernel(op)).for_each(|op| {
                op.set("sym_name", Attribute::string(&name));
                op.set(GENERATED, "");
            });
            kept.insert(content, name.clone());
            new_names.insert(old_name, name);
            true
        });
        let homes = gather(body);
        for function in body.ops.iter_mut().filter(|op| op.name != "builtin.module") {
            function.walk_mut(&mut |op| {
                let path = op
                    .get("kernel")
                    .filter(|_| op.name == "gpu.launch_func")
                    .and_then(Attribute::as_symbol);
                if let Some(name) = path.and_then(|path| new_names.get(&path[0])) {
                    op.set("kernel", Attribute::symbol(&[&homes[name], name]));
                }
            });
        }
        Ok(())
    })
}

/// Moves kernels that are alone in their modules together. Gives the module of each kernel.
fn gather(body: &mut Block) -> HashMap<String, String> {
    let (mut homes, mut open) = (HashMap::new(), None::<usize>);
    for mut op in std::mem::take(&mut body.ops) {
        let kernel = op.children().find(|it| is_kernel(it)).and_then(Op::symbol);
        let Some(kernel) = kernel.filter(|_| op.name == "gpu.module") else {
            body.ops.push(op);
            continue;
        };
        let is_alone = op.children().count() == 1;
        let has_room = |&at: &usize| body.ops[at].children().count() < KERNELS_PER_MODULE;
        if let Some(home) = open.filter(|at| is_alone && has_room(at)).map(|at| &mut body.ops[at]) {
            homes.insert(kernel, home.symbol().unwrap_or_default());
            home.regions[0].blocks[0].ops.append(&mut op.regions[0].blocks[0].ops);
        } else {
            homes.insert(kernel, op.symbol().unwrap_or_default());
            open = is_alone.then_some(body.ops.len()).or(open);
            body.ops.push(op);
        }
    }
    homes
}

/// It shares a symbol table with the program's functions.
fn module_name(kernel: &str) -> String {
    format!("mgpu_{kernel}")
}
