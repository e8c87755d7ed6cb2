//! Large expansions are MLIR functions in `library/`. A rule swaps an op for a call, and the
//! function joins the op's module.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;

use anyhow::{Error, Ok, Result};
use mlir_tree::{Aliases, Attribute, Builder, Module, Op, Region, Type, Value, Values};

use crate::emit::Emit;
use crate::views::{declare, for_each_named, for_each_scope, functions_mut, position, refusal};

/// Functions of the runtime and of C, as `gpu-to-llvm` declares them too.
const C_FUNCTIONS: [(&str, &str); 7] = [
    ("exit", "(i32)"),
    ("mgpuMemAlloc", "(i64, !llvm.ptr, i8) -> !llvm.ptr"),
    ("mgpuMemFree", "(!llvm.ptr, !llvm.ptr)"),
    ("mgpuMemcpy", "(!llvm.ptr, !llvm.ptr, i64, !llvm.ptr)"),
    ("mgpuStreamSynchronize", "(!llvm.ptr)"),
    ("printf", "(!llvm.ptr, ...) -> i32"),
    ("write", "(i32, !llvm.ptr, i64) -> i64"),
];

/// The definitions that one module is about to gain.
pub struct Library<'a> {
    aliases: &'a Aliases,
    definitions: BTreeMap<String, Op>,
    /// The functions that the module declares as `func.func`, which `llvm.call` cannot call.
    builtin: HashSet<String>,
    /// The function that is being rewritten.
    function: String,
}

/// Builds what replaces an op and gives true, or leaves it and gives false.
pub trait Rule: FnMut(&Op, &mut Builder, &mut Library) -> Result<bool> {}
impl<F: FnMut(&Op, &mut Builder, &mut Library) -> Result<bool>> Rule for F {}

pub fn rewrite_device(module: &mut Module, mut rule: impl Rule) -> Result<()> {
    let Module { root, values, aliases, .. } = module;
    for_each_named(root, "gpu.module", &mut |scope| {
        rewrite_scope(scope, values, aliases, &mut rule)
    })
}

/// Until launches are outlined, their bodies count as host code.
pub fn rewrite_host(module: &mut Module, mut rule: impl Rule) -> Result<()> {
    let Module { root, values, aliases, .. } = module;
    for_each_scope(root, &mut |scope| rewrite_scope(scope, values, aliases, &mut rule))
}

/// Applies `rule` in the functions of one `builtin.module` or `gpu.module`.
pub fn rewrite_scope(
    scope: &mut Op,
    values: &mut Values,
    aliases: &Aliases,
    rule: &mut impl Rule,
) -> Result<()> {
    let builtin =
        scope.children().filter(|op| op.name == "func.func").filter_map(Op::symbol).collect();
    let mut library =
        Library { aliases, definitions: BTreeMap::new(), builtin, function: String::new() };
    for function in functions_mut(scope) {
        library.function = function.symbol().unwrap_or_default();
        function.rewrite(values, |op, b| {
            if !rule(&op, b, &mut library)? {
                b.push(op);
            }
            Ok(())
        })?;
    }
    library.definitions.into_values().for_each(|definition| declare(scope, definition));
    Ok(())
}

impl Library<'_> {
    pub fn refuse(&self, op: &Op, reason: impl Display) -> Error {
        refusal(self.aliases, op, reason)
    }

    /// `file:line` of the source of `op`, and the function there, or else the one that it is in.
    pub fn source_of(&self, op: &Op) -> (String, String) {
        let position = position(self.aliases, op);
        let place = position.rsplit_once(':').map_or(&*position, |(place, _)| place).into();
        (place, self.aliases.source_name(&op.location).unwrap_or_else(|| self.function.clone()))
    }

    pub fn add(&mut self, definition: Op) {
        self.definitions.entry(definition.symbol().unwrap_or_default()).or_insert(definition);
    }

    /// Adds `template` with `name` for `${NAME}`, and each binding's value for its `${KEY}`.
    pub fn instantiate(&mut self, template: &str, name: &str, bindings: &[(&str, &dyn Display)]) {
        if !self.definitions.contains_key(name) {
            let bind = |text: String, (key, value): &(&str, &dyn Display)| {
                text.replace(&format!("${{{key}}}"), &value.to_string())
            };
            let source = bindings.iter().fold(template.replace("${NAME}", name), bind);
            self.add(Op::verbatim(name, &source));
        }
    }

    /// Declares a function that the driver, the runner or a later step provides.
    pub fn declare(&mut self, name: &str, inputs: &[Type], results: &[Type]) {
        let mut function = Op::new("func.func");
        function.set("sym_name", Attribute::string(name));
        function.set("sym_visibility", Attribute::string("private"));
        function.set("function_type", &Type::function(inputs, results));
        function.regions.push(Region::default());
        self.add(function);
    }

    /// Declares one of `C_FUNCTIONS` for host code in the LLVM dialect.
    pub fn declare_c(&mut self, name: &str) {
        let signature = C_FUNCTIONS.iter().find(|it| it.0 == name).map_or("", |it| it.1);
        self.add(Op::verbatim(name, &format!("llvm.func @{name}{signature}")));
    }

    /// Calls one of `C_FUNCTIONS` that has no result, however the program may have declared it.
    pub fn call_c(&mut self, b: &mut Builder, name: &str, arguments: &[Value]) {
        if self.builtin.contains(name) {
            b.call(name, arguments, &[]);
        } else {
            self.declare_c(name);
            b.llvm_call(name, arguments).finish();
        }
    }

    pub fn call_external(
        &mut self,
        b: &mut Builder,
        name: &str,
        arguments: &[Value],
        results: &[Type],
    ) -> Vec<Value> {
        self.declare(name, &b.values.types_of(arguments), results);
        b.call(name, arguments, results)
    }
}

/// A type as part of a symbol's name.
pub fn suffix(of: &Type) -> String {
    of.text().replace(|it: char| !it.is_ascii_alphanumeric(), "_")
}
