//! Modules of several kernels, in which each thread computes alone. `--verify` judges them.

use fastrand::Rng;

use crate::expressions::Body;
use crate::types::{F32, F64, I64, Scalar, Type};
use crate::{Program, catalogue, nested, pick};

const THREADS: usize = 24;
const STATEMENTS: usize = 10;
const INPUTS: [&str; 3] = ["%a", "%b", "%c"];
const FUNCTIONS: &str =
    "acos asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log1p sin sinh tan tanh";

pub fn program(seed: u64, omitted: &[usize]) -> Program {
    program_with(seed, omitted, &[])
}

/// How many seeds in a row [`of_catalogue`] needs to cover every entry.
pub fn catalogue_programs() -> usize {
    catalogue::ENTRIES.len().div_ceil(STATEMENTS)
}

pub fn of_catalogue(seed: u64, omitted: &[usize]) -> Program {
    let mut chunks = catalogue::ENTRIES.chunks(STATEMENTS);
    program_with(seed, omitted, chunks.nth(seed as usize % catalogue_programs()).unwrap())
}

/// The first statements call `entries`.
fn program_with(seed: u64, omitted: &[usize], entries: &[String]) -> Program {
    let mut random = Rng::with_seed(seed);
    let words = Vec::from_iter((0..THREADS * INPUTS.len()).map(|_| I64.literal(&mut random)));
    let count = if entries.is_empty() { random.usize(1..=3) } else { 1 };
    let results = format!("memref<{}x{THREADS}xi64>", count * STATEMENTS);
    let estimates = format!("memref<{}x{THREADS}xf64>", count * STATEMENTS);
    let inputs = format!("memref<{THREADS}x{}xi64>", INPUTS.len());
    let (mut kernels, mut launches) = (String::new(), String::new());
    for number in 0..count {
        let mut body = Body::new(random.u64(..), &format!("f{number}"), &INPUTS);
        let (passed, cell) = (Type::any(&mut random), Cell::any(&mut random));
        body.values.push(("%passed".into(), passed));
        for (at, name) in INPUTS.iter().enumerate() {
            let at = body.op(format!("arith.constant {at} : index"));
            body.line(format!("{name} = memref.load %inputs[%t, {at}] : {inputs}"));
        }
        for row in number * STATEMENTS..(number + 1) * STATEMENTS {
            // Its own seed keeps a statement much the same when others are left out.
            body.random = random.fork();
            if omitted.contains(&row) {
                continue;
            }
            let (value, of, is_exact) = match (entries.get(row), body.random.u8(..12)) {
                (Some(entry), _) => catalogue::call(&mut body, entry),
                (_, 0) => estimate(&mut body),
                (_, 1) => {
                    cell.update(&mut body);
                    continue;
                }
                (_, 2..5) => {
                    let entry = pick(&mut body.random, &catalogue::ENTRIES);
                    catalogue::call(&mut body, &entry)
                }
                _ => {
                    let (value, of) = body.statement();
                    (value, of, true)
                }
            };
            let row = body.op(format!("arith.constant {row} : index"));
            if is_exact {
                let word = digest(&mut body, &value, of);
                body.line(format!("memref.store {word}, %results[{row}, %t] : {results}"));
            } else {
                let value = body.cast("extf", &value, of, F64.alone());
                body.line(format!("memref.store {value}, %estimates[{row}, %t] : {estimates}"));
            }
        }
        let guard = pick(
            &mut random,
            &[
                "%inside = arith.cmpi slt, %t, %n : index",
                "%left = arith.subi %n, %t : index %none = arith.constant 0 : index %inside = arith.cmpi sgt, %left, %none : index",
            ],
        );
        let (cells, functions, text) = (cell.array(), body.functions, body.text);
        kernels += &format!(
            "{functions}gpu.func @k{number}(%inputs: {inputs}, %results: {results}, %estimates: {estimates}, %cells: {cells}, %n: index, %passed: {passed}) kernel {{
             %t = gpu.{} x\n{guard}\nscf.if %inside {{\n{text}}}\ngpu.return }}\n",
            pick(&mut random, &["thread_id", "global_id"])
        );
        let mut host = Body::new(random.u64(..), "host", &["%word"]);
        host.line(format!("%word = arith.constant {} : i64", random.i64(..)));
        let (argument, limit) = (host.operand(passed), random.usize(THREADS / 2..THREADS));
        let start = host.constant(if cell.0.is_float() { "1.0" } else { "5" }, cell.0.alone());
        host.line(format!(
            "%n = arith.constant {limit} : index
             %cells = gpu.alloc host_shared () : {cells}
             gpu.memset %cells, {start} : {cells}, {}
             gpu.launch_func @kernels::@k{number} blocks in (%one, %one, %one) threads in (%threads, %one, %one)
               args(%inputs : {inputs}, %results : {results}, %estimates : {estimates}, %cells : {cells}, %n : index, {argument} : {passed})
             affine.for %at = 0 to 3 {{
             %cell = memref.load %cells[%at] : {cells}",
            cell.0
        ));
        let word = digest(&mut host, "%cell", cell.0.alone());
        launches += &format!(
            "scf.execute_region {{\n{}vector.print {word} : i64 }}\nscf.yield }}\n",
            host.text
        );
    }
    let table = nested(&words, &[THREADS, INPUTS.len()]);
    let text = format!(
        "module attributes {{gpu.container_module}} {{
         gpu.module @kernels {{\n{kernels}}}
         memref.global constant @table : {inputs} = dense<{table}>
         func.func private @printMemrefI64(memref<*xi64>)
         func.func private @printMemrefF64(memref<*xf64>)
         func.func @main() {{
         %one = arith.constant 1 : index
         %threads = arith.constant {THREADS} : index
         %zero = arith.constant 0 : i64
         %nought = arith.constant 0.0 : f64
         %table = memref.get_global @table : {inputs}
         %inputs = gpu.alloc () : {inputs}
         gpu.memcpy %inputs, %table : {inputs}, {inputs}
         %results = gpu.alloc host_shared () : {results}
         gpu.memset %results, %zero : {results}, i64
         %estimates = gpu.alloc host_shared () : {estimates}
         gpu.memset %estimates, %nought : {estimates}, f64
         {launches}
         %all = memref.cast %results : {results} to memref<*xi64>
         call @printMemrefI64(%all) : (memref<*xi64>) -> ()
         %rest = memref.cast %estimates : {estimates} to memref<*xf64>
         call @printMemrefF64(%rest) : (memref<*xf64>) -> ()
         return }} }}\n"
    );
    Program { text, expected: None, statements: count * STATEMENTS }
}

/// An i64 that depends on every bit of `value`.
fn digest(body: &mut Body, value: &str, of: Type) -> String {
    let (integer, word) = (of.with(Scalar::Integer(of.scalar.bits())), of.with(I64));
    let mut bits = value.to_owned();
    if of.scalar.is_float() {
        let (is_nan, mark) = (
            body.op(format!("arith.cmpf uno, {value}, {value} : {of}")),
            body.constant(-1, integer),
        );
        let raw = body.cast("bitcast", value, of, integer);
        bits = body.select(&is_nan, &mark, &raw, integer);
    }
    if of.scalar.bits() > 64 {
        let distance = body.constant(of.scalar.bits() - 64, integer);
        let high = body.op(format!("arith.shrui {bits}, {distance} : {integer}"));
        let [low, high] = [bits, high].map(|it| body.cast("trunci", &it, integer, word));
        return body.op(format!("arith.addi {low}, {high} : {word}"));
    }
    let words = body.cast("extui", &bits, integer, word);
    let Some(lanes) = of.lanes else { return words };
    let weights = body.op(format!(
        "arith.constant dense<{:?}> : {word}",
        Vec::from_iter((0..lanes).map(|at| 2 * at + 1))
    ));
    let weighted = body.op(format!("arith.muli {words}, {weights} : {word}"));
    body.op(format!("vector.reduction <add>, {weighted} : {word} into i64"))
}

/// A math function, which may differ in its last digits.
fn estimate(body: &mut Body) -> (String, Type, bool) {
    let of = pick(&mut body.random, &[F32, F64]).alone();
    let argument = body.fraction(of);
    let name = pick(&mut body.random, &Vec::from_iter(FUNCTIONS.split(' ')));
    (body.op(format!("math.{name} {argument} : {of}")), of, false)
}

/// Three neighbouring cells, and an atomic whose order does not matter.
struct Cell(Scalar, &'static str);

impl Cell {
    fn any(random: &mut Rng) -> Cell {
        if random.bool() {
            let kinds = ["addi", "andi", "ori", "maxs", "maxu", "mins", "minu"];
            return Cell(Scalar::Integer(pick(random, &[8, 16, 32, 64])), pick(random, &kinds));
        }
        Cell(
            pick(random, &[F32, F64, Scalar::Float("f16", 16)]),
            pick(random, &["addf", "maximumf", "minimumf"]),
        )
    }

    fn array(&self) -> String {
        format!("memref<3x{}>", self.0)
    }

    fn update(&self, body: &mut Body) {
        let (&Cell(of, kind), at) = (self, body.index_below(3));
        // Sums of such small whole numbers are exact.
        let source = if of.is_float() { Scalar::Integer(3) } else { of }.alone();
        let value = body.operand(source);
        let value = body.cast("sitofp", &value, source, of.alone());
        body.op(format!(
            "memref.atomic_rmw {kind} {value}, %cells[{at}] : ({of}, {}) -> {of}",
            self.array()
        ));
    }
}
