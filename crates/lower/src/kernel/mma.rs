//! `gpu.subgroup_mma_*`, without a matrix engine.
//!
//! A matrix becomes a vector in each lane. Counted along its rows, the lane holds the elements
//! `lane`, `lane + 32`, and so on.

use std::collections::HashMap;

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Builder, MemRef, Module, Op, Type, Value};

use super::lanes;
use super::subgroups::WARP;
use crate::emit::{Emit, Layout};
use crate::library::{Library, rewrite_device};
use crate::views::retype;

const PRODUCT: &str = include_str!("../../library/mma.mlir");
const LANES: usize = WARP as usize;

#[derive(Clone)]
struct Matrix {
    rows: usize,
    columns: usize,
    element: Type,
}

impl Matrix {
    fn of(matrix: &Type) -> Option<Matrix> {
        let shape = matrix.text().strip_prefix("!gpu.mma_matrix<")?.split(',').next()?;
        let vector = Type::from(format!("vector<{shape}>")).as_vector()?;
        Some(Matrix {
            rows: *vector.shape.first()?,
            columns: *vector.shape.get(1)?,
            element: vector.element,
        })
    }

    fn count(&self) -> usize {
        self.rows * self.columns
    }

    /// The type of a lane's share, whose integers have no sign.
    fn fragment(&self) -> Type {
        let element = self.element.integer_bits().map_or(self.element.clone(), Type::integer);
        format!("vector<{}x{element}>", self.count() / LANES).into()
    }
}

pub fn lower(module: &mut Module) -> Result<()> {
    let values = module.ops().flat_map(Op::defined_values);
    let matrices: HashMap<Value, Matrix> =
        values.filter_map(|it| Some((it, Matrix::of(&module.values[it])?))).collect();
    if matrices.is_empty() {
        return Ok(());
    }
    let fragment = |old: &Type| Matrix::of(old).map_or(old.clone(), |matrix| matrix.fragment());
    retype(&mut module.root, &mut module.values, &|old| match old.as_function() {
        Some((inputs, results)) if old.text().starts_with('(') => Type::function(
            &Vec::from_iter(inputs.iter().map(fragment)),
            &Vec::from_iter(results.iter().map(fragment)),
        ),
        _ => fragment(old),
    });
    rewrite_device(module, |op: &Op, b: &mut Builder, library: &mut Library| {
        let Some(kind) = op.name.strip_prefix("gpu.subgroup_mma_") else {
            return Ok(false);
        };
        let used: Vec<&Matrix> =
            op.results.iter().chain(&op.operands).filter_map(|it| matrices.get(it)).collect();
        if used.iter().any(|matrix| matrix.count() % LANES != 0) {
            return Err(
                library.refuse(op, format!("a matrix needs a multiple of {LANES} elements"))
            );
        }
        // Results keep their values, which are the keys of `matrices`.
        let finish = |name: &str, operands: &[Value], b: &mut Builder| {
            b.op(name, operands).define(&op.results)
        };
        match kind {
            "constant_matrix" => finish("vector.broadcast", &op.operands, b),
            "load_matrix" | "store_matrix" => transfer(op, b, used[0]).ok_or_else(|| {
                library.refuse(op, "the memref's elements must be the matrix's scalars")
            })?,
            "compute" => {
                let product = compute(op, b, library, &used);
                finish("vector.broadcast", &[product], b);
            }
            "elementwise" if op.get("opType").and_then(Attribute::as_case) == Some("negates") => {
                let zero = b.constant(0, b.type_of(op.results[0]));
                finish("arith.subi", &[zero, op.operands[0]], b);
            }
            "elementwise" => {
                let name = elementwise(op, &b.values.types_of(&[op.operands[0], op.results[0]]));
                finish(&name, &op.operands, b);
            }
            "extract_thread_local" | "insert_thread_local" => {
                let name =
                    if kind.starts_with("extract") { "vector.extract" } else { "vector.insert" };
                b.op(name, &op.operands)
                    .with("static_position", Attribute::array("i64", [i64::MIN]))
                    .define(&op.results);
            }
            _ => return Ok(false),
        }
        Ok(true)
    })
}

fn elementwise(op: &Op, types: &[Type]) -> String {
    let kind = op.get("opType").and_then(Attribute::as_case).unwrap_or_default();
    let name = match kind {
        "maxf" => "maxnumf",
        "minf" => "minnumf",
        "divs" => "divsi",
        "divu" => "divui",
        "negatef" => "negf",
        "extf" | "truncf" if types[0] == types[1] => "bitcast",
        other => other,
    };
    format!("arith.{name}")
}

/// A load or a store.
fn transfer(op: &Op, b: &mut Builder, matrix: &Matrix) -> Option<()> {
    let stored = op.results.is_empty().then(|| op.operands[0]);
    let (&buffer, indices) = op.operands[usize::from(stored.is_some())..].split_first()?;
    let memref =
        b.values[buffer].as_memref().filter(|it| it.element.bits() == matrix.element.bits())?;
    let layout = Layout::of(b, buffer)?;
    let start = layout.position(b, indices);
    let element = matrix.fragment().scalar();
    let stored_element = memref.element.clone();
    let line = MemRef {
        shape: Some(vec![None]),
        layout: Some("strided<[1], offset: ?>".into()),
        ..memref
    };
    let (dynamic, length) = (Attribute::array("i64", [i64::MIN]), b.index(i32::MAX));
    let line = (b.op("memref.reinterpret_cast", &[]).groups(&[
        vec![layout.base],
        vec![start],
        vec![length],
        vec![],
    ]))
    .with("static_offsets", &dynamic)
    .with("static_sizes", &dynamic)
    .with("static_strides", "array<i64: 1>")
    .result(line);
    let (lane, leading) = (b.op("gpu.lane_id", &[]).result("index"), op.integer("leadDimension")?);
    let mut loaded = Vec::new();
    for slot in 0..matrix.count() / LANES {
        let number = b.apply_with("arith.addi", lane, slot * LANES);
        let [row, column] =
            ["arith.divui", "arith.remui"].map(|it| b.apply_with(it, number, matrix.columns));
        let (major, minor) = if op.has("transpose") { (column, row) } else { (row, column) };
        let major = b.apply_with("arith.muli", major, leading);
        let at = b.apply("arith.addi", &[major, minor]);
        if let Some(fragment) = stored {
            let value = b
                .op("vector.extract", &[fragment])
                .with("static_position", Attribute::array("i64", [slot]))
                .result(&element);
            let value = b.cast("builtin.unrealized_conversion_cast", value, &stored_element);
            b.op("memref.store", &[value, line, at]).finish();
        } else {
            let value = b.op("memref.load", &[line, at]).result(&stored_element);
            loaded.push(b.cast("builtin.unrealized_conversion_cast", value, &element));
        }
    }
    if stored.is_none() {
        b.op("vector.from_elements", &loaded).define(&op.results);
    }
    Some(())
}

/// Like a matrix engine, it sums in 32 bits or more, and rounds once.
fn compute(op: &Op, b: &mut Builder, library: &mut Library, matrices: &[&Matrix]) -> Value {
    let (left, right, sum) = (matrices[1], matrices[2], matrices[3]);
    let (wide, kind) = match sum.element.float_bits() {
        Some(bits) => (Type::from(format!("f{}", bits.max(32))), "f"),
        None => (Type::integer(32), "i"),
    };
    let mut operands = Vec::new();
    for (&operand, matrix) in op.operands.iter().zip(&matrices[1..]) {
        let extend = match matrix.element.text() {
            _ if kind == "f" => "arith.extf",
            "ui8" => "arith.extui",
            _ => "arith.extsi",
        };
        operands.push(b.cast(extend, operand, matrix.fragment().with_scalar(&wide)));
    }
    let name = format!("mgpu_mma_{}x{}x{}_{wide}", sum.rows, sum.columns, left.columns);
    let fetch = lanes::fetch_function(b, library, &wide);
    let [in_left, in_right, in_sum] = [left, right, sum].map(|matrix| matrix.count() / LANES);
    library.instantiate(
        PRODUCT,
        &name,
        &[
            ("T", &wide),
            ("KIND", &kind),
            ("LANES", &LANES),
            ("N", &sum.columns),
            ("K", &left.columns),
            ("A", &in_left),
            ("B", &in_right),
            ("C", &in_sum),
            ("FETCH", &fetch),
        ],
    );
    let product = b.call(&name, &operands, &[b.type_of(operands[2])])[0];
    b.cast("arith.truncf", product, sum.fragment())
}
