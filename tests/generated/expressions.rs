//! Random computations whose every bit is defined, so that device and host must agree exactly.

use fastrand::Rng;

use crate::pick;
use crate::types::{BOOL, F32, F64, I64, Scalar, Type};

const MOST_NESTING: usize = 2;

/// The body of a function that is being written.
pub struct Body {
    pub random: Rng,
    pub text: String,
    /// The values in scope. The first are of type i64.
    pub values: Vec<(String, Type)>,
    /// The helper functions that it calls.
    pub functions: String,
    prefix: String,
    names: usize,
    depth: usize,
}

impl Body {
    pub fn new(seed: u64, prefix: &str, words: &[&str]) -> Body {
        let values = words.iter().map(|&name| (name.into(), I64.alone())).collect();
        let (text, functions) = Default::default();
        Body {
            random: Rng::with_seed(seed),
            text,
            values,
            functions,
            prefix: prefix.into(),
            names: 0,
            depth: 0,
        }
    }

    pub fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    pub fn function_name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{}_{stem}_{}", self.prefix, self.names)
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
    }

    pub fn op(&mut self, op: impl AsRef<str>) -> String {
        let name = self.name();
        self.line(format!("{name} = {}", op.as_ref()));
        name
    }

    pub fn constant(&mut self, literal: impl ToString, of: Type) -> String {
        let literal = match (literal.to_string(), of.scalar == BOOL) {
            (literal, true) if of.lanes.is_some() => (literal != "0").to_string(),
            (literal, _) => literal,
        };
        let literal = if of.lanes.is_some() { format!("dense<{literal}>") } else { literal };
        self.op(format!("arith.constant {literal} : {of}"))
    }

    pub fn select(&mut self, condition: &str, yes: &str, no: &str, of: Type) -> String {
        self.op(format!("arith.select {condition}, {yes}, {no} : {}, {of}", of.with(BOOL)))
    }

    /// An index from 0 to below `end`, which differs between threads.
    pub fn index_below(&mut self, end: usize) -> String {
        let (word, end) = (self.operand(I64.alone()), self.constant(end, I64.alone()));
        let rest = self.op(format!("arith.remui {word}, {end} : i64"));
        self.op(format!("arith.index_cast {rest} : i64 to index"))
    }

    /// A float between -1 and 1 that is not zero, and may be tiny.
    pub fn fraction(&mut self, of: Type) -> String {
        let byte = Scalar::Integer(8).alone();
        let (steps, one) = (self.operand(byte), self.constant(1, byte));
        let steps = self.op(format!("arith.ori {steps}, {one} : i8"));
        let scale = pick(&mut self.random, &["1.0e-15", "1.0e-9", "0.007", "0.007"]);
        let (steps, scale) = (self.cast("sitofp", &steps, byte, of), self.constant(scale, of));
        self.op(format!("arith.mulf {steps}, {scale} : {of}"))
    }

    /// A value in scope, converted if need be, or a constant.
    pub fn operand(&mut self, of: Type) -> String {
        let same: Vec<String> =
            self.values.iter().filter(|it| it.1 == of).map(|it| it.0.clone()).collect();
        match self.random.u8(..8) {
            0 => {
                let literal = of.scalar.literal(&mut self.random);
                self.constant(literal, of)
            }
            1..6 if !same.is_empty() => pick(&mut self.random, &same),
            _ => {
                let fits = |it: &&(String, Type)| it.1.lanes.is_none() || it.1.lanes == of.lanes;
                let sources: Vec<_> = self.values.iter().filter(fits).cloned().collect();
                let (name, from) = pick(&mut self.random, &sources);
                if from.lanes == of.lanes {
                    self.convert(&name, from, of)
                } else {
                    self.vector_of_scalars(of)
                }
            }
        }
    }

    pub fn cast(&mut self, name: &str, value: &str, from: Type, to: Type) -> String {
        if from == to {
            value.into()
        } else {
            self.op(format!("arith.{name} {value} : {from} to {to}"))
        }
    }

    /// `value` with zero for each NaN, whose sign and payload are not defined.
    pub fn without_nan(&mut self, value: &str, of: Type) -> String {
        let (is_number, zero) =
            (self.op(format!("arith.cmpf ord, {value}, {value} : {of}")), self.constant("0.0", of));
        self.select(&is_number, value, &zero, of)
    }

    pub fn convert(&mut self, value: &str, from: Type, to: Type) -> String {
        let sign = pick(&mut self.random, &["s", "u"]);
        let through = |body: &mut Body, middle: Scalar| {
            let value = body.convert(value, from, from.with(middle));
            body.convert(&value, from.with(middle), to)
        };
        match (from.scalar, to.scalar) {
            (x, y) if x == y => value.into(),
            (Scalar::Integer(x), Scalar::Integer(y)) if x < y => {
                self.cast(&format!("ext{sign}i"), value, from, to)
            }
            (Scalar::Integer(_), Scalar::Integer(_)) => self.cast("trunci", value, from, to),
            (Scalar::Integer(65..), _) | (_, Scalar::Integer(65..)) => through(self, I64),
            // The host rounds twice on its way to these, which is its own fault.
            (x, Scalar::Float(_, ..=16)) if x != F32 => through(self, F32),
            (Scalar::Integer(x), Scalar::Float(_, y)) if x == y && self.random.bool() => {
                let float = self.cast("bitcast", value, from, to);
                self.without_nan(&float, to)
            }
            (Scalar::Integer(_), _) => self.cast(&format!("{sign}itofp"), value, from, to),
            (_, Scalar::Float(_, y)) => {
                self.cast(if from.scalar.bits() < y { "extf" } else { "truncf" }, value, from, to)
            }
            (_, Scalar::Integer(1)) => {
                let other = self.operand(from);
                let predicate = pick(
                    &mut self.random,
                    &["oeq", "ogt", "ole", "one", "ord", "ueq", "uge", "ult", "une", "uno"],
                );
                self.op(format!("arith.cmpf {predicate}, {value}, {other} : {from}"))
            }
            (_, Scalar::Integer(bits)) => {
                let size = self.op(format!("math.absf {value} : {from}"));
                let (limit, zero) = (
                    self.constant(format!("{}.0", 1 << (bits - 1).min(8)), from),
                    self.constant("0.0", from),
                );
                let fits = self.op(format!("arith.cmpf olt, {size}, {limit} : {from}"));
                let value =
                    self.select(&fits, if sign == "s" { value } else { &size }, &zero, from);
                self.cast(&format!("fpto{sign}i"), &value, from, to)
            }
        }
    }

    /// Adds a value to the scope, and gives it.
    pub fn statement(&mut self) -> (String, Type) {
        let of = Type::any(&mut self.random);
        let name = self.expression(of);
        self.values.push((name.clone(), of));
        (name, of)
    }

    pub fn expression(&mut self, of: Type) -> String {
        match self.random.u8(..16) {
            0..4 if self.depth < MOST_NESTING => self.control_flow(of),
            4 => {
                let (condition, yes, no) = (self.condition(of), self.operand(of), self.operand(of));
                self.select(&condition, &yes, &no, of)
            }
            5 => self.through_memory(of),
            6..9 if of.scalar.bits() <= 64 => self.vector_op(of),
            9 => self.operand(of),
            10 if of.scalar.is_float() => {
                // An optimizer turns this into a signed conversion of a boolean.
                let integer = of.with(Scalar::Integer(32));
                let (condition, yes, no) =
                    (self.condition(of), self.constant(-1, integer), self.constant(0, integer));
                let mask = self.select(&condition, &yes, &no, integer);
                self.cast("sitofp", &mask, integer, of)
            }
            _ if of.scalar.is_float() => self.float_op(of),
            _ => self.integer_op(of),
        }
    }

    pub fn condition(&mut self, like: Type) -> String {
        let of = like.with(Scalar::integer(&mut self.random));
        let (left, right) = (self.operand(of), self.operand(of));
        let predicate = pick(
            &mut self.random,
            &["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"],
        );
        self.op(format!("arith.cmpi {predicate}, {left}, {right} : {of}"))
    }

    fn integer_op(&mut self, of: Type) -> String {
        let (x, y, bits) = (self.operand(of), self.operand(of), of.scalar.bits());
        let (names, y): (&[&str], _) = match self.random.u8(..9) {
            0 => {
                let name = pick(&mut self.random, &["absi", "ctlz", "cttz", "ctpop"]);
                return self.op(format!("math.{name} {x} : {of}"));
            }
            1 if bits > 2 => {
                let width = self.constant(bits, of);
                (&["shli", "shrsi", "shrui"], self.op(format!("arith.remui {y}, {width} : {of}")))
            }
            2 | 3 if bits > 2 => {
                // Neither 0 nor -1.
                let (two, even) = (self.constant(2, of), self.constant(-2, of));
                let y = self.op(format!("arith.andi {y}, {even} : {of}"));
                (
                    &["divsi", "divui", "remsi", "remui", "ceildivui", "floordivsi"],
                    self.op(format!("arith.ori {y}, {two} : {of}")),
                )
            }
            4 if (2..=64).contains(&bits) => {
                let (name, sign) = (self.name(), pick(&mut self.random, &["s", "u"]));
                self.line(format!("{name}:2 = arith.mul{sign}i_extended {x}, {y} : {of}"));
                return format!("{name}#1");
            }
            5 => {
                let name = self.name();
                self.line(format!(
                    "{name}:2 = arith.addui_extended {x}, {y} : {of}, {}",
                    of.with(BOOL)
                ));
                return self.select(&format!("{name}#1"), &x, &format!("{name}#0"), of);
            }
            _ => (
                &[
                    "addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "maxui", "minsi",
                    "minui",
                ],
                y,
            ),
        };
        let name = pick(&mut self.random, names);
        self.op(format!("arith.{name} {x}, {y} : {of}"))
    }

    fn float_op(&mut self, of: Type) -> String {
        let (x, y) = (self.operand(of), self.operand(of));
        match self.random.u8(..10) {
            0 | 1 => {
                let name = pick(
                    &mut self.random,
                    &[
                        "math.absf",
                        "math.ceil",
                        "math.floor",
                        "math.round",
                        "math.roundeven",
                        "math.trunc",
                        "arith.negf",
                    ],
                );
                self.op(format!("{name} {x} : {of}"))
            }
            2 => {
                // Either zero may win, and adding zero hides which.
                let name = pick(&mut self.random, &["maxnumf", "minnumf"]);
                let (winner, zero) =
                    (self.op(format!("arith.{name} {x}, {y} : {of}")), self.constant("0.0", of));
                self.op(format!("arith.addf {winner}, {zero} : {of}"))
            }
            3 if [F32, F64].contains(&of.scalar) && of.lanes.is_none() => {
                let complex = format!("complex<{of}>");
                let (z, name) = (
                    self.op(format!("complex.create {x}, {y} : {complex}")),
                    pick(&mut self.random, &["add", "sub", "mul"]),
                );
                let constant =
                    self.op(format!("complex.constant [1.5 : {of}, -2.0 : {of}] : {complex}"));
                let (condition, other) = (
                    self.condition(of),
                    self.op(format!("complex.{name} {z}, {constant} : {complex}")),
                );
                let chosen =
                    self.op(format!("arith.select {condition}, {constant}, {other} : {complex}"));
                self.op(format!("complex.im {chosen} : {complex}"))
            }
            4 | 5 => {
                // Other operands are seldom both zero.
                let [x, y] = [(); 2].map(|()| self.either_zero(of));
                let name = pick(&mut self.random, &["addf", "maximumf", "minimumf"]);
                self.op(format!("arith.{name} {x}, {y} : {of}"))
            }
            _ => {
                let name = pick(
                    &mut self.random,
                    &["addf", "subf", "mulf", "divf", "remf", "maximumf", "minimumf"],
                );
                self.op(format!("arith.{name} {x}, {y} : {of}"))
            }
        }
    }

    /// A zero whose sign is known only at run time.
    fn either_zero(&mut self, of: Type) -> String {
        let (condition, plus, minus) =
            (self.condition(of), self.constant("0.0", of), self.constant("-0.0", of));
        self.select(&condition, &plus, &minus, of)
    }

    /// Two arrays of the thread's own, one of which is chosen at run time.
    fn through_memory(&mut self, of: Type) -> String {
        let array = format!("memref<2x{of}>");
        let arrays = ["alloca", "alloc"].map(|kind| {
            let name = self.op(format!("memref.{kind}() {{alignment = 128}} : {array}"));
            for at in 0..2 {
                let (value, at) =
                    (self.operand(of), self.op(format!("arith.constant {at} : index")));
                self.line(format!("memref.store {value}, {name}[{at}] : {array}"));
            }
            name
        });
        let (condition, at) = (self.condition(BOOL.alone()), self.index_below(2));
        let chosen =
            self.op(format!("arith.select {condition}, {}, {} : {array}", arrays[0], arrays[1]));
        self.op(format!("memref.load {chosen}[{at}] : {array}"))
    }

    /// Writes a region's body up to its `end`, with `arguments` in scope.
    fn region(&mut self, arguments: &[(String, Type)], of: Type, end: &str) {
        let outer = self.values.len();
        self.values.extend_from_slice(arguments);
        self.depth += 1;
        if self.random.bool() {
            self.statement();
        }
        let result = self.expression(of);
        self.line(format!("{end} {result} : {of}"));
        self.depth -= 1;
        self.values.truncate(outer);
    }

    fn control_flow(&mut self, of: Type) -> String {
        let result = self.name();
        match self.random.u8(..5) {
            0 => {
                let condition = self.condition(BOOL.alone());
                self.line(format!("{result} = scf.if {condition} -> {of} {{"));
                self.region(&[], of, "scf.yield");
                self.line("} else {");
                self.region(&[], of, "scf.yield");
            }
            1 => {
                let (start, end, first) =
                    (self.index_below(4), self.index_below(5), self.operand(of));
                let (step, at, carried) =
                    (self.op("arith.constant 1 : index"), self.name(), self.name());
                self.line(format!("{result} = scf.for {at} = {start} to {end} step {step} iter_args({carried} = {first}) -> {of} {{"));
                let round = self.op(format!("arith.index_cast {at} : index to i64"));
                self.region(&[(carried, of), (round, I64.alone())], of, "scf.yield");
            }
            2 => {
                let case = self.index_below(3);
                self.line(format!("{result} = scf.index_switch {case} -> {of} case 1 {{"));
                self.region(&[], of, "scf.yield");
                self.line("} default {");
                self.region(&[], of, "scf.yield");
            }
            3 => {
                // An optimizer sums this in closed form, in 65 bits.
                let (end, zero, one) = (
                    self.index_below(9),
                    self.op("arith.constant 0 : index"),
                    self.op("arith.constant 1 : index"),
                );
                let (at, sum) = (self.name(), self.name());
                self.line(format!("{result} = scf.for {at} = {zero} to {end} step {one} iter_args({sum} = {zero}) -> index {{"));
                let next = self.op(format!("arith.addi {sum}, {at} : index"));
                self.line(format!("scf.yield {next} : index }}"));
                let word = self.op(format!("arith.index_cast {result} : index to i64"));
                self.values.push((word, I64.alone()));
                return self.operand(of);
            }
            _ => return self.call(of),
        }
        self.line("}");
        result
    }

    fn call(&mut self, of: Type) -> String {
        let (name, takes) = (self.function_name("call"), Type::any(&mut self.random));
        let mut callee = Body::new(self.random.u64(..), &name, &["%word"]);
        callee.depth = self.depth;
        callee.region(&[("%value".into(), takes)], of, "return");
        self.functions += &format!(
            "{}func.func @{name}(%word: i64, %value: {takes}) -> {of} {{\n{}}}\n",
            callee.functions, callee.text
        );
        let (word, value) = (self.operand(I64.alone()), self.operand(takes));
        self.op(format!("func.call @{name}({word}, {value}) : (i64, {takes}) -> {of}"))
    }
}
