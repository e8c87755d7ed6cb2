//! One function for each op that the other modules do not write, from the files in `catalogue/`.
//!
//! Entries stand between empty lines. In one, `!NAME` is a type that is drawn for each use, `{{a b}}`
//! stands for one variant with each word, and `$` is the function's name. A function named `near_`
//! may differ in its last digits.

use std::sync::LazyLock;

use fastrand::Rng;

use crate::expressions::Body;
use crate::pick;
use crate::types::{F32, F64, Scalar, Type};

const FILES: [&str; 5] = [
    include_str!("catalogue/arith.mlir"),
    include_str!("catalogue/math.mlir"),
    include_str!("catalogue/complex.mlir"),
    include_str!("catalogue/vector.mlir"),
    include_str!("catalogue/memref.mlir"),
];

/// The floats that `Scalar::float` does not draw.
const SMALL_FLOATS: &str =
    "f8E4M3 f8E3M4 f8E5M2FNUZ f8E4M3FNUZ f8E4M3B11FNUZ f6E2M3FN f6E3M2FN f4E2M1FN";

pub static ENTRIES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let entries = FILES.iter().flat_map(|file| file.split("\n\n").skip(1));
    entries.flat_map(variants).collect()
});

fn variants(entry: &str) -> Vec<String> {
    let Some((before, rest)) = entry.split_once("{{") else { return vec![entry.into()] };
    let (words, after) = rest.split_once("}}").unwrap();
    words.split(' ').map(|word| format!("{before}{word}{after}")).collect()
}

/// How a parameter's values are drawn.
#[derive(Clone, Copy, PartialEq)]
enum Values {
    Any,
    /// Small whole numbers, whose sums and products are exact in any order.
    Whole,
    /// Below 1, and perhaps tiny.
    Fractions,
}

fn draw_types(random: &mut Rng) -> [(&'static str, Scalar, Values); 7] {
    let integer = Scalar::Integer(Scalar::integer(random).bits().min(64));
    let float = Scalar::float(random);
    let whole = pick(random, &[F32, F64, Scalar::Float("f16", 16), Scalar::Float("bf16", 16)]);
    let bytes = Scalar::Integer(pick(random, &[8, 16, 32, 64]));
    let (number, values) = pick(random, &[(integer, Values::Any), (whole, Values::Whole)]);
    [
        ("!integer", integer, Values::Any),
        ("!float", float, Values::Any),
        ("!any", pick(random, &[integer, float]), Values::Any),
        ("!stored", pick(random, &[bytes, whole]), Values::Any),
        ("!whole", whole, Values::Whole),
        ("!number", number, values),
        ("!real", pick(random, &[F32, F64]), Values::Fractions),
    ]
}

/// Calls a copy of `entry`. Gives the result, its type, and whether it is exact.
pub fn call(body: &mut Body, entry: &str) -> (String, Type, bool) {
    let types = draw_types(&mut body.random);
    let small = pick(&mut body.random, &Vec::from_iter(SMALL_FLOATS.split(' ')));
    let concrete = |text: &str| {
        let text = text.replace("!small", small);
        types.iter().fold(text, |text, (name, of, _)| text.replace(name, &of.to_string()))
    };
    let (_, signature) = entry.split_once("func.func @").unwrap();
    let (name, rest) = signature.split_once('(').unwrap();
    let (parameters, rest) = rest.split_once(") -> ").unwrap();
    let result = Type::parse(&concrete(rest.split_once(" {").unwrap().0));
    let (mut arguments, mut takes) = (Vec::new(), Vec::new());
    for (_, written) in parameters.split(", ").filter_map(|it| it.split_once(": ")) {
        let of = Type::parse(&concrete(written));
        let values = types.iter().find(|it| written.contains(it.0)).map(|it| it.2);
        arguments.push(match values.unwrap_or(Values::Any) {
            Values::Any => body.operand(of),
            Values::Whole => {
                let source = of.with(Scalar::Integer(3));
                let number = body.operand(source);
                body.cast("sitofp", &number, source, of)
            }
            Values::Fractions => body.fraction(of),
        });
        takes.push(of.to_string());
    }
    let copy = body.function_name(name);
    let entry = entry.replace(&format!("@{name}("), "@$(").replace('$', &copy);
    body.functions += &format!("{}\n", concrete(&entry));
    let (arguments, takes) = (arguments.join(", "), takes.join(", "));
    let value = body.op(format!("func.call @{copy}({arguments}) : ({takes}) -> {result}"));
    (value, result, !name.starts_with("near_"))
}
