//! Signatures and needs.

use super::*;
use crate::{Capability, Kernel, ParameterKind};

fn kernel(annotations: &str, rest: &str) -> Kernel {
    Module::parse(&module(annotations, rest)).unwrap().kernels()[0].clone()
}

fn taking(annotations: &str, declarations: &str, parameter_type: &str) -> Vec<u8> {
    let rest = format!(
        "{declarations} %type = OpTypeFunction %void {parameter_type}
         %k = OpFunction %void None %type %p = OpFunctionParameter {parameter_type}
         %entry = OpLabel OpReturn OpFunctionEnd"
    );
    module(annotations, &rest)
}

#[test]
fn parameters_have_kinds_sizes_and_names() {
    use ParameterKind::*;
    let value = |host_bytes, device_bytes| Value { host_bytes, device_bytes };
    let by_value = "OpDecorate %p FuncParamAttr ByVal";
    let packed = "OpDecorate %s CPacked OpDecorate %g FuncParamAttr ByVal
                  %g = OpDecorationGroup OpGroupDecorate %g %p";
    let to_struct = "%s = OpTypeStruct %i64 %i8 %t = OpTypePointer Function %s";
    let unsupported = |name: &str| Unsupported(name.into());
    let cases = [
        ("", "", "%bool", value(1, 1), "i1"),
        ("", "", "%i64", value(8, 8), "i64"),
        ("", "%t = OpTypeFloat 16", "%t", value(2, 2), "f16"),
        ("", "%t = OpTypeVector %f32 3", "%t", value(12, 16), "vector<3xf32>"),
        ("", "%t = OpTypeVector %bool 4", "%t", unsupported("vector<4xi1>"), "vector<4xi1>"),
        ("", "%t = OpTypeStruct %f32 %f32", "%t", Aggregate { bytes: 8 }, "struct<f32, f32>"),
        (by_value, to_struct, "%t", value(16, 16), "struct<i64, i8>"),
        (packed, to_struct, "%t", value(9, 9), "struct<i64, i8>"),
        ("", to_struct, "%t", unsupported("private pointer"), "private pointer"),
        ("", "", "%global", Pointer, "global pointer"),
        ("", "%t = OpTypePointer Workgroup %i8", "%t", LocalPointer, "local pointer"),
        ("", "%t = OpTypeSampler", "%t", unsupported("sampler"), "sampler"),
    ];
    for (annotations, declarations, parameter_type, kind, name) in cases {
        let module = Module::parse(&taking(annotations, declarations, parameter_type)).unwrap();
        let parameter = &module.kernels()[0].parameters[0];
        assert_eq!((&parameter.kind, parameter.type_name.as_str()), (&kind, name));
    }
}

#[test]
fn odd_vectors_are_refused_with_their_kernel() {
    let module = taking("", "%t = OpTypeVector %i32 5", "%t");
    assert_refused(&module, "kernel `k` has a parameter of type vector<5xi32>");
}

#[test]
fn compiler_output_is_described() {
    let module = Module::parse(DYNAMIC_SHARED_MEMORY).unwrap();
    let [kernel] = module.kernels() else { panic!("{module:?}") };
    assert_eq!(kernel.name, "sum_rows_kernel");
    assert_eq!((kernel.required_block, kernel.required_subgroup), (Some([4, 1, 1]), Some(16)));
    assert_eq!((kernel.uses_dynamic_local_memory, kernel.static_local_bytes), (true, 0));
    let used: Vec<bool> = kernel.parameters.iter().map(|it| it.used).collect();
    assert_eq!(used, [true, false, true, false, false, false]);
    assert!(kernel.imports.is_empty() && !kernel.prints);
    assert!(module.capabilities().iter().any(|it| it.to_string() == "Int64"));
    assert_eq!(Capability(99_999).to_string(), "99999");
}

#[test]
fn use_is_followed_through_calls_and_struct_fields() {
    let kernel = kernel(
        "",
        "%pair = OpTypeStruct %global %global %blank = OpUndef %pair
         %outer = OpTypeFunction %void %global %global %global
         %inner = OpTypeFunction %void %pair %global
         %k = OpFunction %void None %outer
           %base = OpFunctionParameter %global %data = OpFunctionParameter %global
           %idle = OpFunctionParameter %global %a = OpLabel
           %half = OpCompositeInsert %pair %base %blank 0 %full = OpCompositeInsert %pair %data %half 1
           %r = OpFunctionCall %void %f %full %idle OpReturn OpFunctionEnd
         %f = OpFunction %void None %inner
           %d = OpFunctionParameter %pair %i = OpFunctionParameter %global %b = OpLabel
           %dead = OpCompositeExtract %global %d 0 %live = OpCompositeExtract %global %d 1
           OpStore %live %one OpReturn OpFunctionEnd",
    );
    let used: Vec<bool> = kernel.parameters.iter().map(|it| it.used).collect();
    assert_eq!(used, [false, true, false]);
}

#[test]
fn needs_are_those_that_the_kernel_reaches() {
    let bytes = module(
        r#"OpEntryPoint Kernel %plain "plain"
           OpDecorate %malloc LinkageAttributes "malloc" Import
           OpDecorate %barrier LinkageAttributes "_Z7barrierj" Import
           OpDecorate %unused LinkageAttributes "unused" Import"#,
        "%ten = OpConstant %i32 10 %array = OpTypeArray %i64 %ten
         %local = OpTypePointer Workgroup %array %local_word = OpTypePointer Workgroup %i32
         %text = OpTypePointer UniformConstant %i8 %nul = OpConstant %i8 0
         %format = OpVariable %text UniformConstant %nul
         %tile = OpVariable %local Workgroup %other = OpVariable %local Workgroup
         %cast = OpSpecConstantOp %local_word Bitcast %tile
         %malloc = OpFunction %void None %nullary OpFunctionEnd
         %barrier = OpFunction %void None %nullary OpFunctionEnd
         %unused = OpFunction %void None %nullary OpFunctionEnd
         %k = OpFunction %void None %nullary %a = OpLabel OpStore %cast %one
           %r1 = OpFunctionCall %void %f OpReturn OpFunctionEnd
         %f = OpFunction %void None %nullary %b = OpLabel OpStore %cast %one
           %r2 = OpFunctionCall %void %malloc %r3 = OpFunctionCall %void %barrier
           %r4 = OpExtInst %i32 %std printf %format OpReturn OpFunctionEnd
         %plain = OpFunction %void None %nullary %c = OpLabel OpReturn OpFunctionEnd",
    );
    let module = Module::parse(&bytes).unwrap();
    let [k, plain] = module.kernels() else { panic!("{module:?}") };
    assert_eq!((k.static_local_bytes, k.prints), (80, true));
    assert_eq!(k.imports, ["malloc"]);
    assert_eq!(*plain, Kernel { name: "plain".into(), ..Kernel::default() });
}
