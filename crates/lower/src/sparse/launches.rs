//! Completes the launches that `sparse-gpu-codegen` makes.
//!
//! It starts one block, though its kernels stride over any grid. Before MLIR 23 it copies back the
//! first buffer that a kernel touches: for a matmul that is an input, and the result is lost.

use std::collections::{HashMap, HashSet};

use anyhow::{Ok, Result};
use mlir_tree::{Builder, Module, Op, Value, Values};

use crate::emit::Emit;
use crate::views::{self, TOKEN, launch, launched, refusal};

const GENERATED_MODULE: &str = "sparse_kernels";
const MOST_BLOCKS: u32 = 65535;

struct Kernel {
    /// For each parameter, whether it is a buffer that is more than read.
    writes: Vec<bool>,
    rows: Rows,
}

/// Where the number of a kernel's outer iterations comes from.
enum Rows {
    Parameter(usize),
    Constant(i128),
}

pub fn complete(Module { root, values, aliases, .. }: &mut Module) -> Result<()> {
    let generated = root.lookup(GENERATED_MODULE).into_iter().flat_map(Op::children);
    let kernels: HashMap<Vec<String>, Kernel> = generated
        .filter_map(|op| Some((vec![GENERATED_MODULE.into(), op.symbol()?], describe(op, values)?)))
        .collect();
    let kernel_of = |op: &Op| kernels.get(&launched(op)?);
    let buffers: HashSet<Value> = root
        .walk()
        .filter(|op| kernel_of(op).is_some())
        .flat_map(|op| op.operands.clone())
        .collect();
    // The host buffer that each device buffer was filled from.
    let mut sources: HashMap<Value, Value> = HashMap::new();
    root.rewrite(values, |mut op, b| {
        if let ("gpu.memcpy", &[token, to, from]) = (&*op.name, &op.operands[..]) {
            if buffers.contains(&to) {
                sources.insert(to, from);
            } else if sources.get(&from) == Some(&to) {
                b.answer(&op, token);
                return Ok(());
            }
        }
        let (Some(kernel), Some(&done)) = (kernel_of(&op), op.results.first()) else {
            b.push(op);
            return Ok(());
        };
        let mut groups = op.operand_groups();
        let arguments = groups[launch::ARGUMENTS].clone();
        groups[launch::GRID.start] =
            vec![blocks(b, kernel, &arguments, groups[launch::BLOCK.start][0])];
        op.set_operand_groups(&groups);
        let written = arguments.iter().zip(&kernel.writes).filter(|it| *it.1);
        let copies: Option<Vec<[Value; 2]>> =
            written.map(|(&buffer, _)| Some([*sources.get(&buffer)?, buffer])).collect();
        let copies = copies.ok_or_else(|| {
            refusal(aliases, &op, "its result has no host buffer; try --pipeline sparse-library")
        })?;
        let mut token = b.values.add(TOKEN);
        op.results[0] = token;
        b.push(op);
        for [host, buffer] in copies {
            token = b.op("gpu.memcpy", &[token, host, buffer]).result(TOKEN);
        }
        b.values.replace(done, token);
        Ok(())
    })
}

fn blocks(b: &mut Builder, kernel: &Kernel, arguments: &[Value], threads: Value) -> Value {
    let rows = match kernel.rows {
        Rows::Parameter(at) => arguments[at],
        Rows::Constant(count) => b.index(count),
    };
    let blocks = b.apply("arith.ceildivui", &[rows, threads]);
    let blocks = b.apply_with("arith.minui", blocks, MOST_BLOCKS);
    b.apply_with("arith.maxui", blocks, 1)
}

fn describe(kernel: &Op, values: &Values) -> Option<Kernel> {
    let parameters = &kernel.body()?.arguments;
    let only_reads = |op: &&Op| matches!(&*op.name, "memref.load" | "memref.dim" | "vector.load");
    let touched: HashSet<&Value> =
        kernel.walk().filter(|op| !only_reads(op)).flat_map(|op| &op.operands).collect();
    let writes =
        parameters.iter().map(|it| values[*it].is_memref() && touched.contains(it)).collect();
    let end = kernel.children().find(|op| op.name == "scf.for").map(|op| op.operands[1]);
    let rows = match parameters.iter().position(|&it| Some(it) == end) {
        Some(at) => Rows::Parameter(at),
        None => Rows::Constant(
            end.and_then(|it| views::constants(kernel).get(&it).copied()).unwrap_or(1),
        ),
    };
    Some(Kernel { writes, rows })
}
