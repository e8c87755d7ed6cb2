//! Turns the loops that the schedules leave into launches.
//!
//! The stock mappings want static trip counts and at most three loops, or make blocks of one
//! thread.

use std::collections::HashMap;

use anyhow::{Ok, Result};
use mlir_tree::{Aliases, Attribute, Builder, Op, Value};

use super::schedule::Schedule;
use crate::Device;
use crate::emit::{Emit, Is};
use crate::host::loops::{Space, launch};
use crate::mlir_opt::Stages;
use crate::views::is_view;

/// Marks a loop with an iteration for each thread, and holds its kernel's name.
const THREADS: &str = "mgpu.threads";
/// The same for a loop over work-groups, or for the body of a single one.
pub const GROUPS: &str = "mgpu.groups";
/// Marks work-groups whose threads read what others have written, from one loop to the next.
const STAGED: &str = "mgpu.staged";
/// A staged tile has this many rows and columns, and this depth.
pub const STAGED_SIDE: u64 = 32;
/// With eight, a ragged matmul spills on Arc A.
pub const STAGED_ROWS_PER_THREAD: u64 = 4;
/// The subgroup size of every tiled kernel.
pub const LANES: u64 = 16;
const MOST_THREADS: u64 = 256;
/// About how many elements a work-group takes on a CPU, where starting one costs as much as hundreds.
const STRIP: u64 = 8192;

pub fn launch_loops(stages: &mut Stages) -> Result<()> {
    let device = stages.toolchain.device();
    stages.rewrite(|module| {
        let mut b = Builder::new(&mut module.values, Default::default());
        visit(&mut module.root, &mut b, &module.aliases, device);
        Ok(())
    })?;
    // Once tiles have their static sizes, each linalg op in a launch becomes plain loops.
    let mut schedule = Schedule::default();
    schedule.add(include_str!("../../schedules/loops.mlir"), &[]);
    schedule.run(stages, &["clean"], &["parallel-loops"])
}

fn visit(parent: &mut Op, b: &mut Builder, aliases: &Aliases, device: Device) {
    for block in parent.blocks_mut() {
        let outer = std::mem::take(&mut b.ops);
        for mut op in std::mem::take(&mut block.ops) {
            b.location = op.location.clone();
            let name = op.get(THREADS).or(op.get(GROUPS)).and_then(Attribute::as_string);
            let is_alone = op.name == "linalg.generic"
                && op.get("iterator_types").is_some_and(|it| !it.text().contains("parallel"));
            if op.has(GROUPS) {
                launch_groups(b, op, aliases);
            } else if op.has(THREADS)
                || (op.name == "scf.forall" && op.walk().all(can_run_on_device))
            {
                launch_threads(b, &op, aliases, device);
            } else if is_alone && op.walk().all(can_run_on_device) {
                let one = [b.index(1); 3];
                launch(b, one, one, |b| b.push(op));
            } else {
                if !matches!(&*op.name, "scf.parallel" | "affine.parallel") {
                    visit(&mut op, b, aliases, device);
                }
                b.push(op);
                continue;
            }
            if let Some(launch) = b.ops.last_mut() {
                let name =
                    name.unwrap_or_else(|| if is_alone { "serial" } else { "forall" }.into());
                launch.set("function", Attribute::symbol(&[&name]));
            }
        }
        block.ops = std::mem::replace(&mut b.ops, outer);
    }
}

fn can_run_on_device(op: &Op) -> bool {
    match &*op.name {
        "memref.alloc" | "memref.alloca" => op.operands.is_empty(),
        "memref.load" | "memref.store" | "memref.dim" | "memref.dealloc" => true,
        _ => {
            is_view(op)
                || matches!(
                    op.dialect(),
                    "affine" | "arith" | "complex" | "index" | "linalg" | "math" | "scf"
                )
        }
    }
}

/// The trip count of each of an `scf.forall`'s loops, where it is static.
fn static_counts(op: &Op) -> Vec<Option<u64>> {
    let [starts, ends, steps] = ["staticLowerBound", "staticUpperBound", "staticStep"]
        .map(|name| op.get(name).and_then(Attribute::as_integers).unwrap_or_default());
    let count = |at: usize| {
        let span = u64::try_from(ends[at].checked_sub(starts[at])?)
            .ok()
            .filter(|_| starts[at] != i64::MIN)?;
        Some(span.div_ceil(u64::try_from(steps[at]).ok()?))
    };
    (0..ends.len()).map(count).collect()
}

/// The largest multiple of `unit` up to `most` that divides `count`, or else `unit`.
fn dividing(count: u64, unit: u64, most: u64) -> u64 {
    (1..=most / unit).map(|it| it * unit).rfind(|&size| count.is_multiple_of(size)).unwrap_or(unit)
}

/// The threads of a work-group along the last loop, and along the one before it.
fn group_shape(counts: &[Option<u64>], reduces: bool, device: Device) -> [u64; 2] {
    let (columns, rows) = match *counts {
        [.., rows, columns] => (columns, rows),
        _ => (counts.first().copied().flatten(), Some(1)),
    };
    // On a CPU, a narrow group keeps the columns that its rows share in the cache.
    let widest = if reduces && device == Device::Cpu { LANES } else { MOST_THREADS };
    let x = match columns {
        Some(columns) if columns <= widest => columns.max(1).next_multiple_of(LANES),
        Some(columns) if columns.is_multiple_of(LANES) => dividing(columns, LANES, widest),
        _ if rows == Some(1) => widest,
        _ => widest.min(4 * LANES),
    };
    let most = MOST_THREADS / x;
    let y = match rows {
        Some(rows) if dividing(rows, 1, most) * 4 > most.min(rows) => dividing(rows, 1, most),
        _ => most,
    };
    [x, y]
}

/// The last two loops go along x and y, and the others share z.
fn launch_threads(b: &mut Builder, op: &Op, aliases: &Aliases, device: Device) {
    let (space, counts) = (Space::of(b, op), static_counts(op));
    let reduces = op.children().any(reduces);
    if device == Device::Cpu && !reduces && op.has(THREADS) {
        return launch_strips(b, op, &space, &counts);
    }
    let shape = group_shape(&counts, reduces, device);
    let (outer, inner) = space.counts.split_at(counts.len().saturating_sub(2));
    let one = b.index(1);
    let (mut grid, mut block) = ([one; 3], [one; 3]);
    for (axis, &count) in inner.iter().rev().enumerate() {
        block[axis] = b.index(shape[axis]);
        let padded = b.apply_with("arith.addi", count, shape[axis] - 1);
        grid[axis] = b.apply("arith.divui", &[padded, block[axis]]);
    }
    grid[2] = outer.iter().fold(one, |product, &count| b.apply("arith.muli", &[product, count]));

    launch(b, grid, block, |b| {
        let (mut places, mut is_inside) = (Vec::new(), b.constant(1, "i1"));
        let mut columns_left = None;
        for (axis, (&count, known)) in inner.iter().rev().zip(counts.iter().rev()).enumerate() {
            let (group, thread) = (b.id("gpu.block_id", axis), b.id("gpu.thread_id", axis));
            let first = b.apply("arith.muli", &[group, block[axis]]);
            // With no thread's id in it, a CPU's vectoriser sees that the lanes share the place.
            let place =
                if shape[axis] == 1 { first } else { b.apply("arith.addi", &[first, thread]) };
            match known {
                Some(count) if count.is_multiple_of(shape[axis]) => {}
                _ if (axis, device) == (0, Device::Cpu) => {
                    let left = b.apply("arith.subi", &[count, first]);
                    columns_left = Some((thread, b.apply("arith.minui", &[left, block[0]])));
                }
                _ => {
                    let fits = b.compare(place, Is::Less, count);
                    is_inside = b.apply("arith.andi", &[is_inside, fits]);
                }
            }
            places.insert(0, place);
        }
        places.splice(..0, outer_places(b, outer));
        let run = |b: &mut Builder| {
            let copy = op.duplicate(b.values, &mut HashMap::new());
            space.run(b, &copy.regions[0].blocks[0], &places);
            if op.has(THREADS) {
                separate_whole_tiles(b, aliases);
            }
        };
        b.when(is_inside, |b| {
            let Some((thread, left)) = columns_left else { return run(b) };
            let fits = is_among_first(b, thread, left);
            // Masked stores are slow, so whole groups get code of their own.
            if counts.last().is_some_and(|count| count.is_none_or(|count| count > shape[0])) {
                let is_whole = b.compare(left, Is::Equal, block[0]);
                b.when(is_whole, run);
                let is_short = b.compare(left, Is::Different, block[0]);
                return b.when(is_short, |b| b.when(fits, run));
            }
            b.when(fits, run);
        });
    });
}

/// The places along the loops that share z.
fn outer_places(b: &mut Builder, counts: &[Value]) -> Vec<Value> {
    let (mut rest, mut places) = (b.id("gpu.block_id", 2), Vec::new());
    for &count in counts.iter().rev() {
        places.insert(0, b.apply("arith.remui", &[rest, count]));
        rest = b.apply("arith.divui", &[rest, count]);
    }
    places
}

/// Intel's CPU driver makes a plain test the bound of its loop over threads, and runs the last
/// ones one by one. Between squares, it masks a vector instead.
fn is_among_first(b: &mut Builder, thread: Value, count: Value) -> Value {
    let squares = [thread, count].map(|it| b.apply("arith.muli", &[it, it]));
    b.compare(squares[0], Is::Below, squares[1])
}

/// For elementwise work on a CPU: a work-group is one vector, which walks along some rows. Its
/// loops are the same in every lane, so only the end of a row needs a mask.
fn launch_strips(b: &mut Builder, op: &Op, space: &Space, counts: &[Option<u64>]) {
    let (outer, inner) = space.counts.split_at(counts.len().saturating_sub(2));
    let one = b.index(1);
    let (columns, rows) = (inner[inner.len() - 1], if inner.len() > 1 { inner[0] } else { one });
    let (strip, lanes) = (b.index(STRIP), b.index(LANES));
    let length = b.apply("arith.maxui", &[columns, lanes]);
    let height = b.apply("arith.divui", &[strip, length]);
    let height = b.apply("arith.maxui", &[height, one]);
    let planes = outer.iter().fold(one, |product, &count| b.apply("arith.muli", &[product, count]));
    let [x, y] = [[columns, strip], [rows, height]].map(|it| b.apply("arith.ceildivui", &it));
    launch(b, [x, y, planes], [lanes, one, one], |b| {
        let [across, down] = [(0, strip, columns), (1, height, rows)].map(|(axis, size, count)| {
            let group = b.id("gpu.block_id", axis);
            let first = b.apply("arith.muli", &[group, size]);
            let end = b.apply("arith.addi", &[first, size]);
            [first, b.apply("arith.minui", &[end, count])]
        });
        let rest = b.apply("arith.remui", &[across[1], lanes]);
        let whole = b.apply("arith.subi", &[across[1], rest]);
        let (thread, outer) = (b.id("gpu.thread_id", 0), outer_places(b, outer));
        let run = |b: &mut Builder, row: Value, first: Value| {
            let column = b.apply("arith.addi", &[first, thread]);
            let places = [&outer[..], &[row, column][2 - inner.len()..]].concat();
            let copy = op.duplicate(b.values, &mut HashMap::new());
            space.run(b, &copy.regions[0].blocks[0], &places);
            Vec::new()
        };
        let (rows, known) = ([down[0], down[1], one], counts.last().copied().flatten());
        if known.is_none_or(|count| count >= LANES) {
            b.repeat(rows, &[], |b, row, _| {
                b.repeat([across[0], whole, lanes], &[], |b, first, _| run(b, row, first))
            });
        }
        // Inside the loop above, the driver would hoist this test, and mask all of that loop.
        if known.is_none_or(|count| !count.is_multiple_of(LANES)) {
            let fits = is_among_first(b, thread, rest);
            b.when(fits, |b| _ = b.repeat(rows, &[], |b, row, _| run(b, row, whole)));
        }
    });
}

/// A tile's size is an `affine.min` if the last one may be short. The others get a copy of the
/// code in which the size is a constant, so that their sums can stay in registers. So does the
/// last, if its size is known.
fn separate_whole_tiles(b: &mut Builder, aliases: &Aliases) {
    let sizes = |op: &Op| {
        let map = aliases.resolve(op.get("map").filter(|_| op.name == "affine.min")?.text());
        let mut results = map.split_once("-> (")?.1.strip_suffix(")>")?.split(", ");
        let whole = results.clone().find_map(|it| it.parse::<u64>().ok())?;
        let left_of_static_size = format!("d0 * -{whole} + ");
        let total =
            results.find_map(|it| it.strip_prefix(&left_of_static_size)?.parse::<u64>().ok());
        Some((whole, total.and_then(|total| total.checked_rem(whole))))
    };
    let Some((at, (whole, short))) =
        b.ops.iter().enumerate().find_map(|(at, op)| Some((at, sizes(op)?)))
    else {
        return;
    };
    let (size, rest) = (b.ops[at].results[0], b.ops.split_off(at + 1));
    let is_whole = b.compare_with(size, Is::Equal, whole);
    let arm = |known: Option<u64>| {
        let rest = &rest;
        move |b: &mut Builder| {
            let mut mapping = HashMap::from_iter(known.map(|known| (size, b.index(known))));
            for op in rest {
                let copy = op.duplicate(b.values, &mut mapping);
                b.push(copy);
            }
            Vec::new()
        }
    };
    b.branch(is_whole, &[], &mut arm(Some(whole)), &mut arm(short));
}

/// Every thread runs the body of a work-group, and takes its share of each inner loop.
fn launch_groups(b: &mut Builder, mut op: Op, aliases: &Aliases) {
    let is_staged = op.has(STAGED);
    let inner_loops = op.walk().skip(1).filter(|it| it.name == "scf.forall");
    let sizes = inner_loops.filter_map(|it| static_counts(it).into_iter().product::<Option<u64>>());
    let widest = sizes.max().unwrap_or(LANES).min(MOST_THREADS);
    let threads =
        if is_staged { STAGED_SIDE * STAGED_SIDE / STAGED_ROWS_PER_THREAD } else { widest };
    if !is_staged {
        share_buffers(&mut op, b);
    }
    for block in op.blocks_mut() {
        block.ops = distributed(std::mem::take(&mut block.ops), b, threads, is_staged, aliases);
    }
    let space = (op.name == "scf.forall").then(|| Space::of(b, &op));
    let (one, threads) = (b.index(1), b.index(threads));
    let groups = space.as_ref().map_or(one, |space| space.total(b));
    launch(b, [groups, one, one], [threads, one, one], |b| match &space {
        Some(space) => {
            let group = b.id("gpu.block_id", 0);
            let places = space.places(b, group);
            space.run(b, &op.regions[0].blocks[0], &places);
        }
        None => b.ops.extend(op.children().filter(|it| it.name != "scf.yield").cloned()),
    });
}

/// Moves what a work-group allocates, and each view of it, to workgroup memory.
fn share_buffers(op: &mut Op, b: &mut Builder) {
    let mut shared: Vec<Value> = Vec::new();
    for it in op.walk() {
        if it.name == "memref.alloc" || (is_view(it) && shared.contains(&it.operands[0])) {
            shared.push(it.results[0]);
        }
    }
    for value in shared {
        let space = Some("#gpu.address_space<workgroup>".to_owned());
        b.values[value] =
            b.values[value].map_memrefs(&|it| mlir_tree::MemRef { space: space.clone(), ..it });
    }
}

fn distributed(
    ops: Vec<Op>,
    b: &mut Builder,
    threads: u64,
    is_staged: bool,
    aliases: &Aliases,
) -> Vec<Op> {
    let outer = std::mem::take(&mut b.ops);
    let barrier = |b: &mut Builder| b.op("gpu.barrier", &[]).finish();
    for mut op in ops {
        if op.name == "scf.forall" {
            let known = static_counts(&op).into_iter().product::<Option<u64>>();
            let space = Space::of(b, &op);
            let (thread, total) = (b.id("gpu.thread_id", 0), space.total(b));
            let run = |b: &mut Builder, number: Value| {
                // In a reduction only the last loop has several iterations, and no more than threads.
                let mut places = vec![b.index(0); space.counts.len() - 1];
                places.push(number);
                let places = if is_staged { space.places(b, number) } else { places };
                space.run(b, &op.regions[0].blocks[0], &places);
            };
            match known {
                Some(total) if total.is_multiple_of(threads) => {
                    let range = [0, total, threads].map(|it| b.index(it));
                    b.repeat(range, &[], |b, first, _| {
                        let number = b.apply("arith.addi", &[first, thread]);
                        run(b, number);
                        Vec::new()
                    });
                }
                _ if is_staged => run_short_tile(b, &op, &space, threads, aliases),
                _ => {
                    let has_work = b.compare(thread, Is::Less, total);
                    b.when(has_work, |b| run(b, thread));
                }
            }
            if is_staged {
                barrier(b);
            }
        } else if op.dialect() == "linalg" {
            barrier(b);
            let thread = b.id("gpu.thread_id", 0);
            let is_first = b.compare_with(thread, Is::Equal, 0);
            b.when(is_first, |b| b.push(op));
        } else {
            for block in op.blocks_mut() {
                block.ops =
                    distributed(std::mem::take(&mut block.ops), b, threads, is_staged, aliases);
            }
            b.push(op);
        }
    }
    std::mem::replace(&mut b.ops, outer)
}

/// A loop over a staged tile that may be short. The threads keep the layout of a whole one, so
/// that no division is by a size known only at run time.
fn run_short_tile(b: &mut Builder, op: &Op, space: &Space, threads: u64, aliases: &Aliases) {
    let (zero, one, thread) = (b.index(0), b.index(1), b.id("gpu.thread_id", 0));
    // A tile is one deep along the loops of a batch, which leaves two.
    let counts = static_counts(op);
    let mut long = (0..counts.len()).rev().filter(|&at| counts[at] != Some(1));
    let axes = [long.next(), long.next()];
    let [columns, rows] = axes.map(|axis| axis.map_or(one, |at| space.counts[at]));
    let step = b.index(threads / STAGED_SIDE);
    let column = b.apply_with("arith.remui", thread, STAGED_SIDE);
    let first_row = b.apply_with("arith.divui", thread, STAGED_SIDE);
    let fits = b.compare(column, Is::Less, columns);
    b.when(fits, |b| {
        b.repeat([first_row, rows, step], &[], |b, row, _| {
            let mut places = vec![zero; counts.len()];
            for (at, place) in axes.into_iter().flatten().zip([column, row]) {
                places[at] = place;
            }
            space.run(b, &op.regions[0].blocks[0], &places);
            if op.children().any(reduces) {
                separate_whole_tiles(b, aliases);
            }
            Vec::new()
        });
    });
}

fn reduces(op: &Op) -> bool {
    op.get("iterator_types").is_some_and(|it| it.text().contains("reduction"))
}
