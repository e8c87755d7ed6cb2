//! A program that `mlir-opt` has read and verified.

use anyhow::Result;
use mlir_tree::{Module, Op, Type};

use crate::weights::{self, Weights};
use crate::{Toolchain, mlir_opt};

pub struct Program {
    pub module: Module,
    pub(crate) weights: Weights,
}

impl Program {
    /// Reads source text or bytecode. Locations and errors call it `name`.
    pub fn parse(toolchain: &Toolchain, source: &[u8], name: &str) -> Result<Program> {
        let (code, resources) = weights::split_off_resources(source);
        // Whatever goes wrong without the literals is found again, and explained, with them.
        let without_literals = weights::lift_literals(code).and_then(|(code, literals)| {
            let module = mlir_opt::parse(toolchain, &code, name).ok()?;
            Some((Weights::of_literals(&module, &literals)?, module))
        });
        let (mut weights, mut module) = match without_literals {
            Some(parts) => parts,
            None => (Weights::default(), mlir_opt::parse(toolchain, code, name)?),
        };
        let printed = std::mem::take(&mut module.resources);
        weights.set_aside(&mut module, resources.unwrap_or(&printed))?;
        Ok(Program { module, weights })
    }

    /// The name and the type of each function that the runner can call.
    pub fn functions(&self) -> Vec<(String, Type)> {
        let is_defined =
            |op: &&Op| matches!(&*op.name, "func.func" | "llvm.func") && op.body().is_some();
        let describe = |op: &Op| Some((op.symbol()?, op.get("function_type")?.as_type()));
        self.module.root.children().filter(is_defined).filter_map(describe).collect()
    }

    pub fn kernels_print(&self) -> bool {
        let mut ops = crate::views::device_ops(&self.module.root);
        ops.any(|op| matches!(&*op.name, "gpu.printf" | "vector.print"))
    }

    pub fn public_functions(&self) -> Vec<(String, Type)> {
        let visibility =
            |name: &str| self.module.root.lookup(name)?.get("sym_visibility")?.as_string();
        let mut functions = self.functions();
        functions.retain(|(name, _)| visibility(name).is_none_or(|it| it == "public"));
        functions
    }

    /// The name and the content of each compiled `gpu.module`.
    pub fn binaries(&self) -> Vec<(String, Vec<u8>)> {
        let mut binaries = Vec::new();
        for op in self.module.ops().filter(|op| op.name == "gpu.binary") {
            let objects = op.get("objects").and_then(|it| it.as_list()).unwrap_or_default();
            let contents = objects.iter().filter_map(crate::views::object_content);
            binaries.extend(contents.map(|content| (op.symbol().unwrap_or_default(), content)));
        }
        binaries
    }
}
