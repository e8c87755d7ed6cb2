//! Runs each `scf.forall` that is mapped to blocks or threads on the device.
//!
//! Stock MLIR needs a transform script for that, and otherwise runs the loop on the host. Each
//! block or thread here strides through the iterations, so a launch of any size is right.

use anyhow::{Ok, Result};
use mlir_tree::{Aliases, Attribute, Builder, Module, Op, Value, Values};

use super::loops::{Space, captures, launch};
use super::registration;
use crate::emit::{Emit, Is};
use crate::kernel::memory::is_workgroup;
use crate::views::{host_ops, is_view, refusal};

const MOST_THREADS: i64 = 256;
const MOST_BLOCKS: u32 = 65535;

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Block,
    Thread,
}

fn level(op: &Op) -> Option<Level> {
    let mapping = op.get("mapping").filter(|_| op.name == "scf.forall")?.as_list()?;
    match mapping.first()?.mnemonic() {
        "#gpu.block" => Some(Level::Block),
        "#gpu.thread" | "#gpu.warp" | "#gpu.warpgroup" | "#gpu.lane" => Some(Level::Thread),
        _ => None,
    }
}

pub fn is_mapped(op: &Op) -> bool {
    level(op).is_some() || (op.name == "scf.parallel" && op.has("mapping"))
}

/// The hardware dimension of each of the loop's own, unless the mapping is linear.
fn dimensions(op: &Op) -> Option<Vec<usize>> {
    let position =
        |it: &Attribute| ["x", "y", "z"].iter().position(|&name| it.as_case() == Some(name));
    op.get("mapping")?.as_list()?.iter().map(position).collect()
}

pub fn launch_loops(module: &mut Module) -> Result<()> {
    let used: Vec<Value> =
        host_ops(&module.root).filter(|op| is_mapped(op)).flat_map(captures).collect();
    registration::register_buffers(module, &used)?;
    visit(&mut module.root, &mut module.values, &module.aliases, false)
}

fn visit(parent: &mut Op, values: &mut Values, aliases: &Aliases, on_device: bool) -> Result<()> {
    let on_device = on_device || matches!(&*parent.name, "gpu.launch" | "gpu.module");
    for block in parent.blocks_mut() {
        let mut b = Builder::new(values, Default::default());
        for mut op in std::mem::take(&mut block.ops) {
            b.location = op.location.clone();
            let Some(level) = level(&op) else {
                visit(&mut op, b.values, aliases, on_device)?;
                b.push(op);
                continue;
            };
            let is_for_warps =
                op.get("mapping").is_some_and(|it| it.text().starts_with("[#gpu.warp"));
            if is_for_warps && op.walk().any(|it| it.dialect() == "gpu") {
                return Err(refusal(
                    aliases,
                    &op,
                    "a loop mapped to warps cannot hold gpu ops; distribute it with the transform dialect",
                ));
            }
            let threads = block_shape(&op, b.values);
            if level == Level::Block {
                visit(&mut op, b.values, aliases, true)?;
            }
            let space = Space::of(&mut b, &op);
            if on_device {
                distribute(&mut b, &op, &space, level);
                continue;
            }
            let (total, mut grid) = (space.total(&mut b), [b.index(1); 3]);
            match dimensions(&op) {
                _ if level == Level::Thread => {}
                Some(dimensions) => dimensions
                    .into_iter()
                    .zip(&space.counts)
                    .for_each(|(at, &count)| grid[at] = count),
                None => grid[0] = total,
            }
            let grid = grid.map(|count| b.apply_with("arith.minui", count, MOST_BLOCKS));
            let (threads, has_work) =
                (threads.map(|it| b.index(it)), b.compare_with(total, Is::Different, 0));
            b.when(has_work, |b| launch(b, grid, threads, |b| distribute(b, &op, &space, level)));
        }
        block.ops = b.ops;
    }
    Ok(())
}

/// Every thread repeats what stands outside the loops over threads. If that has an effect, a block
/// gets one thread.
fn block_shape(outer: &Op, values: &Values) -> [i64; 3] {
    let mut shape = [1; 3];
    for op in outer.walk_where(|op| level(op) != Some(Level::Thread)) {
        if level(op) == Some(Level::Thread) {
            let ends =
                op.get("staticUpperBound").and_then(Attribute::as_integers).unwrap_or_default();
            let ends = ends.into_iter().map(|end| if end == i64::MIN { MOST_THREADS } else { end });
            match dimensions(op) {
                Some(dimensions) => dimensions
                    .into_iter()
                    .zip(ends)
                    .for_each(|(at, end)| shape[at] = end.max(shape[at])),
                None => shape[0] = ends.fold(1, i64::saturating_mul).max(shape[0]),
            }
        } else if !can_be_repeated(op, values) {
            return [1; 3];
        }
    }
    let mut room = MOST_THREADS;
    shape.map(|wanted| {
        let given = wanted.min(room);
        room /= given;
        given
    })
}

fn can_be_repeated(op: &Op, values: &Values) -> bool {
    match &*op.name {
        "memref.alloc" | "memref.alloca" => is_workgroup(&values[op.results[0]]),
        "memref.dealloc" | "memref.dim" | "memref.load" | "memref.get_global" | "gpu.barrier" => {
            true
        }
        "affine.apply" | "affine.min" | "affine.max" => true,
        _ => is_view(op) || matches!(op.dialect(), "arith" | "index" | "math" | "scf"),
    }
}

fn distribute(b: &mut Builder, op: &Op, space: &Space, level: Level) {
    let [id, size] = if level == Level::Block {
        ["gpu.block_id", "gpu.grid_dim"]
    } else {
        ["gpu.thread_id", "gpu.block_dim"]
    };
    let dimensions = dimensions(op);
    // Along a dimension that the loop lacks, there is one iteration.
    let mut ends = [b.index(1); 3];
    match &dimensions {
        Some(dimensions) => {
            dimensions.iter().zip(&space.counts).for_each(|(&at, &count)| ends[at] = count)
        }
        None => ends[0] = space.total(b),
    }
    let ranges = [0, 1, 2].map(|at| [b.id(id, at), ends[at], b.id(size, at)]);
    let barrier =
        |b: &mut Builder| (level == Level::Thread).then(|| b.op("gpu.barrier", &[]).finish());
    barrier(b);
    b.repeat(ranges[2], &[], |b, z, _| {
        b.repeat(ranges[1], &[], |b, y, _| {
            b.repeat(ranges[0], &[], |b, x, _| {
                let places = match &dimensions {
                    Some(dimensions) => dimensions.iter().map(|&at| [x, y, z][at]).collect(),
                    None => space.places(b, x),
                };
                space.run(b, &op.regions[0].blocks[0], &places);
                Vec::new()
            })
        })
    });
    barrier(b);
}
