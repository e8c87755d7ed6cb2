//! The few subgroup operations of the device, on which all others are built.

use mlir_tree::{Builder, Type, Value};

use crate::emit::Emit;
use crate::library::{Library, suffix};

/// The `interface` step replaces its calls with the kernel's subgroup size.
pub const SIZE: &str = "mgpu_subgroup_size";
pub const LANE: &str = "_Z22get_sub_group_local_idv";
const PRESENT: &str = "_Z18get_sub_group_sizev";
const SHUFFLE: &str = "_Z17sub_group_shufflejj";
const BALLOT: &str = "_Z16sub_group_balloti";

fn ask(b: &mut Builder, library: &mut Library, name: &str) -> Value {
    library.call_external(b, name, &[], &["i32".into()])[0]
}

pub fn size(b: &mut Builder, library: &mut Library) -> Value {
    ask(b, library, SIZE)
}

pub fn lane(b: &mut Builder, library: &mut Library) -> Value {
    ask(b, library, LANE)
}

/// The lanes that this subgroup has, which are fewer than its size at the end of a block.
pub fn present(b: &mut Builder, library: &mut Library) -> Value {
    ask(b, library, PRESENT)
}

/// Names the function `(i1) -> i32` that gives a bit for each running lane whose argument holds.
pub fn ballot_function(b: &mut Builder, library: &mut Library) -> &'static str {
    const NAME: &str = "mgpu_ballot";
    let body = b.region(&["i1".into()], |b, arguments| {
        let vote = b.resize(arguments[0], "i32");
        let words = library.call_external(b, BALLOT, &[vote], &["vector<4xi32>".into()]);
        let mask =
            b.op("vector.extract", &words).with("static_position", "array<i64: 0>").result("i32");
        b.op("func.return", &[mask]).finish();
    });
    library.add(b.function(NAME, &["i32".into()], body));
    NAME
}

/// The lanes that are running this op.
pub fn running(b: &mut Builder, library: &mut Library) -> Value {
    let (ballot, yes) = (ballot_function(b, library), b.constant(1, "i1"));
    b.call(ballot, &[yes], &["i32".into()])[0]
}

/// Whether [`fetch`] takes the type.
pub fn can_fetch(of: &Type) -> bool {
    of.as_complex().unwrap_or(of.scalar()).bits().is_some()
}

/// Names the function `(T, i32) -> T` that gives the value which another lane passes.
pub fn fetch_function(b: &mut Builder, library: &mut Library, of: &Type) -> String {
    let name = format!("mgpu_fetch_{}", suffix(of));
    let body = b.region(&[of.clone(), "i32".into()], |b, arguments| {
        let value = fetch(b, library, arguments[0], arguments[1]);
        b.op("func.return", &[value]).finish();
    });
    library.add(b.function(&name, std::slice::from_ref(of), body));
    name
}

/// The `value` of the lane `source`. It travels in words of 32 bits, which every device shuffles.
pub fn fetch(b: &mut Builder, library: &mut Library, value: Value, source: Value) -> Value {
    let whole = b.type_of(value);
    if let Some(part) = whole.as_complex() {
        let parts = ["complex.re", "complex.im"].map(|name| {
            let part = b.op(name, &[value]).result(&part);
            fetch(b, library, part, source)
        });
        return b.op("complex.create", &parts).result(whole);
    }
    let scalar = whole.scalar();
    let bits = scalar.bits().unwrap_or(32);
    let (integer, padded) = (Type::integer(bits), Type::integer(bits.next_multiple_of(32)));
    let reinterpret = if scalar == "index" { "arith.index_cast" } else { "arith.bitcast" };
    b.per_lane(&[value], &whole, |b, lane| {
        let mine = b.cast(reinterpret, lane[0], &integer);
        let mine = b.resize(mine, &padded);
        let mut theirs = b.constant(0, &padded);
        for shift in (0..bits).step_by(32) {
            let word = b.apply_with("arith.shrui", mine, shift);
            let word = b.resize(word, "i32");
            let word = library.call_external(b, SHUFFLE, &[word, source], &["i32".into()])[0];
            let word = b.resize(word, &padded);
            let word = b.apply_with("arith.shli", word, shift);
            theirs = b.apply("arith.ori", &[theirs, word]);
        }
        let theirs = b.resize(theirs, &integer);
        b.cast(reinterpret, theirs, &scalar)
    })
}
