//! Chains of linalg ops and parallel loops on small whole numbers. `--verify` judges them.

use fastrand::Rng;

use crate::{Program, nested, pick};

const STATEMENTS: usize = 4;

pub fn literal(value: i64, element: &str) -> String {
    if element.starts_with('i') { value.to_string() } else { format!("{value}.0") }
}

/// Prints a tensor's elements as integers, one a line.
pub fn print(tensor: &str, sizes: &[usize], element: &str, of: &str) -> String {
    let loops: String = sizes
        .iter()
        .enumerate()
        .map(|(at, size)| format!("affine.for %p{at} = 0 to {size} {{ "))
        .collect();
    let indices = Vec::from_iter((0..sizes.len()).map(|at| format!("%p{at}"))).join(", ");
    let convert = match element {
        "i64" => "bitcast",
        _ if element.starts_with('i') => "extsi",
        _ => "fptosi",
    };
    format!(
        "{loops}%shown = tensor.extract {tensor}[{indices}] : {of}
         %whole = arith.{convert} %shown : {element} to i64
         vector.print %whole : i64 {}\n",
        "}".repeat(sizes.len())
    )
}

pub fn program(seed: u64, omitted: &[usize]) -> Program {
    let mut random = Rng::with_seed(seed);
    let element = pick(&mut random, &["f32", "f32", "f64", "i32", "i64", "i16"]);
    let kind = if element.starts_with('i') { "i" } else { "f" };
    let tensor = |[rows, columns]: [usize; 2]| format!("tensor<{rows}x{columns}x{element}>");
    let constant = |random: &mut Rng, shape: [usize; 2]| {
        let values =
            Vec::from_iter((0..shape[0] * shape[1]).map(|_| literal(random.i64(-1..=1), element)));
        format!("arith.constant dense<{}> : {}", nested(&values, &shape), tensor(shape))
    };
    let size = |random: &mut Rng| pick(random, &[1, 2, 3, 7, 16, 17, 33]);
    let mut shape = [size(&mut random), size(&mut random)];
    let (mut text, mut last) =
        (format!("%start = {}\n", constant(&mut random, shape)), "%start".to_owned());
    for number in 0..STATEMENTS {
        let mut random = random.fork();
        if omitted.contains(&number) {
            continue;
        }
        let ([rows, columns], inner) = (shape, size(&mut random));
        // The loops' sizes, and the maps of the last result, of a constant and of the new result.
        let (sizes, maps) = pick(
            &mut random,
            &[
                ([rows, inner, columns], [[0, 2], [2, 1], [0, 1]]),
                ([columns, inner, rows], [[2, 0], [1, 2], [0, 1]]),
                ([columns, rows, 1], [[1, 0], [0, 1], [0, 1]]),
                ([rows, columns, 1], [[0, 1], [2, 1], [0, 1]]),
            ],
        );
        let [from, with, to] = maps.map(|map| map.map(|at| sizes[at]));
        let [other, first] = [with, to].map(|shape| constant(&mut random, shape));
        let operands = format!(
            "ins({last}, %other{number} : {}, {}) outs(%first{number} : {})",
            tensor(from),
            tensor(with),
            tensor(to)
        );
        text += &format!("%other{number} = {other}\n%first{number} = {first}\n%r{number} = ");
        if maps[1] == [2, 1] && maps[0] == [0, 2] && random.bool() {
            text += &format!("linalg.matmul {operands}");
        } else {
            let maps =
                maps.map(|[x, y]| format!("affine_map<(d0, d1, d2) -> (d{x}, d{y})>")).join(", ");
            let maps = if sizes[2] == 1 {
                maps.replace(", d2) ->", ") ->").replace("d2", "0")
            } else {
                maps
            };
            let reduction = if sizes[2] == 1 { "" } else { r#", "reduction""# };
            let term = pick(&mut random, &["mul", "sub"]);
            let total = pick(
                &mut random,
                &[format!("add{kind}"), if kind == "i" { "maxsi" } else { "maximumf" }.into()],
            );
            text += &format!(
                r#"linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel"{reduction}]}} {operands} {{
                   ^bb0(%x: {element}, %y: {element}, %old: {element}):
                   %term = arith.{term}{kind} %x, %y : {element}
                   %new = arith.{total} %old, %term : {element}
                   linalg.yield %new : {element} }}"#
            );
        }
        text += &format!(" -> {}\n", tensor(to));
        (shape, last) = (to, format!("%r{number}"));
    }
    text += &print(&last, &shape, element, &tensor(shape));
    let text =
        format!("func.func @main() {{\n{text}{}return }}\n", parallel_reduction(&mut random));
    Program { text, expected: None, statements: STATEMENTS }
}

fn parallel_reduction(random: &mut Rng) -> String {
    let (rows, columns) = (pick(random, &[0, 1, 5, 300]), pick(random, &[1, 7, 1000]));
    let (step, kind) = (random.usize(1..4), pick(random, &["addi", "xori", "maxsi"]));
    format!(
        "%c0 = arith.constant 0 : index
         %step = arith.constant {step} : index
         %rows = arith.constant {rows} : index
         %columns = arith.constant {columns} : index
         %ten = arith.constant 10 : i64
         %total = scf.parallel (%i, %j) = (%c0, %c0) to (%rows, %columns) step (%step, %step) init (%ten) -> i64 {{
           %product = arith.muli %i, %j : index
           %term = arith.index_cast %product : index to i64
           scf.reduce(%term : i64) {{ ^bb0(%l: i64, %r: i64): %both = arith.{kind} %l, %r : i64 scf.reduce.return %both : i64 }}
         }}
         vector.print %total : i64\n"
    )
}
