//! Seeded random programs, judged by `mlir-opt`: it must read the same program from the tree's
//! text as from the original.

use std::io::Write;
use std::process::{Command, Stdio};

use fastrand::Rng;

use super::{Module, invariants};

const TYPES: &[&str] = &[
    "i1",
    "index",
    "vector<2x[4]xbf16>",
    "memref<?x4xf32, strided<[?, 1], offset: ?>, 3>",
    "memref<2xf32, affine_map<(d0) -> (d0 floordiv 2)>>",
    "(i32, f32) -> i64",
    "() -> (() -> (), i1)",
    "!llvm.struct<\"a>b\", (ptr<1>, array<2 x i64>)>",
    "!unknown.type<\"} loc(\">",
    "tuple<i1, i2, i3, i4, i5, i6, i7, i8, i9, i10, i11, i12, i13, i14, i15, i16, i17>",
];

const ATTRIBUTES: &[&str] = &[
    "unit",
    "-1.5e-3 : f32",
    r#""\22 ({ }) // loc(\\""#,
    "affine_set<(d0)[s0] : (d0 - s0 >= 0, d0 == 0)>",
    "affine_map<(d0) -> (d0 + 1)>",
    "dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>",
    "dense_resource<blob> : tensor<1xi32>",
    "{inner = [1, {a}], \"odd key\" = @\"a b\"::@c}",
    "array<i64>",
    "(i1) -> ()",
    "#unknown.attribute<a -> b, \"<\">",
];

const LOCATIONS: &[&str] = &[
    "",
    " loc(unknown)",
    r#" loc("a b\22.mlir":3:4)"#,
    r#" loc(callsite("f"("x":1:2) at fused["y":5:6, "z":7:8]))"#,
];

struct Writer {
    random: Rng,
    text: String,
    visible: Vec<(String, &'static str)>,
    names: usize,
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self, usize) -> T) -> Vec<T> {
        (0..self.random.usize(..=most)).map(|at| make(self, at)).collect()
    }

    fn fresh(&mut self) -> (String, &'static str) {
        self.names += 1;
        (format!("%n{}", self.names), self.pick(TYPES))
    }

    fn dictionary(&mut self) -> String {
        self.some(3, |it, at| format!("key{at} = {}", it.pick(ATTRIBUTES))).join(", ")
    }

    fn op(&mut self, depth: usize, successors: &str) {
        let results = self.some(3, |it, _| it.fresh());
        let most = self.visible.len().min(3);
        let operands = self.some(most, |it, _| it.random.choice(&it.visible).unwrap().clone());
        let split = |values: &[(String, &str)]| {
            let (names, types): (Vec<_>, Vec<_>) = values.iter().cloned().unzip();
            (names.join(", "), types.join(", "))
        };
        let ((defined, gives), (used, takes)) = (split(&results), split(&operands));
        let equals = if results.is_empty() { "" } else { " = " };
        let (properties, attributes) = (self.dictionary(), self.dictionary());
        self.text += &format!("{defined}{equals}\"unknown.op\"({used}){successors}");
        if !properties.is_empty() {
            self.text += &format!(" <{{{properties}}}>");
        }
        let regions = self.some(if depth < 3 { 2 } else { 0 }, |it, at| {
            it.text += if at == 0 { " ({" } else { "}, {" };
            it.region(depth + 1);
        });
        self.text += if regions.is_empty() { "" } else { "})" };
        let location = self.pick(LOCATIONS);
        self.text += &format!(" {{{attributes}}} : ({takes}) -> ({gives}){location} // }})\n");
        self.visible.extend(results);
    }

    fn region(&mut self, depth: usize) {
        let (outer, blocks) = (self.visible.len(), self.random.usize(..3));
        for block in 0..blocks {
            let arguments = self.some(2, |it, _| {
                let (name, argument_type) = it.fresh();
                it.visible.push((name.clone(), argument_type));
                format!("{name}: {argument_type}{}", it.pick(LOCATIONS))
            });
            self.text += &format!("\n^b{block}({}):\n", arguments.join(", "));
            self.some(1, |it, _| it.op(depth, ""));
            self.op(depth, if blocks > 1 { "[^b1]" } else { "" });
        }
        self.visible.truncate(outer);
    }
}

fn program(seed: u64, ops: usize) -> String {
    let random = Rng::with_seed(seed);
    let mut writer = Writer { random, text: String::new(), visible: Vec::new(), names: 0 };
    (0..ops).for_each(|_| writer.op(0, ""));
    let resources = r#"{-# dialect_resources: {builtin: {blob: "0x0400000001000000"}} #-}"#;
    format!("\"builtin.module\"() ({{\n{}}}) : () -> ()\n{resources}\n", writer.text)
}

fn through_mlir_opt(text: &str) -> String {
    let mut child = Command::new("mlir-opt")
        .args(["--allow-unregistered-dialect", "--mlir-print-op-generic", "--mlir-print-debuginfo"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("mlir-opt is not on PATH: run the tests through ./dev test");
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "mlir-opt refuses:\n{text}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn mlir_reads_the_same_program_from_the_tree() {
    for seed in 0..12 {
        let generic = through_mlir_opt(&program(seed, 20));
        let printed = Module::parse(&generic).unwrap().to_string();
        assert!(through_mlir_opt(&printed) == generic, "seed {seed}");
    }
}

#[test]
fn damaged_text_is_refused_or_round_trips() {
    let mut random = Rng::with_seed(1);
    let mut accepted = 0;
    for seed in 0..4000 {
        let mut text = program(seed, 1);
        assert!(invariants::check(&text), "seed {seed}");
        let at = random.usize(..text.len());
        let end = text.len().min(at + random.usize(..3));
        let insert = random.choice(["", "\"", "(", ">", "}", "%n1", "^", "\\", "é", ",", " "]);
        text.replace_range(at..end, insert.unwrap());
        accepted += usize::from(invariants::check(&text));
    }
    assert!((400..3600).contains(&accepted), "{accepted} of 4000 were accepted");
}
