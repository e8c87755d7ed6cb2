//! Kernels whose threads work together, in blocks of any shape. A model in Rust judges them.

use fastrand::Rng;

use crate::expressions::Body;
use crate::types::{F32, F64, I64, Scalar, Type};
use crate::{Program, pick};

const STATEMENTS: usize = 6;
const WARP: usize = 32;
/// What a thread stores that takes no part.
const IDLE: i64 = -99;

/// An op, and its value for a thread in a block of so many.
type Id = (&'static str, fn(usize, usize) -> usize);

const IDS: [Id; 4] = [
    ("lane_id", |thread, _| thread % WARP),
    ("subgroup_id : index", |thread, _| thread / WARP),
    ("subgroup_size : index", |_, _| WARP),
    ("num_subgroups : index", |_, threads| threads.div_ceil(WARP)),
];

pub fn program(seed: u64, omitted: &[usize]) -> Program {
    let mut random = Rng::with_seed(seed);
    let [x, y, z] = match random.u8(..4) {
        0 => [32 * random.usize(1..4), 1, 1],
        1 => [random.usize(1..1024), 1, 1],
        _ => [random.usize(1..20), random.usize(1..6), random.usize(1..4)],
    };
    let threads = x * y * z;
    let inputs = Vec::from_iter((0..threads).map(|_| random.i64(-2..=2)));
    let (table, results) =
        (format!("memref<{threads}xi64>"), format!("memref<{STATEMENTS}x{threads}xi64>"));
    let mut body = Body::new(0, "f", &[]);
    let mut expected = Vec::new();
    for row in 0..STATEMENTS {
        body.random = random.fork();
        let (value, model) = match omitted.contains(&row) {
            true => ("%idle".into(), vec![IDLE; threads]),
            false => statement(&mut body, &inputs),
        };
        let row = body.op(format!("arith.constant {row} : index"));
        body.line(format!("memref.store {value}, %results[{row}, %t] : {results}"));
        expected.extend(model);
    }
    let text = format!(
        "memref.global constant @table : {table} = dense<{inputs:?}>
         func.func private @printMemrefI64(memref<*xi64>)
         func.func @main() {{
         %one = arith.constant 1 : index
         %x = arith.constant {x} : index
         %y = arith.constant {y} : index
         %z = arith.constant {z} : index
         %warp = arith.constant {WARP} : i32
         %table = memref.get_global @table : {table}
         %inputs = gpu.alloc () : {table}
         gpu.memcpy %inputs, %table : {table}, {table}
         %results = gpu.alloc host_shared () : {results}
         gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one) threads(%tx, %ty, %tz) in (%sx = %x, %sy = %y, %sz = %z) {{
         %t = affine.apply affine_map<(i, j, k)[x, y] -> (i + x * (j + y * k))>(%tx, %ty, %tz)[%sx, %sy]
         %idle = arith.constant {IDLE} : i64
         %word = memref.load %inputs[%t] : {table}
         {}
         // Shuffles that are all 16 wide would ask for subgroups of 16.
         %same, %found = gpu.shuffle xor %warp, %warp, %warp : i32
         gpu.terminator }}
         %all = memref.cast %results : {results} to memref<*xi64>
         call @printMemrefI64(%all) : (memref<*xi64>) -> ()
         return }}\n",
        body.text
    );
    Program { text, expected: Some(expected), statements: STATEMENTS }
}

/// An i64, and what it is in each thread.
fn statement(body: &mut Body, inputs: &[i64]) -> (String, Vec<i64>) {
    let integers = [8, 16, 24, 32, 64].map(Scalar::Integer);
    let of = if body.random.bool() {
        pick(&mut body.random, &integers)
    } else {
        pick(&mut body.random, &[F32, F64, Scalar::Float("f16", 16)])
    };
    let [there, back] = match of {
        Scalar::Float(..) => ["sitofp", "fptosi"],
        Scalar::Integer(_) => ["trunci", "extsi"],
    };
    let value = body.cast(there, "%word", I64.alone(), of.alone());
    if body.random.u8(..6) == 0 {
        return lane_op(body, &value, of, back, inputs);
    }
    if body.random.u8(..3) == 0 {
        let (moved, valid, model) = shuffle(body, &value, of, inputs);
        let word = body.cast(back, &moved, of.alone(), I64.alone());
        return (body.select(&valid, &word, "%idle", I64.alone()), model);
    }
    // Only the threads whose input is above this take part.
    let (floor, result) = (pick(&mut body.random, &[-3, -3, -1, 1]), body.name());
    let limit = body.constant(floor, I64.alone());
    let takes = body.op(format!("arith.cmpi sgt, %word, {limit} : i64"));
    body.line(format!("{result} = scf.if {takes} -> i64 {{"));
    let (total, model) = reduce(body, &value, of, inputs, floor);
    let word = body.cast(back, &total, of.alone(), I64.alone());
    body.line(format!("scf.yield {word} : i64 }} else {{ scf.yield %idle : i64 }}"));
    (result, model)
}

/// Ids, rotations and broadcasts. `back` converts a value of type `of` to an i64.
fn lane_op(
    body: &mut Body,
    value: &str,
    of: Scalar,
    back: &str,
    inputs: &[i64],
) -> (String, Vec<i64>) {
    let (threads, warp) = (0..inputs.len(), |thread: usize| thread / WARP * WARP);
    let (moved, model): (String, Vec<i64>) = match body.random.u8(..4) {
        0 => {
            let (name, model) = pick(&mut body.random, &IDS);
            let id = body.op(format!("gpu.{name}"));
            let word = body.op(format!("arith.index_cast {id} : index to i64"));
            return (word, threads.map(|it| model(it, inputs.len()) as i64).collect());
        }
        // All lanes must be there.
        1 if inputs.len().is_multiple_of(WARP) => {
            let (offset, name) = (body.random.usize(..WARP), body.name());
            body.line(format!("{name}:2 = gpu.rotate {value}, {offset}, {WARP} : {of}"));
            (
                format!("{name}#0"),
                threads.map(|it| inputs[warp(it) + (it + offset) % WARP]).collect(),
            )
        }
        2 => {
            let lane = body.random.usize(..=(inputs.len() - 1) % WARP);
            let source = body.constant(lane, Scalar::Integer(32).alone());
            let moved =
                body.op(format!("gpu.subgroup_broadcast {value}, specific_lane {source} : {of}"));
            (moved, threads.map(|it| inputs[warp(it) + lane]).collect())
        }
        _ => {
            let moved =
                body.op(format!("gpu.subgroup_broadcast {value}, first_active_lane : {of}"));
            (moved, threads.map(|it| inputs[warp(it)]).collect())
        }
    };
    (body.cast(back, &moved, of.alone(), I64.alone()), model)
}

fn shuffle(body: &mut Body, value: &str, of: Scalar, inputs: &[i64]) -> (String, String, Vec<i64>) {
    let (mode, width) = (
        pick(&mut body.random, &["xor", "up", "down", "idx"]),
        pick(&mut body.random, &[32, 32, 16, 8]),
    );
    let (offset, name) = (body.random.usize(..width), body.name());
    let word = Scalar::Integer(32).alone();
    let offset_value = body.constant(offset, word);
    // `%warp` comes from the host, so this width is known only at run time.
    let width_value = if width == WARP && body.random.bool() {
        "%warp".into()
    } else {
        body.constant(width, word)
    };
    body.line(format!(
        "{name}:2 = gpu.shuffle {mode} {value}, {offset_value}, {width_value} : {of}"
    ));
    let source = |thread: usize| {
        let place = thread % width;
        let picked = match mode {
            "xor" => place ^ offset,
            "up" => place.checked_sub(offset)?,
            "down" => place + offset,
            _ => offset,
        };
        inputs.get(thread - place + picked).copied().filter(|_| picked < width)
    };
    (
        format!("{name}#0"),
        format!("{name}#1"),
        (0..inputs.len()).map(|it| source(it).unwrap_or(IDLE)).collect(),
    )
}

fn reduce(
    body: &mut Body,
    value: &str,
    of: Scalar,
    inputs: &[i64],
    floor: i64,
) -> (String, Vec<i64>) {
    let kind = match of {
        Scalar::Float(..) => {
            pick(&mut body.random, &["add", "minnumf", "maxnumf", "minimumf", "maximumf"])
        }
        Scalar::Integer(_) => pick(
            &mut body.random,
            &["add", "mul", "minsi", "maxsi", "minui", "maxui", "and", "or", "xor"],
        ),
    };
    let (size, stride) =
        pick(&mut body.random, &[(0, 0), (0, 0), (32, 1), (4, 1), (4, 8), (2, 2), (1, 1)]);
    // A subgroup's reduction may take a vector, whose last lane is the one that counts here.
    let lanes = (size > 0 && body.random.bool()).then(|| body.random.usize(1..6));
    let (scalar, of) = (of, Type { scalar: of, lanes });
    let value = match lanes {
        Some(_) => body.op(format!("vector.broadcast {value} : {scalar} to {of}")),
        None => value.into(),
    };
    let total = body.op(match size {
        0 if kind == "xor" => format!("gpu.all_reduce {value} {{ ^bb0(%l: {of}, %r: {of}): %both = arith.xori %l, %r : {of} gpu.yield %both : {of} }} : ({of}) -> {of}"),
        0 => format!("gpu.all_reduce {kind} {value} {{}} : ({of}) -> {of}"),
        WARP => format!("gpu.subgroup_reduce {kind} {value} : ({of}) -> {of}"),
        _ => format!("gpu.subgroup_reduce {kind} {value} cluster(size = {size}, stride = {stride}) : ({of}) -> {of}"),
    });
    let total = match lanes {
        Some(lanes) => {
            body.op(format!("vector.extract {total}[{}] : {scalar} from {of}", lanes - 1))
        }
        None => total,
    };
    let combine = |x: i64, y: i64| match kind {
        "add" => x + y,
        "mul" => x.wrapping_mul(y),
        "and" => x & y,
        "or" => x | y,
        "xor" => x ^ y,
        "minui" => (x as u64).min(y as u64) as i64,
        "maxui" => (x as u64).max(y as u64) as i64,
        _ if kind.starts_with("min") => x.min(y),
        _ => x.max(y),
    };
    let cluster = |thread: usize| (size > 0).then(|| (thread / (size * stride), thread % stride));
    let spare = if scalar.is_float() { 0 } else { 64 - scalar.bits() };
    let model = |thread: usize| {
        let partners =
            (0..inputs.len()).filter(|&it| cluster(it) == cluster(thread) && inputs[it] > floor);
        let total =
            partners.map(|it| inputs[it]).reduce(combine).filter(|_| inputs[thread] > floor);
        total.map_or(IDLE, |total| total << spare >> spare)
    };
    (total, (0..inputs.len()).map(model).collect())
}
