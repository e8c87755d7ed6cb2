//! Tells whether MLIR may hand a program's products to the library's kernels.
//!
//! Its patterns take any blocked format for row-major BSR, overlook parts of an encoding, and crash
//! on types that cuSPARSE lacks. They can be turned off only for a whole program.

use mlir_tree::{Attribute, Module, Op, Type};

/// What the library computes in, where that is the type of all three operands.
const TYPES: [&str; 6] = ["f64", "f32", "f16", "bf16", "i32", "i8"];

pub fn applies(module: &Module) -> bool {
    let is_product = |op: &&Op| {
        let iterators = op.get("iterator_types").and_then(Attribute::as_list).unwrap_or_default();
        op.name == "linalg.generic"
            && op.operands.len() == 3
            && iterators.last().and_then(Attribute::as_case) == Some("reduction")
    };
    module.ops().filter(is_product).all(|op| {
        let types = module.values.types_of(&op.operands);
        let encodings: Vec<&str> = types.iter().filter_map(|it| encoding(module, it)).collect();
        let element = op.body().map(|body| &module.values[body.arguments[0]]);
        let element = element.map_or("", Type::text);
        encodings.is_empty()
            || (TYPES.contains(&element) && encodings.iter().all(|it| is_read_rightly(it, element)))
    })
}

pub fn encoding<'a>(module: &'a Module, tensor: &'a Type) -> Option<&'a str> {
    let (_, named) = tensor.text().strip_prefix("tensor<")?.strip_suffix('>')?.split_once(", ")?;
    Some(module.aliases.resolve(named)).filter(|it| it.starts_with("#sparse_tensor.encoding"))
}

fn is_read_rightly(encoding: &str, element: &str) -> bool {
    let levels = encoding.split_once("->").map_or("", |(_, levels)| levels);
    let words: Vec<&str> = levels.split([' ', '(', ',']).filter(|it| !it.is_empty()).collect();
    let blocked: Vec<[&str; 2]> = words
        .windows(2)
        .filter(|it| matches!(it[1], "floordiv" | "mod"))
        .map(|it| [it[0], it[1]])
        .collect();
    if ["explicitVal", "implicitVal", "slice"].iter().any(|it| encoding.contains(it)) {
        false
    } else if levels.contains("structured") {
        element == "f16"
    } else {
        blocked.is_empty()
            || blocked == [["d0", "floordiv"], ["d1", "floordiv"], ["d0", "mod"], ["d1", "mod"]]
    }
}
