//! The C header of a built library: MLIR's `_mlir_ciface_` convention, with types.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use mlir_tree::Type;

const PREAMBLE: &str = "/* Made by mgpu build.
 *
 * An array is passed as a pointer to its descriptor. Element [i][j] is
 * aligned[offset + i * strides[0] + j * strides[1]]. Unless the MLIR type has a layout, the array
 * must be contiguous, with offset 0. Its memory may be any of the host's. Tensors are not changed.
 *
 * An array result, or several results, come back through the first parameter. Release a tensor
 * result with free(result.allocated). Let the first call return before other threads call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern \"C\" {
#endif
";

fn c_type(element: &Type) -> Option<&'static str> {
    Some(match element.text() {
        "i1" => "bool",
        "i8" | "si8" => "int8_t",
        "i16" | "si16" => "int16_t",
        "i32" | "si32" => "int32_t",
        "i64" | "si64" | "index" => "int64_t",
        "ui8" => "uint8_t",
        "ui16" => "uint16_t",
        "ui32" => "uint32_t",
        "ui64" => "uint64_t",
        "f32" => "float",
        "f64" => "double",
        _ => return None,
    })
}

/// The C type of a value, and whether it is a descriptor. `definitions` gains that of a descriptor.
fn declare(of: &Type, definitions: &mut BTreeSet<String>) -> Result<(String, bool)> {
    let unfit = || format!("C has no type for {of}");
    let Some(memref) = Type::from(of.text().replacen("tensor<", "memref<", 1)).as_memref() else {
        return Ok((c_type(of).with_context(unfit)?.into(), false));
    };
    ensure!(!(of.is_tensor() && of.text().contains(',')), unfit());
    let element = match memref.element.text() {
        "f16" | "bf16" => "uint16_t",
        _ => c_type(&memref.element).unwrap_or("void"),
    };
    let rank = memref.rank().with_context(unfit)?;
    let name = format!(
        "mgpu_{}_{rank}d",
        memref.element.text().replace(|it: char| !it.is_alphanumeric(), "")
    );
    let extents = if rank == 0 {
        String::new()
    } else {
        format!("  int64_t sizes[{rank}], strides[{rank}];\n")
    };
    // Headers of several libraries may be included together.
    let guard = name.to_uppercase();
    definitions.insert(format!(
        "\n#ifndef {guard}\n#define {guard}\ntypedef struct {{\n  {element} *allocated, *aligned;\n  int64_t offset;\n{extents}}} {name};\n#endif\n"
    ));
    Ok((name, true))
}

fn prototype(name: &str, signature: &Type, definitions: &mut BTreeSet<String>) -> Result<String> {
    ensure!(
        name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_'),
        "its name is not one that C allows"
    );
    let (inputs, results) = signature
        .as_function()
        .filter(|_| !signature.text().starts_with('!'))
        .context("it is lowered already")?;
    let mut declare_all = |types: &[Type]| {
        types.iter().map(|it| declare(it, definitions)).collect::<Result<Vec<_>>>()
    };
    let (inputs, results) = (declare_all(&inputs)?, declare_all(&results)?);
    let mut text = format!("\n/* {signature} */\n");
    let (returned, mut parameters) = match &results[..] {
        [] => ("void", Vec::new()),
        [(scalar, false)] => (&**scalar, Vec::new()),
        [(array, true)] => ("void", vec![format!("{array} *result")]),
        _ => {
            let fields: String = results
                .iter()
                .enumerate()
                .map(|(at, it)| format!("  {} result{at};\n", it.0))
                .collect();
            text += &format!("typedef struct {{\n{fields}}} mgpu_{name}_results;\n");
            ("void", vec![format!("mgpu_{name}_results *results")])
        }
    };
    for (at, (of, is_array)) in inputs.iter().enumerate() {
        parameters.push(if *is_array {
            format!("const {of} *argument{at}")
        } else {
            format!("{of} argument{at}")
        });
    }
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    Ok(format!("{text}{returned} _mlir_ciface_{name}({parameters});\n"))
}

pub fn write(library: &Path, functions: &[(String, Type)]) -> Result<String> {
    let (mut definitions, mut prototypes) = (BTreeSet::new(), String::new());
    for (name, signature) in functions {
        let unfit = || format!("{} cannot export @{name}", library.display());
        prototypes += &prototype(name, signature, &mut definitions).with_context(unfit)?;
    }
    Ok(format!(
        "{PREAMBLE}{}{prototypes}\n#ifdef __cplusplus\n}}\n#endif\n",
        String::from_iter(definitions)
    ))
}
