//! Shorthands for the ops that rewrites build most.

use mlir_tree::{Attribute, Builder, NewOp, Type, Value};

pub trait Emit<'a> {
    fn llvm_call(&mut self, function: &str, arguments: &[Value]) -> NewOp<'_, 'a>;
    fn call(&mut self, function: &str, arguments: &[Value], results: &[Type]) -> Vec<Value>;
    fn cast(&mut self, name: &str, value: Value, to: impl Into<Type>) -> Value;
}

impl<'a> Emit<'a> for Builder<'a> {
    fn llvm_call(&mut self, function: &str, arguments: &[Value]) -> NewOp<'_, 'a> {
        // MLIR 19 has no operand bundles, and ignores the two attributes that describe them.
        self.op("llvm.call", &[])
            .groups(&[arguments.into(), Vec::new()])
            .with("op_bundle_sizes", "array<i32>")
            .with("callee", Attribute::symbol(&[function]))
    }

    fn call(&mut self, function: &str, arguments: &[Value], results: &[Type]) -> Vec<Value> {
        self.op("func.call", arguments)
            .with("callee", Attribute::symbol(&[function]))
            .results(results)
    }

    /// Gives `value` itself if it has the type already.
    fn cast(&mut self, name: &str, value: Value, to: impl Into<Type>) -> Value {
        let to = to.into();
        if self.values[value] == to { value } else { self.op(name, &[value]).result(to) }
    }
}
