//! Shorthands for the ops that rewrites build most.

use mlir_tree::{Attribute, Builder, NewOp, Op, Region, Type, Value};

/// The predicates of `arith.cmpi` and `llvm.icmp`, which number them alike.
#[derive(Clone, Copy)]
pub enum Is {
    Equal = 0,
    Different = 1,
    Less = 2,
    Greater = 4,
    Below = 6,
    Above = 8,
    NotBelow = 9,
}

/// The predicates of `arith.cmpf` and `llvm.fcmp`, which number them alike.
#[derive(Clone, Copy)]
pub enum FloatIs {
    Equal = 1,
    Greater = 2,
    AtLeast = 3,
    Less = 4,
    Different = 6,
    Unordered = 14,
}

/// An arm of a branch. It gives the values that it yields.
pub type Arm<'f, 'a> = &'f mut dyn FnMut(&mut Builder<'a>) -> Vec<Value>;

pub trait Emit<'a> {
    /// Makes `value` stand for the first result of `op`, and tells the caller that `op` is gone.
    fn answer(&mut self, op: &Op, value: Value) -> bool;
    fn call(&mut self, function: &str, arguments: &[Value], results: &[Type]) -> Vec<Value>;
    fn llvm_call(&mut self, function: &str, arguments: &[Value]) -> NewOp<'_, 'a>;
    /// Gives `value` itself if it has the type already.
    fn cast(&mut self, name: &str, value: Value, to: impl Into<Type>) -> Value;
    /// An op whose result has the type of its first operand.
    fn apply(&mut self, name: &str, operands: &[Value]) -> Value;
    /// A scalar, or a vector with that literal in each lane.
    fn constant(&mut self, literal: impl ToString, of: impl Into<Type>) -> Value;
    fn index(&mut self, value: impl ToString) -> Value;
    /// `apply` with a constant as its second operand.
    fn apply_with(&mut self, name: &str, value: Value, literal: impl ToString) -> Value;
    fn compare(&mut self, left: Value, is: Is, right: Value) -> Value;
    fn compare_with(&mut self, left: Value, is: Is, literal: impl ToString) -> Value;
    fn compare_floats(&mut self, left: Value, is: FloatIs, right: Value) -> Value;
    fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value;
    /// An integer or an index as another, extended with zeros.
    fn resize(&mut self, value: Value, to: impl Into<Type>) -> Value;
    fn poison(&mut self, of: &Type) -> Value;
    fn yielding(
        &mut self,
        types: &[Type],
        fill: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Region;
    fn branch(
        &mut self,
        condition: Value,
        types: &[Type],
        yes: Arm<'_, 'a>,
        no: Arm<'_, 'a>,
    ) -> Vec<Value>;
    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self));
    /// An `scf.for` over `[start, end, step]`. The body gets the index and the carried values.
    fn repeat(
        &mut self,
        range: [Value; 3],
        carried: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value>;
    /// A nest of loops from 0 to each of `sizes`.
    fn for_each_index(&mut self, sizes: &[Value], body: &mut dyn FnMut(&mut Self, &[Value]));
    /// `gpu.thread_id` and its like, along dimension 0, 1 or 2.
    fn id(&mut self, name: &str, dimension: usize) -> Value;
    /// Computes a scalar or a vector of type `result` from the scalars in each lane of `operands`.
    fn per_lane(
        &mut self,
        operands: &[Value],
        result: &Type,
        lane: impl FnMut(&mut Self, &[Value]) -> Value,
    ) -> Value;
    /// A private `func.func`, which is not added to the block.
    fn function(&mut self, name: &str, results: &[Type], body: Region) -> Op;
}

impl<'a> Emit<'a> for Builder<'a> {
    fn answer(&mut self, op: &Op, value: Value) -> bool {
        self.values.replace(op.results[0], value);
        true
    }

    fn call(&mut self, function: &str, arguments: &[Value], results: &[Type]) -> Vec<Value> {
        self.op("func.call", arguments)
            .with("callee", Attribute::symbol(&[function]))
            .results(results)
    }

    fn llvm_call(&mut self, function: &str, arguments: &[Value]) -> NewOp<'_, 'a> {
        // MLIR 19 has no operand bundles, and ignores the two attributes that describe them.
        self.op("llvm.call", &[])
            .groups(&[arguments.into(), Vec::new()])
            .with("op_bundle_sizes", "array<i32>")
            .with("callee", Attribute::symbol(&[function]))
    }

    fn cast(&mut self, name: &str, value: Value, to: impl Into<Type>) -> Value {
        let to = to.into();
        if self.values[value] == to { value } else { self.op(name, &[value]).result(to) }
    }

    fn apply(&mut self, name: &str, operands: &[Value]) -> Value {
        let result = self.type_of(operands[0]);
        self.op(name, operands).result(result)
    }

    fn constant(&mut self, literal: impl ToString, of: impl Into<Type>) -> Value {
        let (literal, of) = (literal.to_string(), of.into());
        let literal = if of.as_vector().is_some() { format!("dense<{literal}>") } else { literal };
        self.op("arith.constant", &[]).with("value", format!("{literal} : {of}")).result(of)
    }

    fn index(&mut self, value: impl ToString) -> Value {
        self.constant(value, "index")
    }

    fn apply_with(&mut self, name: &str, value: Value, literal: impl ToString) -> Value {
        let constant = self.constant(literal, self.type_of(value));
        self.apply(name, &[value, constant])
    }

    fn compare(&mut self, left: Value, is: Is, right: Value) -> Value {
        let result = self.values[left].with_scalar("i1");
        self.op("arith.cmpi", &[left, right])
            .with("predicate", (is as u8).to_string())
            .result(result)
    }

    fn compare_with(&mut self, left: Value, is: Is, literal: impl ToString) -> Value {
        let constant = self.constant(literal, self.type_of(left));
        self.compare(left, is, constant)
    }

    fn compare_floats(&mut self, left: Value, is: FloatIs, right: Value) -> Value {
        let result = self.values[left].with_scalar("i1");
        self.op("arith.cmpf", &[left, right])
            .with("predicate", (is as u8).to_string())
            .result(result)
    }

    fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        let result = self.type_of(yes);
        self.op("arith.select", &[condition, yes, no]).result(result)
    }

    fn resize(&mut self, value: Value, to: impl Into<Type>) -> Value {
        let to = to.into();
        let name = match (self.values[value].scalar().integer_bits(), to.scalar().integer_bits()) {
            (Some(from), Some(to)) if from < to => "arith.extui",
            (Some(_), Some(_)) => "arith.trunci",
            _ => "arith.index_castui",
        };
        self.cast(name, value, to)
    }

    fn poison(&mut self, of: &Type) -> Value {
        self.op("ub.poison", &[]).with("value", "#ub.poison").result(of)
    }

    fn yielding(
        &mut self,
        types: &[Type],
        fill: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Region {
        self.region(types, |b, arguments| {
            let results = fill(b, arguments);
            b.op("scf.yield", &results).finish();
        })
    }

    fn branch(
        &mut self,
        condition: Value,
        types: &[Type],
        yes: Arm<'_, 'a>,
        no: Arm<'_, 'a>,
    ) -> Vec<Value> {
        let (yes, no) = (self.yielding(&[], |b, _| yes(b)), self.yielding(&[], |b, _| no(b)));
        self.op("scf.if", &[condition]).region(yes).region(no).results(types)
    }

    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let then = self.yielding(&[], |b, _| {
            then(b);
            Vec::new()
        });
        self.op("scf.if", &[condition]).region(then).region(Region::default()).finish();
    }

    fn repeat(
        &mut self,
        range: [Value; 3],
        carried: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let types = self.values.types_of(&[&range[..1], carried].concat());
        let body = self.yielding(&types, |b, arguments| body(b, arguments[0], &arguments[1..]));
        self.op("scf.for", &[&range, carried].concat()).region(body).results(&types[1..])
    }

    fn for_each_index(&mut self, sizes: &[Value], body: &mut dyn FnMut(&mut Self, &[Value])) {
        let Some((&size, inner)) = sizes.split_first() else {
            return body(self, &[]);
        };
        let range = [self.index(0), size, self.index(1)];
        self.repeat(range, &[], |b, at, _| {
            b.for_each_index(inner, &mut |b, rest| body(b, &[&[at], rest].concat()));
            Vec::new()
        });
    }

    fn id(&mut self, name: &str, dimension: usize) -> Value {
        let dimension = format!("#gpu<dim {}>", ["x", "y", "z"][dimension]);
        self.op(name, &[]).with("dimension", dimension).result("index")
    }

    fn per_lane(
        &mut self,
        operands: &[Value],
        result: &Type,
        mut lane: impl FnMut(&mut Self, &[Value]) -> Value,
    ) -> Value {
        let Some(vector) = result.as_vector() else {
            return lane(self, operands);
        };
        let mut whole = None;
        for number in 0..vector.lanes() {
            let stride = |dimension: usize| vector.shape[dimension + 1..].iter().product::<usize>();
            let position =
                vector.shape.iter().enumerate().map(|(at, size)| number / stride(at) % size);
            let position = Attribute::array("i64", position);
            let extract = |&operand: &Value| match self.values[operand].as_vector() {
                Some(it) => self
                    .op("vector.extract", &[operand])
                    .with("static_position", &position)
                    .result(it.element),
                None => operand,
            };
            let scalars: Vec<Value> = operands.iter().map(extract).collect();
            let scalar = lane(self, &scalars);
            whole = Some(match whole {
                None => self.op("vector.broadcast", &[scalar]).result(result),
                Some(whole) => self
                    .op("vector.insert", &[scalar, whole])
                    .with("static_position", position)
                    .result(result),
            });
        }
        whole.unwrap_or_else(|| self.poison(result))
    }

    fn function(&mut self, name: &str, results: &[Type], body: Region) -> Op {
        let mut function = Op::new("func.func");
        let inputs = self.values.types_of(&body.blocks[0].arguments);
        function.set("sym_name", Attribute::string(name));
        function.set("sym_visibility", Attribute::string("private"));
        function.set("function_type", &Type::function(&inputs, results));
        function.regions.push(body);
        function.location = self.location.clone();
        function
    }
}

/// Where the elements of a ranked memref lie.
pub struct Layout {
    /// A memref of rank 0 at the start of the buffer.
    pub base: Value,
    pub offset: Value,
    pub sizes: Vec<Value>,
    pub strides: Vec<Value>,
}

impl Layout {
    pub fn of(b: &mut Builder, buffer: Value) -> Option<Layout> {
        let memref = b.values[buffer].as_memref()?;
        let rank = memref.rank()?;
        let base = mlir_tree::MemRef { shape: Some(Vec::new()), layout: None, ..memref };
        let types = [vec![base.into()], vec!["index".into(); 1 + 2 * rank]].concat();
        let parts = b.op("memref.extract_strided_metadata", &[buffer]).results(&types);
        let (sizes, strides) = parts[2..].split_at(rank);
        Some(Layout {
            base: parts[0],
            offset: parts[1],
            sizes: sizes.into(),
            strides: strides.into(),
        })
    }

    /// How many elements lie between the start of the buffer and the one at `indices`.
    pub fn position(&self, b: &mut Builder, indices: &[Value]) -> Value {
        indices.iter().zip(&self.strides).fold(self.offset, |sum, (&index, &stride)| {
            let distance = b.apply("arith.muli", &[index, stride]);
            b.apply("arith.addi", &[sum, distance])
        })
    }
}

/// The bytes from one element of a memref to the next.
pub fn element_bytes(element: &Type) -> Option<u64> {
    if let Some(part) = element.as_complex() {
        return Some(2 * element_bytes(&part)?);
    }
    let shape = element.as_vector().map_or(Vec::new(), |vector| vector.shape);
    let (row, rows) =
        shape.split_last().map_or((1, 1), |(&row, rest)| (row, rest.iter().product()));
    let row_bytes = (row * element.scalar().bits()? as usize).div_ceil(8).next_power_of_two();
    Some((rows * row_bytes) as u64)
}
