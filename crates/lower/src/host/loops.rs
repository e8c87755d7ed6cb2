//! What the rewrites of parallel loops share.

use std::collections::HashSet;

use mlir_tree::{Attribute, Block, Builder, Op, Type, Value};

use crate::emit::Emit;

/// The iterations of an `scf.parallel` or an `scf.forall`.
pub struct Space {
    starts: Vec<Value>,
    steps: Vec<Value>,
    /// The number of iterations along each dimension.
    pub counts: Vec<Value>,
}

impl Space {
    pub fn of(b: &mut Builder, op: &Op) -> Space {
        let groups = op.operand_groups();
        let [starts, ends, steps] =
            [(0, "staticLowerBound"), (1, "staticUpperBound"), (2, "staticStep")].map(
                |(at, name)| {
                    let mut dynamic = groups[at].iter().copied();
                    match op.get(name).and_then(Attribute::as_integers) {
                        Some(known) => known
                            .into_iter()
                            .filter_map(|it| {
                                if it == i64::MIN { dynamic.next() } else { Some(b.index(it)) }
                            })
                            .collect(),
                        None => Vec::from_iter(dynamic),
                    }
                },
            );
        let count = |at: usize| {
            let span = b.apply("arith.subi", &[ends[at], starts[at]]);
            let span = b.apply_with("arith.maxsi", span, 0);
            let span = b.apply("arith.addi", &[span, steps[at]]);
            let span = b.apply_with("arith.subi", span, 1);
            b.apply("arith.divui", &[span, steps[at]])
        };
        Space { counts: (0..starts.len()).map(count).collect(), starts, steps }
    }

    pub fn total(&self, b: &mut Builder) -> Value {
        let one = b.index(1);
        self.counts.iter().fold(one, |product, &count| b.apply("arith.muli", &[product, count]))
    }

    /// The place along each dimension of the iteration `number`. The last dimension runs fastest.
    pub fn places(&self, b: &mut Builder, mut number: Value) -> Vec<Value> {
        let mut places = Vec::new();
        for &count in self.counts.iter().rev() {
            places.insert(0, b.apply("arith.remui", &[number, count]));
            number = b.apply("arith.divui", &[number, count]);
        }
        places
    }

    /// Runs the loop's body at `places`, and gives its terminator.
    pub fn run(&self, b: &mut Builder, body: &Block, places: &[Value]) -> Op {
        for (at, &variable) in body.arguments.iter().enumerate() {
            let distance = b.apply("arith.muli", &[places[at], self.steps[at]]);
            b.op("arith.addi", &[self.starts[at], distance]).define(&[variable]);
        }
        b.ops.extend_from_slice(&body.ops);
        b.ops.pop().unwrap_or_default()
    }
}

pub fn launch(
    b: &mut Builder,
    grid: [Value; 3],
    block: [Value; 3],
    body: impl FnOnce(&mut Builder),
) {
    let region = b.region(&vec![Type::from("index"); 12], |b, _| {
        body(b);
        b.op("gpu.terminator", &[]).finish();
    });
    let sizes = grid.into_iter().chain(block).map(|size| vec![size]);
    let groups: Vec<Vec<Value>> =
        [vec![]].into_iter().chain(sizes).chain(vec![vec![]; 4]).collect();
    b.op("gpu.launch", &[]).groups(&groups).region(region).finish();
}

/// The values that the ops inside `op` take from outside it.
pub fn captures(op: &Op) -> Vec<Value> {
    let own: HashSet<Value> = op.walk().flat_map(Op::defined_values).collect();
    op.walk().skip(1).flat_map(|it| &it.operands).filter(|it| !own.contains(it)).copied().collect()
}
