//! Picks a schedule and its sizes for each op.

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Module, Op, Values};

use super::launches::{GROUPS, LANES, STAGED_ROWS_PER_THREAD, STAGED_SIDE};
use super::nest::Nest;
use super::schedule::Schedule;
use crate::Device;
use crate::mlir_opt::Stages;

const THREADS: &str = include_str!("../../schedules/threads.mlir");
const REGISTERS: &str = include_str!("../../schedules/registers.mlir");
const STAGED_MATMUL: &str = include_str!("../../schedules/staged-matmul.mlir");
const REDUCE_IN_GROUPS: &str = include_str!("../../schedules/reduce-in-groups.mlir");
const REDUCE_IN_ONE_GROUP: &str = include_str!("../../schedules/reduce-in-one-group.mlir");
const PEEL: &str = include_str!("../../schedules/peel.mlir");

impl Device {
    /// The results that one thread sums at once, best first. On a CPU, 16 lanes of 6 fill 12 of
    /// AVX2's 16 registers; a window, which the driver unrolls, needs more of them for itself.
    fn rows_per_thread(self, has_window: bool) -> &'static [u64] {
        match self {
            Device::Cpu if has_window => &[4, 3],
            Device::Cpu => &[6, 5, 4],
            Device::Gpu => &[8, 6, 4],
        }
    }

    /// The threads that reduce a row. A CPU runs a work-group on one core, a vector at a time.
    fn reducing_threads(self, length: Option<u64>) -> u64 {
        match self {
            Device::Cpu => LANES,
            Device::Gpu => {
                length.map_or(64, |length| (length / 16).next_power_of_two().clamp(LANES, 256))
            }
        }
    }
}

fn is_parallel_loop(op: &Op) -> bool {
    matches!(&*op.name, "scf.forall" | "scf.parallel" | "affine.parallel") || op.has(GROUPS)
}

/// Visits the wanted ops outside of parallel loops and of each other.
pub fn for_each_outside_loops(
    op: &mut Op,
    is_wanted: &impl Fn(&Op) -> bool,
    visit: &mut impl FnMut(&mut Op),
) {
    for child in op.children_mut() {
        if is_wanted(child) {
            visit(child);
        } else if !is_parallel_loop(child) {
            for_each_outside_loops(child, is_wanted, visit);
        }
    }
}

pub fn for_each_outermost(op: &mut Op, visit: &mut impl FnMut(&mut Op)) {
    for_each_outside_loops(op, &|op| op.dialect() == "linalg", visit);
}

/// Whether the body ends by combining the result with something that does not depend on it, in
/// a way that can be done in any order.
fn has_plain_combiner(op: &Op) -> bool {
    let Some(body) = op.body() else { return false };
    let (Some(sum), Some(end)) = (body.arguments.last(), body.ops.last()) else { return false };
    let users: Vec<_> = op
        .walk()
        .flat_map(|it| it.operands.iter().filter(|&used| used == sum).map(move |_| it))
        .collect();
    let combiners = "addf mulf maximumf minimumf maxnumf minnumf addi muli andi ori xori maxsi minsi maxui minui";
    matches!(users[..], [user] if user.results == end.operands
        && user.name.strip_prefix("arith.").is_some_and(|name| combiners.split(' ').any(|it| it == name)))
}

pub fn reduce_in_groups(stages: &mut Stages) -> Result<()> {
    let (device, mut schedule) = (stages.toolchain.device(), Schedule::default());
    stages.rewrite(|Module { root, values, aliases, .. }| {
        for_each_outermost(root, &mut |op| {
            let Some(nest) = Nest::of(op, values, aliases) else { return };
            let Some(&along) = nest.reductions.last() else { return };
            let is_long = nest.sizes[along].is_none_or(|length| length >= 2 * LANES);
            let is_ordered = nest.parallel.iter().copied().eq(0..nest.parallel.len());
            let uses_index = op.children().any(|it| it.name == "linalg.index");
            let can_be_split =
                op.results.len() == 1 && is_ordered && !uses_index && has_plain_combiner(op);
            if !(can_be_split && is_long && nest.reduces_along_memory()) {
                return;
            }
            let threads = device.reducing_threads(nest.sizes[along]);
            let mut tile: Vec<_> =
                (0..nest.sizes.len()).map(|at| u64::from(nest.reductions.contains(&at))).collect();
            tile[along] = threads;
            let template =
                if nest.parallel.is_empty() { REDUCE_IN_ONE_GROUP } else { REDUCE_IN_GROUPS };
            let (name, result_tile) =
                (nest.name(op), format!("{:?}", vec![1; nest.parallel.len()]));
            let is_ragged = nest.sizes[along].is_none_or(|length| !length.is_multiple_of(threads));
            let peel = if is_ragged && nest.reductions.len() == 1 { PEEL } else { "" };
            schedule.add_for(
                op,
                &name,
                &[template, peel],
                &[("RESULT_TILE", &result_tile), ("REDUCTION_TILE", &format!("{tile:?}"))],
            );
            if nest.parallel.is_empty() {
                // With no loop around them, the pieces need something else to keep them together.
                let (mut region, mut end) = (Op::new("scf.execute_region"), Op::new("scf.yield"));
                region.results = std::mem::take(&mut op.results);
                op.results = vec![values.add(values[region.results[0]].clone())];
                end.operands = op.results.clone();
                region.location = op.location.clone();
                region.set("no_inline", "");
                region.set(GROUPS, Attribute::string(name));
                region
                    .regions
                    .push(mlir_tree::Region::of(Vec::new(), vec![std::mem::take(op), end]));
                *op = region;
            }
        });
        Ok(())
    })?;
    schedule.run(stages, &[], &["clean"])
}

pub fn tile(stages: &mut Stages) -> Result<()> {
    let (device, mut schedule) = (stages.toolchain.device(), Schedule::default());
    stages.rewrite(|Module { root, values, aliases, .. }| {
        for_each_outermost(root, &mut |op| {
            if let Some(nest) = Nest::of(op, values, aliases).filter(|it| !it.parallel.is_empty()) {
                schedule_op(&mut schedule, op, &nest, device);
                if !nest.reductions.is_empty() {
                    fuse_multiply_add(op, values);
                }
            }
        });
        // In a work-group's reduction, each thread takes one column of the partial results.
        root.walk_mut(&mut |groups| {
            if !groups.has(GROUPS) {
                return;
            }
            for_each_outermost(groups, &mut |op| {
                let nest = Nest::of(op, values, aliases);
                if let Some(nest) =
                    nest.filter(|it| it.reductions.is_empty() && !it.parallel.is_empty())
                {
                    let (order, tile) = (
                        format!("{:?}", nest.parallel),
                        format!("{:?}", vec![1; nest.parallel.len()]),
                    );
                    schedule.add_for(op, "", &[THREADS], &[("ORDER", &order), ("TILE", &tile)]);
                }
            });
        });
        Ok(())
    })?;
    schedule.run(stages, &[], &["clean"])
}

/// XeVM forbids drivers to do this themselves, and a sum's order is the compiler's choice anyway.
fn fuse_multiply_add(op: &mut Op, values: &Values) {
    let Some([.., product, sum, _]) = op.body_mut().map(|body| &mut body.ops[..]) else { return };
    if product.name == "arith.mulf"
        && sum.name == "arith.addf"
        && matches!(values[sum.results[0]].text(), "f32" | "f64")
        && let Some(at) = sum.operands.iter().position(|it| *it == product.results[0])
    {
        sum.name = "math.fma".into();
        sum.operands = [&product.operands[..], &[sum.operands[1 - at]]].concat();
    }
}

fn schedule_op(schedule: &mut Schedule, op: &mut Op, nest: &Nest, device: Device) {
    let order = [&nest.reductions[..], &nest.parallel].concat();
    // A size for each loop, in the new order; 0 leaves a loop whole.
    let tile = |size: &dyn Fn(usize) -> u64| {
        let sizes = order.iter().map(|at| if nest.reductions.contains(at) { 0 } else { size(*at) });
        format!("{:?}", sizes.collect::<Vec<_>>())
    };
    let (name, reusing, rank) = (nest.name(op), nest.reusing_loop(), nest.parallel.len());
    let results =
        format!("{:?}", Vec::from_iter((0..nest.outputs).map(|at| nest.inputs.len() + at)));
    let order_text = format!("{order:?}");
    let rows_tile = |rows| tile(&|at| if Some(at) == reusing { rows } else { 1 });

    if device == Device::Gpu && can_be_staged(nest) {
        let group_tile =
            tile(&|at| if nest.parallel[rank - 2..].contains(&at) { STAGED_SIDE } else { 1 });
        return schedule.add_for(
            op,
            &name,
            &[STAGED_MATMUL, REGISTERS],
            &[
                ("ORDER", &order_text),
                ("GROUP_TILE", &group_tile),
                ("DEPTH", &STAGED_SIDE),
                ("COPY_TILE", &format!("{:?}", vec![1; rank])),
                ("TILE", &rows_tile(STAGED_ROWS_PER_THREAD)),
                ("RESULTS", &results),
            ],
        );
    }
    let choices = device.rows_per_thread(nest.reductions.len() > 1);
    let rows = match reusing.and_then(|at| nest.sizes[at]) {
        Some(size @ 1..) if size <= choices[0] => size,
        Some(size) => {
            *choices.iter().find(|&&rows| size.is_multiple_of(rows)).unwrap_or(&choices[0])
        }
        None => choices[0],
    };
    let templates: &[&str] =
        if nest.reductions.is_empty() { &[THREADS] } else { &[THREADS, REGISTERS] };
    schedule.add_for(
        op,
        &name,
        templates,
        &[("ORDER", &order_text), ("TILE", &rows_tile(rows)), ("RESULTS", &results)],
    );
}

/// A matmul, batched or not, that is not known to be smaller than a tile.
fn can_be_staged(nest: &Nest) -> bool {
    let (&[.., rows, columns], &[depth]) = (&nest.parallel[..], &nest.reductions[..]) else {
        return false;
    };
    let is_matrix = |input: &super::nest::Access| {
        input.plain_loops().is_some_and(|loops| loops.len() == nest.parallel.len())
            && input.uses(depth)
            && input.uses(rows) != input.uses(columns)
    };
    let is_large = |at: usize| nest.sizes[at].is_none_or(|size| size >= STAGED_SIDE);
    (nest.inputs.len(), nest.outputs) == (2, 1)
        && nest.inputs.iter().all(is_matrix)
        && nest.reusing_loop() == Some(rows)
        && [rows, columns, depth].into_iter().all(is_large)
}
