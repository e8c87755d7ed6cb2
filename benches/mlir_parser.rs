//! Shows that parsing and printing MLIR's generic form take linear time, for the shapes that strain
//! them most.

use std::time::Instant;

use mlir_tree::{MAX_NESTING, Module};

/// The text of one piece, given its number.
type Shape = (&'static str, fn(usize) -> String);

const SHAPES: [Shape; 5] = [
    ("a chain of ops", |at| {
        format!("%v{} = \"a.b\"(%v{at}) {{k = {at}}} : (i32) -> i32\n", at + 1)
    }),
    ("many functions", |at| {
        format!(
            "\"a.f\"() ({{ ^b(%x: i32): \"a.r\"(%x) : (i32) -> () }}) {{sym_name = \"f{at}\"}} : () -> ()\n"
        )
    }),
    ("many blocks", |at| format!("\"a.br\"(%v0)[^b{at}] : (i32) -> ()\n^b{at}:\n")),
    ("regions nested to the limit", |_| {
        let depth = MAX_NESTING - 2;
        "\"a.n\"(%v0) ({\n".repeat(depth) + &"}) : (i32) -> ()\n".repeat(depth)
    }),
    ("constants of 1 MB", |_| {
        format!(
            "\"a.c\"() {{value = dense<\"0x{}\"> : tensor<500000xi8>}} : () -> ()\n",
            "5A".repeat(500_000)
        )
    }),
];

fn text(piece: fn(usize) -> String, bytes: usize) -> String {
    let mut text = String::from("\"a.m\"() ({\n%v0 = \"a.c\"() : () -> i32\n");
    for number in 0.. {
        if text.len() >= bytes {
            break;
        }
        text += &piece(number);
    }
    text + "}) : () -> ()\n"
}

fn main() {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    if filter.is_some_and(|name| name != "mlir") {
        return;
    }
    println!(
        "| Program | ms per MB to parse, and to print: 1 MB | 10 MB | 100 MB |\n|---|---|---|---|"
    );
    for (name, piece) in SHAPES {
        let cells = [1, 10, 100].map(|megabytes| {
            let text = text(piece, megabytes * 1_000_000);
            let per_megabyte =
                |since: Instant| since.elapsed().as_secs_f64() * 1e9 / text.len() as f64;
            let rounds = [(); 3].map(|()| {
                let start = Instant::now();
                let module = Module::parse(&text).unwrap();
                let (parsing, start) = (per_megabyte(start), Instant::now());
                std::hint::black_box(module.to_string());
                [parsing, per_megabyte(start)]
            });
            let best = |at: usize| rounds.iter().map(|it| it[at]).fold(f64::MAX, f64::min);
            format!("{:.1}, {:.1}", best(0), best(1))
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
}
