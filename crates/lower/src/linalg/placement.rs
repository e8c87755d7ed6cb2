//! Decides where each buffer lives.
//!
//! What only kernels use is device memory, and constants among that are copied there once. The
//! rest stays the host's, and is registered for as long as kernels may use it.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Builder, MemRef, Module, Op, Type, Value, Values};

use super::schedule::fill;
use crate::emit::{Emit, Layout, element_bytes};
use crate::host::registration::register_buffers;
use crate::views::{declare, host_ops, is_view, underlying};

const WEIGHTS: &str = "mgpu_weights";
pub const FREE_WEIGHTS: &str = "mgpu_free_weights";
const ALIGNMENT: u64 = 64;

/// The buffers that kernels use, and those of them that nothing else does.
fn uses(module: &Module) -> (HashSet<Value>, HashSet<Value>) {
    let definitions = module.root.definitions();
    let (mut by_kernels, mut by_host) = (HashSet::new(), HashSet::new());
    for op in host_ops(&module.root) {
        let operands = op.operands.iter().filter(|&&it| module.values[it].is_memref());
        let origins = operands.map(|&it| underlying(&definitions, it));
        match &*op.name {
            "gpu.launch_func" | "gpu.memset" => by_kernels.extend(origins),
            "memref.dim" | "memref.dealloc" => {}
            // A reshape reads its second operand.
            _ if is_view(op) => by_host.extend(origins.skip(1)),
            _ => by_host.extend(origins),
        }
    }
    let alone = &by_kernels - &by_host;
    (by_kernels, alone)
}

fn plain_memref(of: &Type) -> Option<MemRef> {
    of.as_memref().filter(|it| it.layout.is_none() && it.space.is_none())
}

/// The constants that only kernels read: each one's offset in the device's copy, and its type.
#[derive(Default)]
struct Weights {
    places: BTreeMap<String, (u64, Type)>,
    bytes: u64,
}

impl Weights {
    fn find(module: &Module, on_device: &HashSet<Value>) -> Weights {
        let constants =
            module.root.children().filter(|op| op.name == "memref.global" && op.has("constant"));
        let constants: HashSet<String> = constants.filter_map(Op::symbol).collect();
        let mut weights = Weights::default();
        let functions = module.root.children().filter(|op| op.name == "func.func");
        for op in functions.flat_map(Op::walk) {
            if let Some(name) = global_name(op)
                .filter(|it| constants.contains(it) && !weights.places.contains_key(it))
                && on_device.contains(&op.results[0])
                && let Some(memref) = plain_memref(&module.values[op.results[0]])
                && let Some((count @ 1.., size)) =
                    memref.element_count().zip(element_bytes(&memref.element))
            {
                weights.places.insert(name, (weights.bytes, memref.into()));
                weights.bytes += (count * size).next_multiple_of(ALIGNMENT);
            }
        }
        weights
    }

    fn block_type(&self) -> Type {
        format!("memref<{}xi8>", self.bytes).into()
    }

    fn functions(&self) -> Op {
        let block = self.block_type();
        let copy = |(name, (offset, of)): (&String, &(u64, Type))| {
            let name = Attribute::symbol(&[name]);
            format!(
                "%from{offset} = memref.get_global {name} : {of}
                 %at{offset} = arith.constant {offset} : index
                 %to{offset} = memref.view %block[%at{offset}][] : {block} to {of}
                 gpu.memcpy %to{offset}, %from{offset} : {of}, {of}\n"
            )
        };
        let copies: String = self.places.iter().map(copy).collect();
        Op::verbatim(
            WEIGHTS,
            &fill(
                include_str!("../../library/weights.mlir"),
                &[("BLOCK", &block), ("COPIES", &copies)],
            ),
        )
    }

    /// Makes the function's constants views of the device's copy. Gives the values that it made.
    fn redirect(
        &self,
        function: &mut Op,
        module_values: &mut Values,
        on_device: &HashSet<Value>,
    ) -> Result<()> {
        let place = |op: &Op| {
            self.places.get(&global_name(op)?).filter(|_| on_device.contains(&op.results[0]))
        };
        if !function.walk().any(|op| place(op).is_some()) {
            return Ok(());
        }
        // At the start, since a call in a chain of launches would make the host wait for them.
        let mut b = Builder::new(module_values, function.location.clone());
        let block = b.call(WEIGHTS, &[], &[self.block_type()])[0];
        let (start, is_main) = (b.ops, function.symbol().as_deref() == Some("main"));
        function.regions[0].blocks[0].ops.splice(..0, start);
        function.rewrite(module_values, |op, b| {
            if let Some((offset, _)) = place(&op) {
                let offset = b.index(offset);
                b.op("memref.view", &[block, offset]).define(&op.results);
                return Ok(());
            }
            if is_main && op.name == "func.return" {
                b.call(FREE_WEIGHTS, &[], &[]);
            }
            b.push(op);
            Ok(())
        })
    }
}

fn global_name(op: &Op) -> Option<String> {
    op.get("name").filter(|_| op.name == "memref.get_global")?.as_symbol()?.pop()
}

pub fn place(module: &mut Module) -> Result<()> {
    let (by_kernels, on_device) = uses(module);
    let weights = Weights::find(module, &on_device);
    let is_movable = |op: &&Op| {
        op.name == "memref.alloc"
            && on_device.contains(&op.results[0])
            && plain_memref(&module.values[op.results[0]]).is_some()
    };
    let moved: HashSet<Value> =
        host_ops(&module.root).filter(is_movable).map(|op| op.results[0]).collect();
    let is_weight = |op: &&Op| global_name(op).is_some_and(|it| weights.places.contains_key(&it));
    let copied = host_ops(&module.root)
        .filter(is_weight)
        .map(|op| op.results[0])
        .filter(|it| on_device.contains(it));
    let mut on_host: HashSet<Value> = &(&by_kernels - &moved) - &copied.collect();

    let callees = module.ops().filter_map(|op| op.get("callee")?.as_symbol()?.pop());
    let callees: HashSet<String> = callees.collect();
    let is_entry =
        |op: &Op| op.name == "func.func" && op.symbol().is_some_and(|it| !callees.contains(&it));
    let arguments = module
        .root
        .children()
        .filter(|op| is_entry(op))
        .filter_map(Op::body)
        .flat_map(|it| &it.arguments);
    let arguments: HashSet<Value> =
        arguments.copied().filter(|&it| module.values[it].is_memref()).collect();
    let direct = &arguments & &on_host;
    on_host.retain(|it| !arguments.contains(it));
    // What comes through a call or a branch may be any buffer, an argument too.
    let definitions = module.root.definitions();
    let is_in_sight = |it: &Value| {
        definitions.get(it).is_some_and(|op| op.dialect() == "memref" && op.name != "memref.load")
    };
    let arguments = if on_host.iter().all(is_in_sight) { direct } else { arguments };

    let Module { root, values, .. } = module;
    for function in root.children_mut().filter(|op| op.name == "func.func") {
        weights.redirect(function, values, &on_device)?;
    }
    move_to_device(module, &moved)?;
    register_buffers(module, &Vec::from_iter(on_host))?;
    let Module { root, values, .. } = module;
    for function in root.children_mut().filter(|op| op.name == "func.func" && op.body().is_some()) {
        let is_entry = is_entry(function);
        end_registrations(function, values, is_entry)?;
        register_arguments(function, values, |it| arguments.contains(it))?;
    }
    if weights.bytes > 0 {
        declare(root, weights.functions());
    }
    Ok(())
}

/// The origin of each buffer that one of the ops `names` takes.
fn origins(root: &Op, names: &[&str]) -> HashMap<Value, Value> {
    let definitions = root.definitions();
    let operands = root.walk().filter(|op| names.contains(&&*op.name)).flat_map(|op| &op.operands);
    operands.map(|&it| (it, underlying(&definitions, it))).collect()
}

fn move_to_device(Module { root, values, .. }: &mut Module, moved: &HashSet<Value>) -> Result<()> {
    let freed = origins(root, &["memref.dealloc"]);
    root.rewrite(values, |op, b| {
        match &*op.name {
            "memref.alloc" if moved.contains(&op.results[0]) => {
                b.op("gpu.alloc", &[])
                    .groups(&[Vec::new(), op.operands, Vec::new()])
                    .define(&op.results);
            }
            "memref.dealloc" if moved.contains(&freed[&op.operands[0]]) => {
                b.op("gpu.dealloc", &[freed[&op.operands[0]]]).finish();
            }
            _ => b.push(op),
        }
        Ok(())
    })
}

/// Undoes each registration where its buffer is freed or leaves the program: on a GPU it may hold a
/// copy of the buffer.
fn end_registrations(function: &mut Op, values: &mut Values, is_entry: bool) -> Result<()> {
    let ends: &[&str] =
        if is_entry { &["memref.dealloc", "func.return"] } else { &["memref.dealloc"] };
    let (registered, leaving) =
        (origins(function, &["gpu.host_register"]), origins(function, ends));
    function.rewrite(values, |op, b| {
        if ends.contains(&&*op.name) {
            let gone: Vec<_> = op.operands.iter().filter_map(|it| leaving.get(it)).collect();
            let mut ended: Vec<Value> =
                registered.iter().filter(|it| gone.contains(&it.1)).map(|it| *it.0).collect();
            ended.sort_unstable();
            ended.into_iter().for_each(|buffer| b.op("gpu.host_unregister", &[buffer]).finish());
        }
        b.push(op);
        Ok(())
    })
}

/// Registers the memref arguments that `is_wanted` accepts, for the length of the call.
pub fn register_arguments(
    function: &mut Op,
    values: &mut Values,
    is_wanted: impl Fn(&Value) -> bool,
) -> Result<()> {
    let mut b = Builder::new(values, function.location.clone());
    let Some(entry) = function.body_mut() else { return Ok(()) };
    let spans: Vec<Value> = entry
        .arguments
        .iter()
        .filter(|it| is_wanted(it))
        .filter_map(|&it| span(&mut b, it))
        .collect();
    spans.iter().for_each(|&span| b.op("gpu.host_register", &[span]).finish());
    entry.ops.splice(..0, b.ops);
    function.rewrite(values, |op, b| {
        if op.name == "func.return" {
            spans.iter().for_each(|&span| b.op("gpu.host_unregister", &[span]).finish());
        }
        b.push(op);
        Ok(())
    })
}

/// An unranked memref of the memory from a buffer's lowest element to its highest.
fn span(b: &mut Builder, buffer: Value) -> Option<Value> {
    let memref = b.values[buffer].as_memref().filter(|it| it.space.is_none())?;
    let mut whole = buffer;
    if memref.layout.is_some() {
        let Layout { base, mut offset, sizes, strides } = Layout::of(b, buffer)?;
        let mut length = b.index(1);
        for (size, stride) in sizes.into_iter().zip(strides) {
            let size = b.apply_with("arith.maxsi", size, 1);
            let last = b.apply_with("arith.subi", size, 1);
            let reach = b.apply("arith.muli", &[last, stride]);
            // A stride may be negative.
            let [back, ahead] = ["arith.minsi", "arith.maxsi"].map(|it| b.apply_with(it, reach, 0));
            let extent = b.apply("arith.subi", &[ahead, back]);
            offset = b.apply("arith.addi", &[offset, back]);
            length = b.apply("arith.addi", &[length, extent]);
        }
        let flat = MemRef {
            shape: Some(vec![None]),
            layout: Some("strided<[1], offset: ?>".into()),
            ..memref.clone()
        };
        whole = (b.op("memref.reinterpret_cast", &[]))
            .groups(&[vec![base], vec![offset], vec![length], Vec::new()])
            .with("static_offsets", Attribute::array("i64", [i64::MIN]))
            .with("static_sizes", Attribute::array("i64", [i64::MIN]))
            .with("static_strides", Attribute::array("i64", [1]))
            .result(flat);
    }
    Some(b.cast("memref.cast", whole, MemRef { shape: None, layout: None, ..memref }))
}
