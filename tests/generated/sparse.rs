//! One sparse op, in any storage format. Dense arithmetic in Rust judges it, since MLIR's
//! sparsifier has faults of its own on the host.

use fastrand::Rng;

use crate::linalg::{literal, print};
use crate::{Program, nested, pick};

const FORMATS: [&str; 12] = [
    "r : dense, c : compressed",
    "c : dense, r : compressed",
    "r : compressed, c : compressed",
    "c : compressed, r : compressed",
    "r : compressed, c : dense",
    "c : dense, r : dense",
    "r : dense, c : loose_compressed",
    "r : compressed(nonunique), c : singleton",
    "r : compressed(nonunique), c : singleton(soa)",
    "r floordiv 2 : dense, c floordiv 2 : compressed, r mod 2 : dense, c mod 2 : dense",
    "r floordiv 2 : dense, c floordiv 2 : compressed, c mod 2 : dense, r mod 2 : dense",
    "c floordiv 2 : dense, r floordiv 2 : compressed, r mod 2 : dense, c mod 2 : dense",
];

/// The loops that index the sparse matrix, the dense operand and the result.
const CONTRACTIONS: [[&[usize]; 3]; 7] = [
    [&[0, 1], &[1], &[0]],
    [&[0, 1], &[1], &[0]],
    [&[1, 0], &[1], &[0]],
    [&[0, 2], &[2, 1], &[0, 1]],
    [&[0, 2], &[1, 2], &[0, 1]],
    [&[2, 0], &[2, 1], &[0, 1]],
    [&[0, 1], &[0, 1], &[0, 1]],
];

#[derive(Clone)]
struct Tensor {
    loops: &'static [usize],
    sizes: Vec<usize>,
    values: Vec<i64>,
}

impl Tensor {
    fn at(&self, point: [usize; 3]) -> usize {
        self.loops
            .iter()
            .zip(&self.sizes)
            .fold(0, |at, (&dimension, size)| at * size + point[dimension])
    }

    fn of(&self, element: &str, encoding: &str) -> String {
        format!(
            "tensor<{}{element}{encoding}>",
            String::from_iter(self.sizes.iter().map(|it| format!("{it}x")))
        )
    }

    fn constant(&self, element: &str) -> String {
        let values = Vec::from_iter(self.values.iter().map(|&it| literal(it, element)));
        format!("arith.constant dense<{}> : {}", nested(&values, &self.sizes), self.of(element, ""))
    }
}

pub fn program(seed: u64, _: &[usize]) -> Program {
    let mut random = Rng::with_seed(seed);
    let element = pick(&mut random, &["f32", "f32", "f64", "i32", "i64", "i16", "f16"]);
    let (format, widths) = (
        pick(&mut random, &FORMATS),
        pick(
            &mut random,
            &["", ", posWidth = 32, crdWidth = 32", ", posWidth = 32, crdWidth = 16"],
        ),
    );
    // Sampled: the result is sparse, and only its stored entries gain the product.
    let is_sampled = random.u8(..4) == 0 && format != FORMATS[5] && !format.contains("singleton");
    let loops = if is_sampled { CONTRACTIONS[3] } else { pick(&mut random, &CONTRACTIONS) };
    let depth = loops.concat().into_iter().max().unwrap_or(0) + 1;
    let mut sizes = [
        pick(&mut random, &[2, 6, 40, 600]),
        pick(&mut random, &[2, 4, 18, 70]),
        pick(&mut random, &[2, 4, 20, 48]),
    ];
    if format.contains("floordiv") {
        // MLIR's sparsifier fails, on the host too, on a matrix that is one block wide or high.
        sizes = sizes.map(|size| size.max(4));
    }
    sizes[depth..].fill(1);
    let (sparse, density) = (if is_sampled { 2 } else { 0 }, pick(&mut random, &[0, 2, 5, 10]));
    let [a, b, c] = [0, 1, 2].map(|operand| {
        let sizes = Vec::from_iter(loops[operand].iter().map(|&at| sizes[at]));
        let value = |_| match operand == sparse && (random.u8(..10) >= density && !is_sampled) {
            true => 0,
            false => pick(&mut random, &[-2, -1, 1, 2, 3]),
        };
        Tensor {
            loops: loops[operand],
            values: (0..sizes.iter().product()).map(value).collect(),
            sizes,
        }
    });
    let mut c = c;
    if is_sampled {
        // Whole pairs of rows are empty, so every format stores just the entries that are not zero.
        let pair = 2 * sizes[1];
        c.values.chunks_mut(pair).filter(|_| random.bool()).for_each(|rows| rows.fill(0));
    }
    let mut expected = c.values.clone();
    for point in (0..sizes[0])
        .flat_map(|i| (0..sizes[1]).flat_map(move |j| (0..sizes[2]).map(move |k| [i, j, k])))
    {
        if !is_sampled || c.values[c.at(point)] != 0 {
            expected[c.at(point)] += a.values[a.at(point)] * b.values[b.at(point)];
        }
    }

    let tensors = [&a, &b, &c];
    let types =
        [0, 1, 2].map(|at| tensors[at].of(element, if at == sparse { ", #format" } else { "" }));
    let names =
        |loops: &[usize]| Vec::from_iter(loops.iter().map(|at| format!("d{at}"))).join(", ");
    let all = Vec::from_iter(0..depth);
    let maps =
        loops.map(|used| format!("affine_map<({}) -> ({})>", names(&all), names(used))).join(", ");
    let iterators = Vec::from_iter(
        all.iter().map(|at| if c.loops.contains(at) { "parallel" } else { "reduction" }),
    );
    let inputs: String = (0..3)
        .map(|at| {
            let (constant, plain) = (tensors[at].constant(element), tensors[at].of(element, ""));
            format!("%plain{at} = {constant}\n%in{at} = sparse_tensor.convert %plain{at} : {plain} to {}\n", types[at])
        })
        .collect();
    let ([ta, tb, tc], dense) = (&types, c.of(element, ""));
    let text = format!(
        "#format = #sparse_tensor.encoding<{{map = (r, c) -> ({format}){widths}}}>
         func.func @compute(%a: {ta}, %b: {tb}, %c: {tc}) -> {tc} {{
         %zero = arith.constant {} : {element}
         %out = linalg.generic {{indexing_maps = [{maps}], iterator_types = {iterators:?}}} ins(%a, %b : {ta}, {tb}) outs(%c : {tc}) {{
         ^bb0(%x: {element}, %y: {element}, %old: {element}):
         {}
         linalg.yield %new : {element} }} -> {tc}
         return %out : {tc} }}
         func.func @main() {{\n{inputs}
         %out = call @compute(%in0, %in1, %in2) : ({ta}, {tb}, {tc}) -> {tc}
         %dense = sparse_tensor.convert %out : {tc} to {dense}
         {}return }}\n",
        literal(0, element),
        update(element, is_sampled),
        print("%dense", &c.sizes, element, &dense),
    );
    Program { text, expected: Some(expected), statements: 0 }
}

fn update(element: &str, is_sampled: bool) -> String {
    let kind = if element.starts_with('i') { "i" } else { "f" };
    let product = format!("%product = arith.mul{kind} %x, %y : {element}");
    if !is_sampled {
        return format!("{product}\n%new = arith.add{kind} %old, %product : {element}");
    }
    format!(
        "%term = sparse_tensor.unary %old : {element} to {element} present={{
         ^bb0(%stored: {element}): {product} sparse_tensor.yield %product : {element} }} absent={{}}
         %new = sparse_tensor.reduce %old, %term, %zero : {element} {{
         ^bb0(%p: {element}, %q: {element}): %sum = arith.add{kind} %p, %q : {element} sparse_tensor.yield %sum : {element} }}"
    )
}
